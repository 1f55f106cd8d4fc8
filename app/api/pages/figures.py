"""Which plots a model's report shows, and what each one means."""

from collections.abc import Iterator, Sequence

import numpy as np

from app.api.pages.plot import Axis, Plot, Series
from app.model.describe import number
from app.model.record import (
    AlphaCurve,
    Diagnostics,
    FitRecord,
    Label,
    LearningCurve,
    Residuals,
    Spectrum,
)


def error_plots(record: FitRecord, diagnostics: Diagnostics) -> list[Plot]:
    residuals = diagnostics.residuals
    if residuals is None:
        return []
    if record.classes:
        return [_scores(residuals, record.classes)]
    target = record.targets[0]
    return [_predicted_against_actual(residuals, target), _residuals(residuals)]


def fit_plots(record: FitRecord, diagnostics: Diagnostics) -> Iterator[Plot]:
    if diagnostics.alpha_curve:
        yield _risk_against_alpha(diagnostics.alpha_curve, record)
    if diagnostics.learning_curve:
        yield _learning_curve(diagnostics.learning_curve)
    if diagnostics.spectrum and diagnostics.spectrum.singular_values:
        yield from _spectrum(diagnostics.spectrum, record.n_samples)
    if record.solver.trace:
        yield _descent(record.solver.trace)


def _predicted_against_actual(rows: Residuals, target: str) -> Plot:
    ends = [min(rows.actual + rows.predicted), max(rows.actual + rows.predicted)]
    return Plot(
        "Predicted against actual",
        f"Each dot is a row whose {target} was predicted without fitting on it. "
        "The nearer the line, the better.",
        Axis.around("Actual", ends),
        Axis.around("Predicted", ends),
        [Series("", ends, ends, "guide"), Series("", rows.actual, rows.predicted, "dots")],
    )


def _residuals(rows: Residuals) -> Plot:
    ends = [min(rows.predicted), max(rows.predicted)]
    return Plot(
        "Residuals",
        "An even band around zero is healthy. A curve is a pattern that the model missed; "
        "a funnel suggests a log transform of the target.",
        Axis.around("Predicted", ends),
        Axis.around("Actual − predicted", rows.residual, [0]),
        [Series("", ends, [0, 0], "guide"), Series("", rows.predicted, rows.residual, "dots")],
    )


def _scores(rows: Residuals, classes: Sequence[Label]) -> Plot:
    binary = len(classes) == 2
    positive, negative = (classes[1], classes[0]) if binary else (classes[0], "other classes")
    scores, is_positive = np.array(rows.predicted), np.array(rows.actual) > 0
    edges = np.histogram_bin_edges([*scores, -1, 1], bins=30)
    steps = np.repeat(edges, 2).tolist()
    inside, outside = (
        [0, *np.repeat(np.histogram(scores[members], edges)[0], 2).tolist(), 0]
        for members in (is_positive, ~is_positive)
    )
    return Plot(
        "Scores by actual class",
        f"Scores for {positive}, on rows that were predicted without fitting on them. "
        "The less the two heaps overlap, the better.",
        Axis.around("Score", steps),
        Axis.around("Rows", inside, outside, whole=True),
        [
            Series(str(negative), steps, outside, "second-line"),
            Series(str(positive), steps, inside, "line"),
        ],
    )


def _risks(x: Sequence[float], curve: AlphaCurve | LearningCurve) -> tuple[Axis, list[Series]]:
    # A model that interpolates has a training risk near zero, which would flatten the other line.
    floor = min(curve.validation_risk) / 100
    training = [risk for risk in curve.training_risk if risk >= floor]
    return Axis.around("Risk", training, curve.validation_risk, log=True), [
        Series("Training", x, curve.training_risk, "second-line"),
        Series("Validation", x, curve.validation_risk, "line"),
    ]


def _risk_against_alpha(curve: AlphaCurve, record: FitRecord) -> Plot:
    alpha = record.params["alpha"]
    caption = "Too small a penalty follows the noise; too large a one flattens the model."
    if isinstance(alpha, dict):
        alpha = alpha[record.targets[0]]
        caption += " Each target has its own alpha; the first one's is marked."
    if record.params.get("target_transform", "none") != "none":
        caption += (
            " Tuning goes by the risk on the transformed scale, whose minimum may lie elsewhere."
        )
    risk, lines = _risks(curve.alpha, curve)
    shown = [v for v in curve.training_risk + curve.validation_risk if risk.place(v) is not None]
    ends = [min(shown, default=0), max(shown, default=0)]
    return Plot(
        "Risk against alpha",
        caption,
        Axis.around("Alpha", curve.alpha, [alpha], log=True),
        risk,
        [*lines, Series("Used", [alpha, alpha], ends, "guide")],
    )


def _learning_curve(curve: LearningCurve) -> Plot:
    return Plot(
        "Learning curve",
        "If the validation risk is still falling at the right edge, more rows would help.",
        Axis.around("Training rows", curve.n_samples, log=True, whole=True),
        *_risks(curve.n_samples, curve),
    )


def _spectrum(spectrum: Spectrum, n_samples: int) -> Iterator[Plot]:
    rank = f"The rank is {spectrum.rank:,}"
    if spectrum.n_samples < n_samples:
        rank += f", in a sample of {spectrum.n_samples:,} rows"
    values, factors = spectrum.singular_values, spectrum.filter_factors
    order = range(1, len(values) + 1)
    direction = Axis.around("Direction", order, log=len(values) > 100, whole=True)
    yield Plot(
        "Spectrum",
        f"How much the data varies along each direction. {rank}.",
        direction,
        Axis.around("Singular value σ", values, log=True),
        [Series("", order, values, "line")],
    )
    yield Plot(
        "Filter factors",
        "How much of each direction the penalty lets through. They add up to "
        f"{number(spectrum.effective_degrees_of_freedom)} effective degrees of freedom.",
        direction,
        Axis.around("σ² / (σ² + alpha)", [0, 1]),
        [Series("", order, factors, "line")],
    )


def _descent(trace: Sequence[float]) -> Plot:
    steps = range(len(trace))
    return Plot(
        "Descent",
        "The objective along the descent. It levels off once the solver has converged.",
        Axis.around("Checkpoint", steps, whole=True),
        Axis.around("Objective", trace, log=True),
        [Series("", steps, trace, "line")],
    )
