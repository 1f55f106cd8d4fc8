"""The curves that show what a fit did."""

from dataclasses import replace

import numpy as np

from app.learning.arrays import Array, require_finite
from app.learning.data.rows import KeyRange, Rows
from app.learning.functions.base import DecisionFunction
from app.learning.links.regression import BoxCox
from app.learning.losses import Squared
from app.learning.metrics import Scorer, Sums
from app.learning.selection.search import SearchResult
from app.learning.solvers.path import MAX_PATH_VALUES
from app.model.diagnostics import spectrum_report
from app.model.record import AlphaCurve, Diagnostics, FitRecord, LearningCurve, Residuals, Spectrum
from app.training.report.fitted import Fitted

RESIDUALS_SHOWN = 1000
ALPHA_CURVE_ROWS = 500, 2000  # the fewest and the most; between them, a sixteenth of the rows
SPECTRUM_ROWS = 300


def diagnostics_of(fitted: Fitted, sums: Sums, record: FitRecord, has_factor: bool) -> Diagnostics:
    """With `has_factor`, the spectrum is left to be worked out when it is asked for."""
    penalty = (fitted.alphas * fitted.solution.squared_norm).sum()
    objective = require_finite(sums["fit_loss"].sum() + penalty)
    found = Diagnostics(rss=sums["squared"].sum(), objective=objective)
    if fitted.search and record.validation and record.empirical_risk is not None:
        whole = record.n_samples, record.empirical_risk, record.validation.risk
        found.alpha_curve = alpha_curve(fitted, fitted.search, record.empirical_risk)
        found.learning_curve = learning_curve(fitted, fitted.search.rows, whole)
        found.residuals = residual_sample(
            fitted.scorer, fitted.search.rows, fitted.search.best.scores
        )
    if not has_factor:
        found.spectrum = _spectrum(fitted, record.n_samples)
    return found


def alpha_curve(fitted: Fitted, search: SearchResult, empirical_risk: float) -> AlphaCurve:
    """The training risks come from a sample, and are scaled to meet the exact one."""
    entry, trial, scorer = search.best, search.best.trial, fitted.scorer
    some = search.rows[: int(np.clip(len(fitted.data.rows) // 16, *ALPHA_CURVE_ROWS))]
    some = some[: max(MAX_PATH_VALUES // trial.sums["risk"][0].size, 20)]
    if isinstance(scorer.link, BoxCox):  # Its sums are on the fitted scale.
        validation = _risks(scorer, some, trial.scores(some)[..., entry.outputs])
    else:
        validation = trial.sums.mean("risk")[:, entry.outputs].mean(axis=1)
    training, chosen = np.array([empirical_risk]), trial.choices[-1, entry.outputs]
    if len(trial.alphas) > 1:
        seen, scores = trial.training_scores(some)
        training = _risks(scorer, seen, scores[..., entry.outputs])
        if training[chosen[0]] > 0 and len(set(chosen)) == 1:
            training *= empirical_risk / training[chosen[0]]
    order = np.argsort(trial.alphas[:, 0])
    order = order[np.isfinite(validation + training)[order]]
    return AlphaCurve(
        alpha=trial.alphas[order, 0].tolist(),
        training_risk=training[order].tolist(),
        validation_risk=validation[order].tolist(),
    )


def learning_curve(fitted: Fitted, pool: Rows, whole: tuple[int, float, float]) -> LearningCurve:
    """Refits on a few of the validation rows and scores the others; then the `whole` fit."""
    largest, points = fitted.candidate.curve_rows, []
    pool = pool[: 5 * max(largest, 300)]
    later = KeyRange(float(np.sort(pool.split_key)[2 * len(pool) // 3]), 1)
    known, scored = pool.select(~later)[:largest], pool.select(later)[: max(2 * largest, 300)]
    candidate = replace(fitted.candidate, variants=[fitted.candidate.variants[fitted.variant]])
    # On so few rows, the point that an iteration would reach is quicker to solve for.
    kind = None if fitted.solver.name == "direct" else candidate.spectral_type
    for size in (len(known) // 9, len(known) // 3, len(known)):
        if size >= 4:
            solution = candidate.solver(known[:size], kind).solve(fitted.alphas, low_precision=True)
            decide = DecisionFunction(candidate.problem.input_map, solution.function)
            risks = (
                _risks(fitted.scorer, r, decide(r.X)[:, None])[0] for r in (known[:size], scored)
            )
            points.append((size, *risks))
    sizes, training, validation = zip(
        *[p for p in points if np.isfinite(p).all()], whole, strict=True
    )
    return LearningCurve(
        n_samples=list(sizes), training_risk=list(training), validation_risk=list(validation)
    )


def residual_sample(scorer: Scorer, rows: Rows, scores: Array) -> Residuals:
    actual, predicted = rows.Y[:RESIDUALS_SHOWN, 0], scorer.estimates(scores[:RESIDUALS_SHOWN])
    return Residuals(
        actual=actual.tolist(),
        predicted=predicted[:, 0].tolist(),
        residual=(actual - predicted[:, 0]).tolist(),
    )


def _risks(scorer: Scorer, rows: Rows, scores: Array) -> Array:
    """By alpha, from scores of shape (n, A, t)."""
    risks: Array = rows.w @ scorer.risk(rows.Y[:, None], scores).mean(axis=2) / rows.w.sum()
    return risks


def _spectrum(fitted: Fitted, n_samples: int) -> Spectrum:
    """The solver's own, or else a sample's, scaled up to all the rows."""
    eigenvalues = fitted.solver.eigenvalues()
    if eigenvalues is None:
        sample, candidate = fitted.sample[:SPECTRUM_ROWS], fitted.candidate
        problem = replace(candidate.problem, rows=sample, loss=Squared())
        eigenvalues = candidate.spectral_type(problem, candidate.settings).eigenvalues()
        assert eigenvalues is not None
        eigenvalues, n_samples = eigenvalues * len(fitted.data.rows) / len(sample), len(sample)
    return spectrum_report(eigenvalues, fitted.alphas[0, 0], n_samples)
