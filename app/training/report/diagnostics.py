"""The curves that show what a fit did."""

import numpy as np

from app.learning.data.rows import Rows, Span
from app.learning.risk import Scoring
from app.learning.selection.search import Selection
from app.model.record import AlphaCurve, LearningCurve, Residuals

RESIDUALS_SHOWN = 1000


def alpha_curve(selection: Selection, scoring: Scoring, empirical_risk: float) -> AlphaCurve:
    """The training risks come from a sample, and are scaled to meet the exact one."""
    trial = selection.trial
    validation, training = scoring.risks(trial.errors), trial.training_risk
    at_chosen = training[selection.chosen[0]]
    if len(training) == 1:
        training = np.array([empirical_risk])
    elif at_chosen > 0 and len(set(selection.chosen)) == 1:
        training = training * (empirical_risk / at_chosen)
    order = np.argsort(trial.alphas[:, 0])
    order = order[np.isfinite(validation + training)[order]]
    return AlphaCurve(
        alpha=trial.alphas[order, 0].tolist(),
        training_risk=training[order].tolist(),
        validation_risk=validation[order].tolist(),
    )


def learning_curve(
    selection: Selection, scoring: Scoring, largest: int, whole: tuple[int, float, float]
) -> LearningCurve:
    """Refits on up to `largest` validation rows and scores the others; then the `whole` fit."""
    pool, points = selection.trial.rows, []
    later = Span(float(np.sort(pool.lot)[2 * len(pool) // 3]), 1)
    known, scored = pool.select(~later), pool.select(later).sample(max(2 * largest, 300))
    known = known.sample(largest)
    for size in (len(known) // 9, len(known) // 3, len(known)):
        if size >= 4:
            points.append((size, *_risks(selection, scoring, known[:size], scored)))
    sizes, training, validation = zip(
        *[p for p in points if np.isfinite(p).all()], whole, strict=True
    )
    return LearningCurve(
        n_samples=list(sizes), training_risk=list(training), validation_risk=list(validation)
    )


def _risks(selection: Selection, scoring: Scoring, known: Rows, scored: Rows) -> list[float]:
    trial = selection.trial
    # On so few rows, the point that an iteration would reach is quicker to solve for.
    solver = trial.recipe.solver if trial.solver.name == "direct" else trial.recipe.spectral
    function = solver(known).solve(selection.alphas, rough=True).function
    return [scoring.risks(scoring.errors_of(function, rows))[0] for rows in (known, scored)]


def residual_sample(selection: Selection, scoring: Scoring) -> Residuals:
    rows = selection.trial.rows
    some = np.argsort(rows.draw)[:RESIDUALS_SHOWN]
    fitted_scale = rows.Y[some, 0]
    actual = scoring.to_user(fitted_scale)
    residual = scoring.user_residuals(fitted_scale, selection.residuals[some, 0])
    return Residuals(
        actual=actual.tolist(), predicted=(actual - residual).tolist(), residual=residual.tolist()
    )


def standard_error(selection: Selection, scoring: Scoring) -> float | None:
    """Of the validation risk. Rows that share a lot, as a group's do, count as one observation."""
    rows = selection.trial.rows
    losses = scoring.loss(scoring.user_residuals(rows.Y, selection.residuals)).mean(axis=1)
    w = rows.w / rows.w.sum()
    _, cluster = np.unique(rows.lot, return_inverse=True)
    pulls = np.bincount(cluster, w * (losses - w @ losses))
    if len(pulls) < 2:
        return None
    sampled_share = len(rows) / selection.errors.count.sum()
    return float(np.hypot.reduce(pulls) * np.sqrt(len(pulls) / (len(pulls) - 1) * sampled_share))
