"""How a model compares with a plain guess, in words."""

from dataclasses import dataclass, replace
from math import isclose, sqrt
from typing import Literal

from app.model.describe import MEASURES, loss_of, number
from app.model.record import Column, FitRecord, Metrics, TargetErrors, TargetMetrics, Validation
from app.tables.parsing.cells import counted

Grade = Literal["good", "fair", "poor", "unknown"]

GUESSES = {"last_value": "repeating the last value", "last_season": "repeating the last season"}
CONSTANTS = {"squared": "the mean", "poisson": "the mean", "absolute": "the median"}
# From worst to best. A rank is a position here.
RANKS: list[tuple[Grade, str]] = [
    ("poor", "No better than"),
    ("poor", "Not clearly better than"),
    ("fair", "A little better than"),
    ("good", "Clearly better than"),
    ("good", "Far better than"),
]
UNCERTAIN, A_LITTLE = 1, 2
MAX_TARGETS_SHOWN = 8
DAYS = {"year": 365.25, "month": 30.44, "day": 1, "hour": 1 / 24, "minute": 1 / 1440}
UNCHECKED = "Not checked on new rows"
HOW_TO_CHECK = "To check it, predict new rows that hold their true values."


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    headline: str
    explanation: str
    error: str = ""  # in a few words, for a list of models
    mean_error: str = ""  # the same by the mean, where `error` may be the median


def verdict(record: FitRecord) -> Verdict:
    """Of the model as a whole, against the best guess that ignores every column."""
    judged = _against_guessing(record)
    judged = replace(judged, explanation=judged.explanation + _how_far_ahead(record))
    leak = next((each for each in record.warnings if each.code == "possible_leak"), None)
    if leak is None:
        return judged
    headline = "Too good to trust: a possible leak"
    explanation = f"{leak.message} {judged.explanation}"
    return replace(judged, grade="poor", headline=headline, explanation=explanation)


def target_verdicts(record: FitRecord) -> dict[str, Verdict]:
    """Of each of several targets, where the record tells them apart."""
    validation = record.validation
    if validation is None or not (by_target := validation.metrics.by_target):
        return {}
    found = {}
    for name, metrics in by_target.items():
        if errors := (validation.by_target or {}).get(name):
            rank = _rank(errors.risk, errors.baseline_risk, errors.std_error)
        else:  # R² is all there is, and a mean of n squares is uncertain by √(2/n) of itself.
            left = 1 - (metrics.r2 or 0)
            rank = _rank(left, 1, left * sqrt(2 / validation.n_samples))
        found[name] = _of_a_number(record, validation, rank, metrics, errors)
    return found


def error_rates(metrics: Metrics) -> tuple[float, float]:
    """A classifier's, and that of always guessing the commonest class."""
    assert metrics.error_rate is not None and metrics.confusion_matrix
    by_class = [sum(row) for row in metrics.confusion_matrix]
    return metrics.error_rate, 1 - max(by_class) / sum(by_class)


def _rank(risk: float, baseline: float, std_error: float | None) -> int:
    if risk >= baseline or isclose(risk, baseline):
        return 0
    if risk + 2 * (std_error or 0) >= baseline:
        return UNCERTAIN
    return A_LITTLE + (risk <= 0.7 * baseline) + (risk <= 0.25 * baseline)


def _ranked(rank: int, rival: str, explanation: str, error: str) -> Verdict:
    grade, comparison = RANKS[rank]
    doubt = " The estimate is so uncertain that this gain may be luck." * (rank == UNCERTAIN)
    return Verdict(grade, f"{comparison} {rival}", explanation + doubt, error)


def _against_guessing(record: FitRecord) -> Verdict:
    validation = record.validation
    if validation is None or validation.baseline_risk is None:
        return _unchecked(record)
    if record.classes:
        return _of_classes(validation)
    if len(record.targets) > 1:
        return _of_targets(record, validation)
    rank = _rank(validation.risk, validation.baseline_risk, validation.std_error)
    errors = (validation.by_target or {}).get(record.targets[0])
    judged = _of_a_number(record, validation, rank, validation.metrics, errors)
    return replace(judged, mean_error=_off_by(validation.metrics))


def _how_far_ahead(record: FitRecord) -> str:
    if not (horizon := record.validation and record.validation.horizon):
        return ""
    name = record.params["order_by"]
    lead = f"{number(horizon)} in {name!r}"
    if Column(name, "date") in record.columns:
        unit = next((unit for unit in DAYS if horizon > 2.5 * DAYS[unit]), "minute")
        lead = counted(max(round(horizon / DAYS[unit]), 1), unit)
    return f" That is for up to {lead} ahead. Further on, expect larger errors."


def _unchecked(record: FitRecord) -> Verdict:
    metrics, said = record.metrics, "It was fitted without validation."
    if metrics and record.classes and metrics.error_rate is not None:
        said = f"On its own training rows, which flatter it, {_wrong_classes(metrics)}"
    elif metrics and not record.classes and len(record.targets) == 1:
        said = f"On its own training rows, which flatter it, it is {_off_by(metrics)}."
    return Verdict("unknown", UNCHECKED, f"{said} {HOW_TO_CHECK}")


def _of_a_number(
    record: FitRecord,
    validation: Validation,
    rank: int,
    metrics: TargetMetrics,
    errors: TargetErrors | None,
) -> Verdict:
    rival, loss = GUESSES.get(validation.baseline, "guessing"), loss_of(record)
    if errors is None:
        error = _off_by(metrics)
        return _ranked(rank, rival, f"On rows it has not seen, it is {error}.", error)
    guess = GUESSES.get(validation.baseline, f"guessing {CONSTANTS.get(loss, 'one value')}")
    error = f"typically off by {number(errors.median_error)}"
    explanation = (
        f"On rows it has not seen, it is {error} (the median error). "
        f"Always {guess} is typically off by {number(errors.baseline_median_error)}."
    )
    if (rest := errors.trimmed) is None:
        return _ranked(rank, rival, explanation, error)
    explanation += (
        f" Its worst {rest.n_left_out:,} of {counted(rest.n_samples, 'row')} held "
        f"{min(rest.share, 0.99):.0%} of the {MEASURES[loss]}, and took the root mean square "
        f"error to {number(metrics.rmse)}. Check the most extreme rows for mistakes."
    )
    rank_of_rest = _rank(rest.risk, rest.baseline_risk, rest.std_error)
    if rank_of_rest <= max(rank, UNCERTAIN):
        return _ranked(rank, rival, explanation, error)
    grade, comparison = RANKS[rank_of_rest]
    return Verdict(grade, f"{comparison} {rival}, but for a few rows", explanation, error)


def _of_targets(record: FitRecord, validation: Validation) -> Verdict:
    """Errors in different units do not add up, so each target is judged on its own."""
    each, rival = target_verdicts(record), GUESSES.get(validation.baseline, "guessing")
    if not each:
        explanation = "This version holds one error for all its targets together. Fit it again."
        return Verdict("unknown", "Not checked target by target", explanation)
    n_better = sum(judged.grade != "poor" for judged in each.values())
    weakest_first = sorted(each, key=lambda name: each[name].grade != "poor")
    shown = set(weakest_first[:MAX_TARGETS_SHOWN])
    explanation = " ".join(
        f"{name}: {judged.headline.lower()}, {judged.error}."
        for name, judged in each.items()
        if name in shown
    )
    if n_more := len(each) - len(shown):
        explanation += f" The record has the {counted(n_more, 'other target')}."
    error = f"{n_better:,} of {len(each):,} targets beat {rival}"
    if not n_better:
        return Verdict(
            "poor", f"Not clearly better than {rival} for any target", explanation, error
        )
    grade: Grade = "good" if all(judged.grade == "good" for judged in each.values()) else "fair"
    which = "every target" if n_better == len(each) else f"{n_better:,} of {len(each):,} targets"
    return Verdict(grade, f"Better than {rival} for {which}", explanation, error)


def _of_classes(validation: Validation) -> Verdict:
    metrics = validation.metrics
    rate, commonest_rate = error_rates(metrics)
    explanation = f"On rows it has not seen, {_wrong_classes(metrics)}"
    if metrics.log_loss is not None and validation.baseline_log_loss is not None:
        rank = _rank(metrics.log_loss, validation.baseline_log_loss, validation.log_loss_std_error)
        explanation += (
            f" Its probabilities have a log loss of {number(metrics.log_loss)}, against "
            f"{number(validation.baseline_log_loss)} for the class frequencies."
        )
    else:  # Without probabilities, its labels are all that it has.
        rank = _rank(rate, commonest_rate, sqrt(max(rate * (1 - rate), 0) / validation.n_samples))
    return _ranked(rank, "guessing", explanation, f"wrong {rate:.1%} of the time")


def _wrong_classes(metrics: Metrics) -> str:
    rate, commonest_rate = error_rates(metrics)
    return (
        f"it picks the wrong class {rate:.1%} of the time. "
        f"Always guessing the commonest class is wrong {commonest_rate:.1%} of the time."
    )


def _off_by(metrics: TargetMetrics) -> str:
    if metrics.mae is None:
        return f"off by {number(metrics.rmse)} (root mean square error)"
    return f"off by {number(metrics.mae)} on average"
