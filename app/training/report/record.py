"""Measures a solved fit, and puts the model together with its record and diagnostics."""

import time
from typing import Any

import numpy as np

from app.learning.arrays import require_finite
from app.learning.data.rows import Rows, Source
from app.learning.functions import Function, KernelFunction
from app.learning.inspection.intervals import Intervals
from app.learning.inspection.relevance import sensitivity
from app.learning.risk import Errors, Scoring, best_constant_absolute_risk
from app.learning.solvers.base import Solution
from app.learning.solvers.kernel.spectral import WideRidge
from app.learning.solvers.linear.direct import PrimalDirect
from app.learning.solvers.linear.qr import Summary
from app.model.model import Model, by_target
from app.model.record import (
    Column,
    Diagnostics,
    FitRecord,
    HeldOutTest,
    SolverReport,
    Spectrum,
    Validation,
)
from app.model.spectrum import spectrum_report
from app.tables.encoding.encoder import Encoder
from app.training.methods.precomputed import without_positions
from app.training.report import diagnostics
from app.training.report.notices import fit_notices
from app.training.report.outcome import Outcome

MOST_VALUES_IN_RECORD = 10_000
LARGEST_SUMMARY = 4_000_000  # values


def assemble(outcome: Outcome, solution: Solution, started: float) -> Model:
    prepared, function = outcome.prepared, solution.function
    rows, scoring, encoder = prepared.rows, prepared.scoring, prepared.encoder
    errors = _training_errors(rows, solution, scoring)
    metrics, validation = errors.metrics(), _validation(outcome, scoring)
    risk, summary = scoring.risk(metrics), _summary(outcome)
    record = FitRecord(
        params=outcome.params(solution),
        n_samples=int(errors.count.sum()) + prepared.n_merged,
        columns=[Column(name, kind) for name, kind in encoder.columns],
        targets=prepared.targets.names,
        classes=prepared.targets.classes,
        **described(function, encoder),
        relevance=_relevance(outcome, function),
        empirical_risk=risk,
        baseline_risk=_baseline(rows, errors, scoring),
        metrics=metrics,
        validation=validation,
        generalization_gap=validation.risk - risk if validation else None,
        test=_test(prepared.test, function, scoring),
        solver=SolverReport(
            name=outcome.solver.name,
            exact=solution.converged and not outcome.is_approximate,
            converged=solution.converged,
            rank=solution.rank,
            iterations=solution.iterations,
            trace=solution.trace,
            seconds=time.perf_counter() - started,
        ),
        warnings=[*prepared.notices, *fit_notices(outcome, solution)],
    )
    findings = _findings(outcome, solution, errors, record)
    if summary is None:  # else the spectrum is worked out from the summary, when it is asked for
        findings.spectrum = _spectrum(outcome, record.n_samples)
    intervals = _intervals(outcome, function)
    return Model(encoder, prepared.targets, function, scoring, intervals, summary, record, findings)


def described(function: Function, encoder: Encoder) -> dict[str, Any]:
    """The record's `feature_names`, `coefficients` and `intercept`."""
    if isinstance(function, KernelFunction):
        names, coefficients, intercept = encoder.feature_names, None, function.intercept
        require_finite(function.coefficients)
    else:
        names = function.basis.feature_names(encoder.feature_names)
        weights, intercept = function.in_user_units()
        is_short = require_finite(weights).size <= MOST_VALUES_IN_RECORD
        coefficients = by_target(weights).tolist() if is_short else None
    return {
        "feature_names": names if len(names) <= MOST_VALUES_IN_RECORD else None,
        "coefficients": coefficients,
        "intercept": np.asarray(by_target(require_finite(intercept))).tolist(),
    }


def _findings(
    outcome: Outcome, solution: Solution, errors: Errors, record: FitRecord
) -> Diagnostics:
    selection, scoring = outcome.selection, outcome.prepared.scoring
    penalty = (outcome.alphas * solution.squared_norm).sum()
    objective = require_finite(errors.fit_loss.sum() + penalty)
    findings = Diagnostics(rss=errors.squared.sum(), objective=objective)
    if selection and record.validation:
        risk = scoring.risks(errors)[0]
        whole, largest = (record.n_samples, risk, record.validation.risk), outcome.plan.curve_rows
        findings.alpha_curve = diagnostics.alpha_curve(selection, scoring, risk)
        findings.learning_curve = diagnostics.learning_curve(selection, scoring, largest, whole)
        findings.residuals = diagnostics.residual_sample(selection, scoring)
    return findings


def _intervals(outcome: Outcome, function: Function) -> Intervals | None:
    prepared, selection = outcome.prepared, outcome.selection
    if selection is None or prepared.targets.classes:
        return None
    scored = selection.trial.rows
    if prepared.options.kernel == "precomputed":
        scored = without_positions(scored)
    return Intervals.calibrate(function, scored, selection.residuals, len(prepared.rows))


def _training_errors(rows: Source, solution: Solution, scoring: Scoring) -> Errors:
    if solution.fitted is None or not isinstance(rows, Rows):
        return scoring.errors_of(solution.function, rows)
    return scoring.errors(rows.Y, rows.w, (rows.Y - solution.fitted)[:, None])


def _baseline(rows: Source, errors: Errors, scoring: Scoring) -> float:
    if scoring.absolute and isinstance(rows, Rows):
        return best_constant_absolute_risk(scoring.to_user(rows.Y), rows.w)
    return float(errors.variance.mean())


def _validation(outcome: Outcome, scoring: Scoring) -> Validation | None:
    if outcome.scheme is None or outcome.selection is None:
        return None
    metrics = outcome.selection.errors.metrics()
    return Validation(
        method=outcome.scheme.method,
        risk=scoring.risk(metrics),
        std_error=diagnostics.standard_error(outcome.selection, scoring),
        metrics=metrics,
        n_samples=int(outcome.selection.errors.count.sum()),
    )


def _test(rows: Source | None, function: Function, scoring: Scoring) -> HeldOutTest | None:
    if rows is None:
        return None
    errors = scoring.errors_of(function, rows)
    metrics = errors.metrics()
    return HeldOutTest(risk=scoring.risk(metrics), metrics=metrics, n_samples=int(errors.count[0]))


def _summary(outcome: Outcome) -> Summary | None:
    solver = outcome.solver
    if not isinstance(solver, PrimalDirect | WideRidge):
        return None
    width = solver.problem.width
    if min(len(outcome.prepared.rows), width) * width > LARGEST_SUMMARY:
        return None
    alphas = np.resize(outcome.alphas, (1, solver.problem.n_targets))
    return Summary(solver.factor, solver.problem.unit, alphas)


def _spectrum(outcome: Outcome, n_samples: int) -> Spectrum:
    """The solver's own, or else a sample's, scaled up to all the rows."""
    rows, eigenvalues = outcome.prepared.rows, outcome.solver.eigenvalues()
    if eigenvalues is None:
        pool = outcome.selection.trial.rows if outcome.selection else rows.pilot
        sample = pool[:: -(-len(pool) // 300)]
        solver = outcome.recipe.spectral(sample)
        eigenvalues, n_samples = solver.eigenvalues() * len(rows) / len(sample), len(sample)
    return spectrum_report(eigenvalues, outcome.alphas[0, 0], n_samples)


def _relevance(outcome: Outcome, function: Function) -> dict[str, float] | None:
    prepared = outcome.prepared
    is_costly = isinstance(function, KernelFunction) and outcome.selection is None
    if is_costly or prepared.options.kernel == "precomputed":
        return None
    encoder = prepared.encoder
    rows = outcome.selection.trial.rows.sample(2000) if outcome.selection else prepared.rows.pilot
    variance = sensitivity(function, rows.X, encoder.feature_columns, len(encoder.columns))
    if variance is None or not 0 < variance.sum() < np.inf:
        return None
    names = [name for name, _ in encoder.columns]
    return dict(zip(names, (variance / variance.sum()).tolist(), strict=True))
