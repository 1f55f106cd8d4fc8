"""Calibrates a solved fit's intervals on the rows that validated it."""

from dataclasses import replace

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import Rows
from app.learning.functions.base import DecisionFunction
from app.learning.inspection.horizon import Horizon
from app.learning.inspection.intervals import Effects, Intervals
from app.learning.inspection.novelty import novelty_for
from app.learning.inspection.relevance import cost_of_ignorance
from app.learning.metrics import Scorer
from app.learning.selection.splits import CrossValidation
from app.learning.solvers.kernel.problem import KernelProblem
from app.tables.encoding.encoder import Encoder
from app.training import policy
from app.training.report.fitted import Fitted

EFFECT_ROWS = 2000
PRIOR_EMPTY_CELLS = 10  # after so many, a column's empty cells tell their own errors


def intervals_of(fitted: Fitted, variance: Array | None) -> Intervals | None:
    search, scorer, decide = fitted.search, fitted.scorer, fitted.decision_function
    if search is None or fitted.data.targets.classes:
        return None
    rows = fitted.candidate.transform(search.rows)
    rows = Rows.of(rows.X, rows.Y[:, search.best.outputs], rows.w)
    estimates = scorer.loss.mean(search.best.scores)
    effects = _effects(fitted.encoder, decide, scorer, rows, variance)
    timeline = fitted.data.timeline
    if timeline is None or fitted.candidate.params.get("input_map") != "learned":
        novelty = novelty_for(decide, rows.X, len(fitted.data.rows))
        return Intervals.calibrate(decide, rows, estimates, novelty, effects)
    is_other = np.arange(fitted.encoder.n_dense) != timeline.feature  # Time has no gaps to fear.
    effects = replace(effects, is_number=effects.is_number & is_other)
    horizon, deviation = _horizon(fitted, search.cv)
    # A few steps through time may all have been lucky.
    intervals = Intervals.calibrate(decide, rows, estimates, horizon, effects)
    return intervals.at_least(deviation, rows, estimates)


def _horizon(fitted: Fitted, cv: CrossValidation) -> tuple[Horizon, Array]:
    problem, rows = fitted.candidate.problem, fitted.data.rows.sample(policy.KEY_SAMPLE_ROWS)
    assert isinstance(problem, KernelProblem)
    Z, noise = problem.mapped(rows), float(fitted.alphas.mean() / rows.w.mean())
    origins = [Z[split.train.holds(rows.split_key), 0].max(initial=-1) for split in cv.splits]
    return Horizon.of(
        problem.kernel, Z, fitted.scorer.link.transform(rows.Y), noise, np.array(origins)
    )


def _effects(
    encoder: Encoder, decide: DecisionFunction, scorer: Scorer, rows: Rows, variance: Array | None
) -> Effects:
    """`variance` is the sensitivity. Where that cost too much, the columns count alike."""
    X, column_of = rows.X[:EFFECT_ROWS].first(encoder.n_features), encoder.feature_columns
    n_columns = len(encoder.columns)
    if variance is not None and (scorer.loss.name == "poisson" or not decide.is_a_sum):
        variance = cost_of_ignorance(decide, X, column_of, scorer.loss.mean)
    if variance is None or not np.isfinite(variance).all():
        variance = np.tile(rows.Y.var(axis=0) / max(n_columns, 1), (n_columns, 1))
    is_number = np.array([kind == "number" for _, kind in encoder.columns], bool)
    dense_of = column_of[: encoder.n_dense]
    indicators = np.flatnonzero(is_number[dense_of] & ~encoder.scalable)
    n_empty = np.bincount(dense_of[indicators], X.dense[:, indicators].sum(axis=0), n_columns)
    untold = PRIOR_EMPTY_CELLS / (PRIOR_EMPTY_CELLS + n_empty)
    return Effects(variance, untold, column_of, encoder.scalable)
