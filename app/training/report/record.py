"""Measures a solved fit, and puts the model together with its record and diagnostics."""

import time
from functools import partial
from typing import Any

import numpy as np

from app.learning.arrays import Array, require_finite
from app.learning.data.rows import Rows, Source
from app.learning.data.statistics import middle
from app.learning.functions.base import DecisionFunction
from app.learning.inspection.background import Drawn, Sampler
from app.learning.inspection.relevance import sensitivity
from app.learning.metrics import Scorer, Sums
from app.learning.selection.search import kept_rows
from app.learning.solvers.base import RowScores
from app.learning.solvers.linear.direct import DirectRidge
from app.learning.solvers.linear.qr import SufficientStatistics
from app.learning.solvers.linear.wide import WideRidge
from app.model.evaluate import Ranking, metrics_of, risk_of, sums_of
from app.model.model import Model
from app.model.record import Column, FitRecord, HeldOutTest, Metrics, SolverReport, Validation
from app.tables.encoding.encoder import Encoder
from app.training import policy
from app.training.report.diagnostics import diagnostics_of
from app.training.report.errors import errors_by_target
from app.training.report.fitted import Fitted
from app.training.report.intervals import intervals_of
from app.training.report.notices import fit_notices
from app.training.report.validation import baseline_risk, candidates_of, validation_of

RELEVANCE_ROWS = 2000


def assemble(fitted: Fitted, started: float) -> Model:
    data, solution, search, encoder = fitted.data, fitted.solution, fitted.search, fitted.encoder
    sums, metrics, drawn = _measured(fitted, data.rows, solution.fitted or fitted.scores)
    risk, baseline, statistics = risk_of(sums), baseline_risk(fitted, sums), _statistics(fitted)
    validation = validation_of(fitted, search, baseline) if search else None
    seen, variance = data.overview, _sensitivity(fitted)
    if search and validation:
        validation.by_target = errors_by_target(fitted, search, validation.baseline)
    record = FitRecord(
        params=fitted.params(),
        tags=data.options.tags or {},
        data_sha256=seen.fingerprint.sha256,
        n_samples=sums.n_rows + data.n_merged,
        n_groups=len(seen.units.counts) if data.options.groups and seen.units else None,
        columns=[Column(name, kind) for name, kind in encoder.columns],
        targets=data.targets.names,
        classes=data.targets.classes,
        **described(fitted.decision_function, encoder),
        relevance=_relevance(encoder, variance, validation),
        empirical_risk=risk,
        baseline_risk=baseline,
        metrics=metrics,
        validation=validation,
        candidates=search and candidates_of(search),
        generalization_gap=validation.risk - risk if validation else None,
        test=_test(fitted),
        solver=SolverReport(
            name=fitted.solver.name,
            exact=solution.converged and not fitted.is_approximate,
            converged=solution.converged,
            rank=solution.rank,
            iterations=solution.iterations,
            trace=solution.trace,
            seconds=time.perf_counter() - started,
        ),
        warnings=[*data.notices, *fit_notices(fitted, variance)],
    )
    return Model(
        encoder,
        data.targets,
        fitted.candidate.problem.input_map,
        solution.function,
        fitted.scorer.link,
        fitted.scorer.loss,
        intervals_of(fitted, variance),
        statistics,
        record,
        diagnostics_of(fitted, sums, record, statistics is not None),
        bool(data.never_negative.all()),
        fitted.sampler.background(drawn).first(encoder.n_features),
        seen.fingerprint.sums,
    )


def described(decide: DecisionFunction, encoder: Encoder) -> dict[str, Any]:
    """The record's `feature_names`, `coefficients` and `intercept`."""
    require_finite(decide.function.coefficients)
    summary = decide.function.summary(decide.input_map, encoder.feature_names)
    names, coefficients = summary["feature_names"], summary.get("coefficients")
    if coefficients is not None and require_finite(coefficients).size > policy.MAX_VALUES_IN_RECORD:
        coefficients = None
    return {
        "feature_names": names if len(names) <= policy.MAX_VALUES_IN_RECORD else None,
        "coefficients": None if coefficients is None else coefficients.tolist(),
        "intercept": require_finite(np.asarray(summary["intercept"])).tolist(),
    }


def _measured(fitted: Fitted, rows: Source, scores: RowScores) -> tuple[Sums, Metrics, Drawn]:
    scorer, targets, preview, ranking = fitted.scorer, fitted.data.targets, rows.preview, None
    n_classes = len(targets.classes or [])
    size = max(scores.block_rows, n_classes)  # Each block makes a whole confusion matrix.
    step = partial(_sums, scorer, scores, middle(preview.Y), fitted.sampler)
    sums, drawn = rows.sweep(step, size)
    if n_classes:
        most = kept_rows(preview.X.dense.shape[1], n_classes, is_summed=False)
        some = rows if isinstance(rows, Rows) and len(rows) <= most else rows.sample(most)
        ranking = Ranking(some.Y, scorer.link(scores.of_block(some)), some.w)
    return sums, metrics_of(sums, targets, ranking), drawn


def _sums(
    scorer: Scorer, scores: RowScores, origin: Array, sampler: Sampler, block: Rows
) -> tuple[Sums, Drawn]:
    found = scores.of_block(block)
    sums = sums_of(scorer, block.Y, block.w, found, origin)
    sums["fit_loss"] = sums["risk"]
    if not scorer.link.is_fixed:
        sums["fit_loss"] = block.w[None] @ scorer.loss.value(scorer.link.transform(block.Y), found)
    return sums, sampler.draw(block)


def _test(fitted: Fitted) -> HeldOutTest | None:
    if fitted.data.test is None:
        return None
    sums, metrics, _ = _measured(fitted, fitted.data.test, fitted.scores)
    return HeldOutTest(risk=risk_of(sums), metrics=metrics, n_samples=sums.n_rows)


def _statistics(fitted: Fitted) -> SufficientStatistics | None:
    solver = fitted.solver
    if not isinstance(solver, DirectRidge | WideRidge):
        return None
    width = solver.problem.width
    if min(len(fitted.data.rows), width) * width > policy.MAX_STATISTICS:
        return None
    factor = solver.factor.outputs(fitted.candidate.outputs_of(fitted.variant))
    return SufficientStatistics(factor, solver.problem.scale, np.array(fitted.alphas))


def _sensitivity(fitted: Fitted) -> Array | None:
    """A kernel's takes long beside a fit without validation. A precomputed one has no columns."""
    params = fitted.candidate.params
    if params.get("kernel") == "precomputed" or (params["method"] != "ridge" and not fitted.search):
        return None
    encoder = fitted.encoder
    X = fitted.sample.X[:RELEVANCE_ROWS].first(encoder.n_features)
    return sensitivity(fitted.decision_function, X, encoder.feature_columns)


def _relevance(
    encoder: Encoder, variance: Array | None, validation: Validation | None
) -> dict[str, float] | None:
    """Each target counts by how well it is predicted, whatever its unit."""
    if variance is None or not 0 < variance.sum() < np.inf:
        return None
    totals = variance.sum(axis=0)
    say = np.ones(len(totals))
    if validation and (by_target := validation.metrics.by_target):
        say = np.array([max(each.r2 or 0, 1e-6) for each in by_target.values()])
    moves = totals > 0
    own, weights = variance[:, moves] / totals[moves], say[moves]
    shares = np.average(own, axis=1, weights=weights)
    return dict(zip((name for name, _ in encoder.columns), shares.tolist(), strict=True))
