"""A model record in plain words, for the command line and the report page alike."""

from dataclasses import dataclass
from math import expm1

from app.learning.losses import LOSSES
from app.model.record import FitRecord
from app.tables.parsing.cells import counted

VALIDATION_METHODS = {
    "loo": "by leave-one-out",
    "kfold": "in folds",
    "holdout": "on held-out rows",
    "group_kfold": "on whole groups",
    "forward": "on later rows",
    "prequential": "on new rows, before they were learned",
}
MEASURES = {name: loss.measure for name, loss in LOSSES.items()}
SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"))
MAX_CLASSES_SHOWN = 10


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


def description(record: FitRecord) -> str:
    """Such as "Kernel ridge (rbf) predicting price from 7 columns, fitted on 600 rows"."""
    params, targets = record.params, record.targets
    method = params["method"].replace("_", " ").capitalize()
    if variant := params.get("kernel") or params.get("basis") or params.get("input_map"):
        method += f" ({variant})"
    subject = ", ".join(targets) if len(targets) <= 3 else counted(len(targets), "target")
    return (
        f"{method} predicting {subject} from {counted(len(record.columns), 'column')}, "
        f"fitted on {counted(record.n_samples, 'row')}"
    )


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
    words = f"Risk is the mean {MEASURES[loss_of(record)]}"
    if record.classes and loss_of(record) == "squared":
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


def loss_of(record: FitRecord) -> str:
    return str(record.params.get("loss", "squared"))


def _slopes(record: FitRecord) -> dict[str, str]:
    """What one more unit of each number column does, where a single coefficient says so."""
    transform = record.params.get("target_transform", "none")
    if record.classes or record.params.get("basis") or transform not in ("none", "log"):
        return {}
    numeric = {column.name for column in record.columns if column.type == "number"}
    relative = transform == "log" or loss_of(record) == "poisson"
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
