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
from app.learning.kernels.temporal import Temporal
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
    rows, estimates = replace(rows, Y=rows.Y[:, search.best.outputs]), search.best.scores
    effects = _effects(fitted.encoder, decide, scorer, rows, variance)
    novelty = _horizon(fitted, search.cv) or novelty_for(decide, rows.X, len(fitted.data.rows))
    return Intervals.calibrate(decide, rows, scorer.loss.mean(estimates), novelty, effects)


def _horizon(fitted: Fitted, cv: CrossValidation) -> Horizon | None:
    """A forecast knows how its errors grow with time."""
    problem, timeline = fitted.candidate.problem, fitted.data.timeline
    if not (timeline and isinstance(problem, KernelProblem) and type(problem.kernel) is Temporal):
        return None
    rows = fitted.data.rows.sample(policy.KEY_SAMPLE_ROWS)
    Z, Y = problem.mapped(rows), fitted.scorer.link.transform(rows.Y)
    origins = [Z[split.train.holds(rows.split_key), 0].max(initial=-1) for split in cv.splits]
    # The likelihood's own: the alpha that is fitted may be given, or on another loss's scale.
    noise = float((fitted.candidate.alpha_hint or 0) / rows.w.mean())
    return Horizon.of(problem.kernel, Z, Y, noise, np.array(origins), timeline.feature)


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
