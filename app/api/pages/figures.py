"""Which plots a model's report shows, and what each one means.

A version keeps the diagnostics that it was stored with, so each is checked before it is shown.
"""

from collections.abc import Iterator, Sequence
from math import isclose

from app.api.pages.plot import Axis, Plot, Series
from app.model.describe import MEASURES, loss_of, number
from app.model.record import AlphaCurve, Diagnostics, FitRecord, LearningCurve, Residuals, Spectrum
from app.tables.parsing.cells import counted

LEAST_RANGE = 1.1  # of an axis of risks, from bottom to top


def residual_plots(record: FitRecord, diagnostics: Diagnostics) -> Iterator[Plot]:
    if diagnostics.residuals is None:
        return
    by_target = {record.targets[0]: diagnostics.residuals, **(diagnostics.other_residuals or {})}
    for target, rows in by_target.items():
        suffix = f": {target}" * (len(record.targets) > 1)
        yield _predicted_against_actual(rows, suffix)
        yield _residuals(rows, _meaning_of_a_funnel(record, rows), suffix)


def fit_plots(record: FitRecord, diagnostics: Diagnostics) -> Iterator[Plot]:
    alphas, sizes = diagnostics.alpha_curve, diagnostics.learning_curve
    # With several targets these are means of errors in different units, and with a constant, 0.
    if len(record.targets) == 1 and record.baseline_risk:
        if sizes and sizes.n_scored and len(sizes.n_samples) > 1:
            yield _learning_curve(sizes, sizes.n_scored, record)
        if alphas and len(alphas.alpha) > 1:
            yield _risk_against_alpha(alphas, record)
    spectrum = whole_spectrum(record, diagnostics.spectrum)
    if spectrum and len(spectrum.singular_values) > 1:
        yield from _spectrum(spectrum, record)
    if record.solver.trace:
        yield _descent(record.solver.trace)


def is_transformed(record: FitRecord) -> bool:
    return record.params.get("target_transform") not in (None, "none")


def whole_spectrum(record: FitRecord, spectrum: Spectrum | None) -> Spectrum | None:
    """Release 0.1 also stored that of a sample, and that of least squares for another loss."""
    is_true = spectrum and spectrum.n_samples >= record.n_samples and record.solver.exact
    return spectrum if is_true and loss_of(record) == "squared" else None


def _predicted_against_actual(rows: Residuals, suffix: str) -> Plot:
    ends = [min(rows.actual + rows.predicted), max(rows.actual + rows.predicted)]
    return Plot(
        f"Predicted against actual{suffix}",
        "Each dot is a row that was predicted without fitting on it. "
        "The nearer the line, the better.",
        Axis.around("Actual", ends),
        Axis.around("Predicted", ends),
        [Series("", ends, ends, "guide"), Series("", rows.actual, rows.predicted, "dots")],
    )


def _residuals(rows: Residuals, funnel: str, suffix: str) -> Plot:
    ends = [min(rows.predicted), max(rows.predicted)]
    return Plot(
        f"Residuals{suffix}",
        f"A band around zero is healthy, and a curve is a pattern that the model missed. {funnel}",
        Axis.around("Predicted", ends),
        Axis.around("Actual − predicted", rows.residual, [0]),
        [Series("", ends, [0, 0], "guide"), Series("", rows.predicted, rows.residual, "dots")],
    )


def _meaning_of_a_funnel(record: FitRecord, rows: Residuals) -> str:
    params, loss = record.params, loss_of(record)
    if loss == "poisson" or is_transformed(record):
        return "This model expects larger errors for larger values, so a funnel is no fault."
    could_take_logs = loss in ("squared", "absolute") and min(rows.actual) > 0
    if could_take_logs and params.get("input_map") != "learned":  # which has tried that
        return "A funnel suggests a log transform of the target."
    return ""


def _risk_title(record: FitRecord) -> str:
    of_scores = " of the ±1 scores" * bool(record.classes and loss_of(record) == "squared")
    return f"Mean {MEASURES[loss_of(record)]}{of_scores}"


def _if_off_the_verdict(risk: float, record: FitRecord) -> str:
    """A curve may be scored on a sample, which can miss the rows that hold most of the error."""
    if record.validation is None or isclose(risk, record.validation.risk, rel_tol=0.25):
        return ""
    return " It was not scored as the verdict was, so go by its shape and not its level."


def _risk_against_alpha(curve: AlphaCurve, record: FitRecord) -> Plot:
    alpha = record.params["alpha"]
    caption = "Too small a penalty follows the noise; too large a one flattens the model."
    if is_transformed(record):
        caption += " Tuning goes by the transformed scale, whose minimum may lie elsewhere."
    _, at_used = min(
        zip(curve.alpha, curve.validation_risk, strict=True), key=lambda p: abs(p[0] - alpha)
    )
    caption += _if_off_the_verdict(at_used, record)
    lines = [Series("Validation", curve.alpha, curve.validation_risk, "line")]
    shown = curve.validation_risk
    if curve.training_risk and curve.n_scored:  # Release 0.1 rescaled a sample's.
        lines.append(Series("Training", curve.alpha, curve.training_risk, "second-line"))
        # A model that interpolates has a training risk near zero, which would flatten the other.
        shown = shown + [risk for risk in curve.training_risk if risk >= min(shown) / 100]
    # A curve that is all but flat should look so.
    shown = [*shown, LEAST_RANGE * min(shown)]
    return Plot(
        "Risk against alpha",
        caption,
        Axis.around("Alpha", curve.alpha, [alpha], log=True),
        Axis.around(_risk_title(record), shown, log=True),
        [*lines, Series("Used", [alpha, alpha], [min(shown), max(shown)], "guide")],
    )


def _learning_curve(curve: LearningCurve, n_scored: int, record: FitRecord) -> Plot:
    return Plot(
        "Learning curve",
        "Fitted on more and more rows, and always checked on the same "
        f"{counted(n_scored, 'row')}, each predicted without fitting on it. "
        "If it still falls at the right edge, more rows would help."
        + _if_off_the_verdict(curve.validation_risk[-1], record),
        Axis.around("Training rows", curve.n_samples, log=True, whole=True),
        Axis.around(_risk_title(record), curve.validation_risk, [0]),
        [Series("", curve.n_samples, curve.validation_risk, "line")],
    )


def _spectrum(spectrum: Spectrum, record: FitRecord) -> Iterator[Plot]:
    values, factors = spectrum.singular_values, spectrum.filter_factors
    order = range(1, len(values) + 1)
    direction = Axis.around("Direction", order, log=len(values) > 100, whole=True)
    yield Plot(
        "Spectrum",
        f"How much the data varies along each direction. The rank is {spectrum.rank:,}.",
        direction,
        Axis.around("Singular value σ", values, log=True),
        [Series("", order, values, "line")],
    )
    whose = f" for {record.targets[0]}" * isinstance(record.params["alpha"], dict)
    yield Plot(
        "Filter factors",
        f"How much of each direction the penalty lets through{whose}. They add up to "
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
