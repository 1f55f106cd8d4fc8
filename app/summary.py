"""A model record in plain words, for the command line and the report page alike."""

from dataclasses import dataclass
from math import expm1, sqrt
from typing import Literal

from app.record import FitRecord, Metrics

Grade = Literal["good", "fair", "poor", "unknown"]

VALIDATION_METHODS = {
    "loo": "leave-one-out",
    "kfold": "cross-validation",
    "holdout": "held-out rows",
    "group_kfold": "cross-validation by group",
    "forward": "forward validation",
}


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    headline: str
    explanation: str


@dataclass(frozen=True)
class Effect:
    column: str
    share: float
    slope: str


def number(value: float) -> str:
    """Three significant digits or all the whole ones, and no exponent at everyday sizes."""
    if 100 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + "s" * (n != 1)


def description(record: FitRecord) -> str:
    """Such as "Kernel ridge (rbf) predicting price from 7 columns, fitted on 600 rows"."""
    params, targets = record.params, record.targets
    method = params["method"].replace("_", " ").capitalize()
    if variant := params.get("kernel") or params.get("basis"):
        method += f" ({variant})"
    subject = ", ".join(targets) if len(targets) <= 3 else count(len(targets), "target")
    return (
        f"{method} predicting {subject} from {count(len(record.columns), 'column')}, "
        f"fitted on {count(record.n_samples, 'row')}"
    )


def verdict(record: FitRecord) -> Verdict:
    """How the model compares with the best guess that ignores every column."""
    validation = record.validation
    if validation is None:
        comparison = _comparison(record, record.empirical_risk, record.metrics)
        return Verdict(
            "unknown",
            "Not checked on new rows",
            f"On its own training rows, which flatter it, {comparison}",
        )
    explanation = "On rows it has not seen, " + _comparison(
        record, validation.risk, validation.metrics
    )
    # A gain within two standard errors may be luck.
    if validation.risk + 2 * (validation.std_error or 0) >= record.baseline_risk:
        return Verdict("poor", "Not clearly better than guessing", explanation)
    remaining = validation.risk / record.baseline_risk
    if remaining <= 0.25:
        return Verdict("good", "Far better than guessing", explanation)
    if remaining <= 0.7:
        return Verdict("good", "Clearly better than guessing", explanation)
    return Verdict("fair", "A little better than guessing", explanation)


def risks(record: FitRecord) -> dict[str, float]:
    """Each risk that the record holds, under a name for people."""
    named = {"Baseline risk": record.baseline_risk, "Training risk": record.empirical_risk}
    if record.validation:
        method = VALIDATION_METHODS[record.validation.method]
        named[f"Validation risk ({method})"] = record.validation.risk
    if record.test:
        named[f"Test risk ({count(record.test.n_samples, 'row')})"] = record.test.risk
    return named


def effects(record: FitRecord, limit: int) -> list[Effect]:
    """The columns that move the predictions most, largest first."""
    shares = sorted((record.relevance or {}).items(), key=lambda item: -item[1])
    slopes = _slopes(record)
    return [Effect(name, share, slopes.get(name, "")) for name, share in shares[:limit] if share]


def _comparison(record: FitRecord, risk: float, metrics: Metrics | None) -> str:
    if metrics and metrics.confusion_matrix:
        by_class = [sum(row) for row in metrics.confusion_matrix]
        return (
            f"it picks the wrong class {metrics.error_rate:.1%} of the time. Always guessing "
            f"the commonest class is wrong {1 - max(by_class) / sum(by_class):.1%} of the time."
        )
    if record.params.get("loss") == "absolute":
        measure, guess, error, baseline = "mean absolute", "median", risk, record.baseline_risk
    else:
        measure, guess = "root mean square", "mean"
        error, baseline = sqrt(risk), sqrt(record.baseline_risk)
    scope = ", over all targets" if len(record.targets) > 1 else ""
    return (
        f"it is typically off by {number(error)} ({measure} error{scope}). "
        f"Always guessing the {guess} is off by {number(baseline)}."
    )


def _slopes(record: FitRecord) -> dict[str, str]:
    """What one more unit of each number column does, where a single coefficient says so."""
    if record.classes or record.params.get("basis"):
        return {}
    numeric = {column.name for column in record.columns if column.type == "number"}
    relative = record.params.get("target_transform") is not None
    return {
        name: _per_unit(slope, relative)
        for name, slope in zip(record.feature_names or [], record.coefficients or [], strict=False)
        if name in numeric and isinstance(slope, float)
    }


def _per_unit(slope: float, relative: bool) -> str:
    sign = "+" if slope >= 0 else "-"
    if not relative:
        return f"{sign}{number(abs(slope))} per unit"
    if abs(slope) < 1:
        return f"{sign}{number(abs(100 * expm1(slope)))}% per unit"
    return f"{sign}{number(abs(slope))} in the logarithm per unit"
