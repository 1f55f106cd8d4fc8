"""A model record in plain words, for the command line and the report page alike."""

from dataclasses import dataclass
from math import expm1, isclose, sqrt
from typing import Literal

from app.model.record import FitRecord, Metrics

Grade = Literal["good", "fair", "poor", "unknown"]

VALIDATION_METHODS = {
    "loo": "by leave-one-out",
    "kfold": "in folds",
    "holdout": "on held-out rows",
    "group_kfold": "on whole groups",
    "forward": "on later rows",
}
SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"))
HOW_TO_CHECK = "To check it, predict new rows that hold their true values."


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
    """Such as 0.0123, 45.6, 23,636 or 559M."""
    if 100 <= abs(value) < 1e7:
        return f"{value:,.0f}"
    rounded = float(f"{value:.3g}")
    for size, suffix in SUFFIXES:
        if size <= abs(rounded) < 1000 * size:
            return f"{rounded / size:g}{suffix}"
    return f"{rounded:g}"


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
    validation, baseline = record.validation, record.baseline_risk
    unchecked = "Not checked on new rows"
    if baseline is None or record.empirical_risk is None:
        explanation = "An update keeps too little of the earlier rows to measure this model."
        return Verdict("unknown", unchecked, f"{explanation} {HOW_TO_CHECK}")
    if validation is None:
        comparison = _comparison(record, record.empirical_risk, baseline, record.metrics)
        explanation = f"On its own training rows, which flatter it, {comparison}"
        return Verdict("unknown", unchecked, f"{explanation} {HOW_TO_CHECK}")

    comparison = _comparison(record, validation.risk, baseline, validation.metrics)
    explanation = f"On rows it has not seen, {comparison}"
    loss, std_error = validation.risk, validation.std_error or 0
    if rates := _error_rates(validation.metrics):  # A classifier is judged by its labels.
        loss, baseline = rates
        std_error = sqrt(max(loss * (1 - loss), 0) / validation.n_samples)
    if loss >= baseline or isclose(loss, baseline):
        return Verdict("poor", "No better than guessing", explanation)
    if loss + 2 * std_error >= baseline:
        explanation += " The estimate is so uncertain that this gain may be luck."
        return Verdict("poor", "Not clearly better than guessing", explanation)
    if loss <= 0.25 * baseline:
        return Verdict("good", "Far better than guessing", explanation)
    if loss <= 0.7 * baseline:
        return Verdict("good", "Clearly better than guessing", explanation)
    return Verdict("fair", "A little better than guessing", explanation)


def risks(record: FitRecord) -> dict[str, float]:
    """Each risk that the record holds, under a name for people."""
    named = {
        "Baseline risk": record.baseline_risk,
        "Training risk": record.empirical_risk,
        "Validation risk": record.validation.risk if record.validation else None,
        "Test risk": record.test.risk if record.test else None,
    }
    return {name: risk for name, risk in named.items() if risk is not None}


def meaning_of_risk(record: FitRecord) -> str:
    words = f"Risk is the mean {record.params.get('loss', 'squared')} error"
    if record.classes:
        words += " of the ±1 scores"
    if record.validation:
        words += f", validated {VALIDATION_METHODS[record.validation.method]}"
    return f"{words}."


def effects(record: FitRecord, limit: int) -> list[Effect]:
    """The columns that move the predictions most, largest first."""
    shares = sorted((record.relevance or {}).items(), key=lambda item: -item[1])
    slopes = _slopes(record)
    return [Effect(name, share, slopes.get(name, "")) for name, share in shares[:limit] if share]


def _error_rates(metrics: Metrics | None) -> tuple[float, float] | None:
    """A classifier's, and that of always guessing the commonest class."""
    if metrics is None or metrics.error_rate is None or not metrics.confusion_matrix:
        return None
    by_class = [sum(row) for row in metrics.confusion_matrix]
    return metrics.error_rate, 1 - max(by_class) / sum(by_class)


def _comparison(record: FitRecord, risk: float, baseline: float, metrics: Metrics | None) -> str:
    if rates := _error_rates(metrics):
        return (
            f"it picks the wrong class {rates[0]:.1%} of the time. "
            f"Always guessing the commonest class is wrong {rates[1]:.1%} of the time."
        )
    if record.params.get("loss") == "absolute":
        measure, guess, error, guess_error = "mean absolute", "median", risk, baseline
    else:
        measure, guess, error, guess_error = "root mean square", "mean", sqrt(risk), sqrt(baseline)
    scope = ", over all targets" if len(record.targets) > 1 else ""
    return (
        f"it is typically off by {number(error)} ({measure} error{scope}). "
        f"Always guessing the {guess} is off by {number(guess_error)}."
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
