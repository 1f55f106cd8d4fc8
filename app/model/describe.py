"""A model record in plain words, for the command line and the report page alike."""

from dataclasses import dataclass
from math import expm1, isclose, sqrt
from typing import Literal

from app.learning.losses import LOSSES
from app.model.record import FitRecord, Metrics

Grade = Literal["good", "fair", "poor", "unknown"]

VALIDATION_METHODS = {
    "loo": "by leave-one-out",
    "kfold": "in folds",
    "holdout": "on held-out rows",
    "group_kfold": "on whole groups",
    "forward": "on later rows",
    "prequential": "on new rows, before they were learned",
}
MEASURES = {name: loss.measure for name, loss in LOSSES.items()}
GUESSES = {"last_value": "repeating the last value", "last_season": "repeating the last season"}
SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"))
MAX_CLASSES_SHOWN = 10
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
    if variant := params.get("kernel") or params.get("basis") or params.get("input_map"):
        method += f" ({variant})"
    subject = ", ".join(targets) if len(targets) <= 3 else count(len(targets), "target")
    return (
        f"{method} predicting {subject} from {count(len(record.columns), 'column')}, "
        f"fitted on {count(record.n_samples, 'row')}"
    )


def verdict(record: FitRecord) -> Verdict:
    """How the model compares with the best guess that ignores every column."""
    judged = _against_guessing(record)
    leak = next((each for each in record.warnings if each.code == "possible_leak"), None)
    if leak is None:
        return judged
    headline = "Too good to trust: a possible leak"
    return Verdict("poor", headline, f"{leak.message} {judged.explanation}")


def risks(record: FitRecord) -> dict[str, float]:
    """Each risk that the record holds, under a name for people."""
    named = {
        "Baseline risk": record.validation.baseline_risk
        if record.validation
        else record.baseline_risk,
        "Training risk": record.empirical_risk,
        "Validation risk": record.validation.risk if record.validation else None,
        "Test risk": record.test.risk if record.test else None,
    }
    return {name: risk for name, risk in named.items() if risk is not None}


def meaning_of_risk(record: FitRecord) -> str:
    words = f"Risk is the mean {MEASURES[_loss(record)]}"
    if record.classes and _loss(record) == "squared":
        words += " of the ±1 scores"
    if record.validation:
        words += f", validated {VALIDATION_METHODS[record.validation.method]}"
    return f"{words}."


def class_figures(record: FitRecord) -> dict[str, str]:
    """A classifier's other figures, on the validation rows if there are any."""
    metrics = record.validation.metrics if record.validation else record.metrics
    if metrics is None or metrics.precision is None or metrics.recall is None:
        return {}
    named = {"Log loss": metrics.log_loss, "AUC": metrics.auc}
    figures = {name: number(value) for name, value in named.items() if value is not None}
    for label in list(metrics.recall)[:MAX_CLASSES_SHOWN]:
        precision, recall = (
            "none" if (share := shares[label]) is None else f"{share:.1%}"
            for shares in (metrics.precision, metrics.recall)
        )
        figures[f"Class {label}"] = f"precision {precision}, recall {recall}"
    return figures


def effects(record: FitRecord, limit: int) -> list[Effect]:
    """The columns that move the predictions most, largest first."""
    shares = sorted((record.relevance or {}).items(), key=lambda item: -item[1])
    slopes = _slopes(record)
    return [Effect(name, share, slopes.get(name, "")) for name, share in shares[:limit] if share]


def _loss(record: FitRecord) -> str:
    return str(record.params.get("loss", "squared"))


def _against_guessing(record: FitRecord) -> Verdict:
    validation, unchecked = record.validation, "Not checked on new rows"
    if validation is None or validation.baseline_risk is None:
        explanation = "An update keeps too little of the earlier rows to measure this model."
        if record.baseline_risk is not None and record.empirical_risk is not None:
            errors = _errors(record, record.empirical_risk, record.baseline_risk, record.metrics)
            explanation = f"On its own training rows, which flatter it, {errors}"
        return Verdict("unknown", unchecked, f"{explanation} {HOW_TO_CHECK}")

    metrics, rival = validation.metrics, GUESSES.get(validation.baseline, "guessing")
    loss, baseline, std_error = validation.risk, validation.baseline_risk, validation.std_error
    explanation = f"On rows it has not seen, {_errors(record, loss, baseline, metrics, rival)}"
    if metrics.log_loss is not None and validation.baseline_log_loss is not None:
        loss, baseline = metrics.log_loss, validation.baseline_log_loss
        std_error = validation.log_loss_std_error
        explanation += (
            f" Its probabilities have a log loss of {number(loss)}, against {number(baseline)} "
            "for the class frequencies."
        )
    elif rates := _error_rates(metrics):  # Without probabilities, its labels are all that it has.
        loss, baseline = rates
        std_error = sqrt(max(loss * (1 - loss), 0) / validation.n_samples)
    if loss >= baseline or isclose(loss, baseline):
        return Verdict("poor", f"No better than {rival}", explanation)
    if loss + 2 * (std_error or 0) >= baseline:
        explanation += " The estimate is so uncertain that this gain may be luck."
        return Verdict("poor", f"Not clearly better than {rival}", explanation)
    if loss <= 0.25 * baseline:
        return Verdict("good", f"Far better than {rival}", explanation)
    if loss <= 0.7 * baseline:
        return Verdict("good", f"Clearly better than {rival}", explanation)
    return Verdict("fair", f"A little better than {rival}", explanation)


def _error_rates(metrics: Metrics | None) -> tuple[float, float] | None:
    """A classifier's, and that of always guessing the commonest class."""
    if metrics is None or metrics.error_rate is None or not metrics.confusion_matrix:
        return None
    by_class = [sum(row) for row in metrics.confusion_matrix]
    return metrics.error_rate, 1 - max(by_class) / sum(by_class)


def _errors(
    record: FitRecord,
    risk: float,
    baseline: float,
    metrics: Metrics | None,
    rival: str = "guessing",
) -> str:
    if rates := _error_rates(metrics):
        return (
            f"it picks the wrong class {rates[0]:.1%} of the time. "
            f"Always guessing the commonest class is wrong {rates[1]:.1%} of the time."
        )
    loss, scope = _loss(record), ", over all targets" * (len(record.targets) > 1)
    if rival == "guessing":
        rival += {"squared": " the mean", "absolute": " the median"}.get(loss, " one value")
    if loss not in ("squared", "absolute"):
        return (
            f"its mean {MEASURES[loss]} is {number(risk)}{scope}. "
            f"That of always {rival} is {number(baseline)}."
        )
    measure = "mean absolute"
    if loss == "squared":
        measure, risk, baseline = "root mean square", sqrt(risk), sqrt(baseline)
    return (
        f"it is typically off by {number(risk)} ({measure} error{scope}). "
        f"Always {rival} is off by {number(baseline)}."
    )


def _slopes(record: FitRecord) -> dict[str, str]:
    """What one more unit of each number column does, where a single coefficient says so."""
    transform = record.params.get("target_transform", "none")
    if record.classes or record.params.get("basis") or transform not in ("none", "log"):
        return {}
    numeric = {column.name for column in record.columns if column.type == "number"}
    relative = transform == "log" or _loss(record) == "poisson"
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
