"""The curves that show what a fit did. A figure that would not be true of the model is left out."""

from dataclasses import replace

import numpy as np

from app.learning.arrays import Array, require_finite
from app.learning.data.rows import KeyRange, Rows
from app.learning.functions.base import DecisionFunction
from app.learning.links.classification import class_of
from app.learning.links.regression import BoxCox
from app.learning.losses import Squared
from app.learning.metrics import Scorer, Sums
from app.learning.selection.search import SearchResult
from app.learning.solvers.dual import DualSpectral
from app.learning.solvers.linear.direct import DirectRidge
from app.learning.solvers.path import MAX_PATH_VALUES
from app.model.diagnostics import spectrum_report
from app.model.record import AlphaCurve, Diagnostics, FitRecord, LearningCurve, Residuals, Spectrum
from app.training.report.fitted import Fitted
from app.training.report.probabilities import calibration, thresholds

RESIDUALS_SHOWN = 1000
OTHER_TARGETS_SHOWN = 3
ALPHA_CURVE_ROWS = 600, 2000  # the fewest and the most; between them, a sixteenth of the rows
SPECTRUM_ROWS = 300


def diagnostics_of(fitted: Fitted, sums: Sums, record: FitRecord, has_factor: bool) -> Diagnostics:
    """With `has_factor`, the spectrum is left to be worked out when it is asked for."""
    penalty = (fitted.alphas * fitted.solution.squared_norm).sum()
    objective = require_finite(sums["fit_loss"].sum() + penalty)
    found = Diagnostics(rss=sums["squared"].sum(), objective=objective)
    if example := fitted.data.example:
        found.example = {name: example[name] for name in fitted.encoder.kinds}
    if not has_factor:
        found.spectrum = _spectrum(fitted, record.n_samples)
    if (search := fitted.search) is None or record.empirical_risk is None:
        return found
    rows, scores = search.rows, search.best.scores
    found.alpha_curve = alpha_curve(fitted, search, record.empirical_risk)
    found.learning_curve = learning_curve(fitted, search, record.n_samples, record.empirical_risk)
    found.residuals = residual_sample(fitted.scorer, rows, scores)
    if record.classes:
        scored = class_of(rows.Y), search.cross_fitted(lambda entry: entry.predictions), rows.w
        found.calibration, found.thresholds = calibration(*scored), thresholds(*scored)
    elif others := record.targets[1 : 1 + OTHER_TARGETS_SHOWN]:
        found.other_residuals = {
            name: residual_sample(fitted.scorer, rows, scores, k)
            for k, name in enumerate(others, 1)
        }
    return found


def alpha_curve(fitted: Fitted, search: SearchResult, empirical_risk: float) -> AlphaCurve:
    entry, trial, scorer = search.best, search.best.trial, fitted.scorer
    size = int(np.clip(len(fitted.data.rows) // 16, *ALPHA_CURVE_ROWS))
    some = search.rows[: min(size, max(MAX_PATH_VALUES // trial.sums["risk"][0].size, 20))]
    if isinstance(scorer.link, BoxCox):  # Its sums are on the fitted scale.
        validation = _risks(scorer, some, trial.scores(some)[..., entry.outputs])
        n_scored = len(some)
    else:
        validation = trial.sums.mean("risk")[:, entry.outputs].mean(axis=1)
        n_scored = trial.sums.n_rows
    is_fixed = len(trial.alphas) == 1
    training = np.array([empirical_risk]) if is_fixed else _training_risks(fitted, search, some)
    order = np.argsort(trial.alphas[:, 0])
    is_finite = np.isfinite(validation if training is None else validation + training)
    order = order[is_finite[order]]
    return AlphaCurve(
        alpha=trial.alphas[order, 0].tolist(),
        training_risk=None if training is None else training[order].tolist(),
        validation_risk=validation[order].tolist(),
        n_scored=n_scored,
    )


def learning_curve(
    fitted: Fitted, search: SearchResult, n_samples: int, empirical_risk: float
) -> LearningCurve | None:
    """Refits on a few of the validation rows, and then the validated fit, all scored on the rest.

    Through time there is none: a refit on fewer rows would also have to look further ahead.
    """
    if search.cv.method == "forward":
        return None
    largest, points = fitted.candidate.curve_rows, []
    pool = search.rows[: 5 * max(largest, 300)]
    later = KeyRange(float(np.sort(pool.split_key)[2 * len(pool) // 3]), 1)
    chosen = np.flatnonzero(later.holds(pool.split_key))[: max(2 * largest, 300)]
    known, scored = pool.select(~later)[:largest], pool[chosen]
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
    if search.cv.method != "loo":  # The fits that were validated each did without some rows.
        n_samples = round(n_samples - search.sums.n_rows / len(search.cv.splits))
    last = _risks(fitted.scorer, scored, search.best.scores[chosen, None])[0]
    sizes, training, validation = zip(
        *[p for p in points if np.isfinite(p).all()], (n_samples, empirical_risk, last), strict=True
    )
    return LearningCurve(
        n_samples=list(sizes),
        training_risk=list(training),
        validation_risk=list(validation),
        n_scored=len(scored),
    )


def residual_sample(scorer: Scorer, rows: Rows, scores: Array, target: int = 0) -> Residuals:
    actual = rows.Y[:RESIDUALS_SHOWN, target]
    predicted = scorer.estimates(scores[:RESIDUALS_SHOWN])[:, target]
    return Residuals(
        actual=actual.tolist(), predicted=predicted.tolist(), residual=(actual - predicted).tolist()
    )


def _risks(scorer: Scorer, rows: Rows, scores: Array) -> Array:
    """By alpha, from scores of shape (n, A, t)."""
    risks: Array = rows.w @ scorer.risk(rows.Y[:, None], scores).mean(axis=2) / rows.w.sum()
    return risks


def _training_risks(fitted: Fitted, search: SearchResult, some: Rows) -> Array | None:
    """At each alpha, on all the rows: from a spectrum, or by predicting them if they are few."""
    trial, outputs, solver = search.best.trial, search.best.outputs, fitted.solver
    if isinstance(solver, DirectRidge | DualSpectral) and not isinstance(
        fitted.scorer.link, BoxCox
    ):
        if isinstance(solver, DirectRidge):
            values, UY = solver.eigenvalues(), solver.svd.UY
            least, weight = solver.factor.residual_ss[outputs].mean(), solver.factor.weight
        else:
            values, UY = solver.system.values, solver.system.UY
            least, weight = 0.0, solver.rows.w.sum()
        # Each direction of the targets stays in the residuals by the share that alpha holds back.
        held_back = np.nan_to_num(trial.alphas / (values + trial.alphas), nan=1)
        risks: Array = np.square(held_back) @ np.square(UY[:, outputs]).mean(axis=1) + least
        return risks / float(weight)
    if search.cv.method != "loo" or len(some) < len(fitted.data.rows):
        return None
    solution = solver.solve(trial.alphas, low_precision=True)
    decide = DecisionFunction(solver.problem.input_map, solution.function)
    scores = decide(some.X).reshape(len(some), len(trial.alphas), -1)
    return _risks(fitted.scorer, some, scores[..., outputs])


def _spectrum(fitted: Fitted, n_samples: int) -> Spectrum | None:
    """The solver's own, or else that of all the rows if they are few. A sample's would mislead."""
    eigenvalues, candidate = fitted.solver.eigenvalues(), fitted.candidate
    is_least_squares = isinstance(fitted.scorer.loss, Squared) and not fitted.is_approximate
    is_solved = fitted.solution.converged and not fitted.data.options.early_stopping
    if eigenvalues is None and is_least_squares and is_solved and n_samples <= SPECTRUM_ROWS:
        problem = candidate.problem.on(fitted.data.rows.collect())
        eigenvalues = candidate.spectral_type(problem, candidate.settings).eigenvalues()
    if eigenvalues is None:
        return None
    return spectrum_report(eigenvalues, fitted.alphas[0, 0], n_samples)
