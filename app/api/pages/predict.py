"""The page that predicts with a model: gathers what its forms need to know."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any

from starlette.responses import Response

from app.api.pages.example import example_row
from app.api.pages.render import page
from app.model.describe import description
from app.model.model import Model
from app.model.outputs import OutputOptions, applicable
from app.model.verdict import verdict
from app.registry.store import StoredModel
from app.tables.parsing.cells import TRUTH, counted, key_of, level_key, level_text
from app.training.data.example import MAX_COLUMNS

MAX_CHOICES = 500  # of a list. A level among more is typed
MAX_COLUMNS_NAMED = 12


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    input: str  # "select", "textarea", or the type of an <input>
    value: str
    choices: dict[str, str] = field(default_factory=dict)


def predict_page(stored: StoredModel, threshold: float) -> Response:
    model, classes = stored.model, stored.model.targets.classes
    names, has_intervals = list(model.encoder.kinds), bool(model.intervals) and not classes
    needed = f"the model's {counted(len(names), 'column')}"
    if 0 < len(names) <= MAX_COLUMNS_NAMED:
        needed += f": {', '.join(names)}"
    is_binary = classes and len(classes) == 2 and model.has_probabilities
    return page(
        "predict.html",
        version=stored.version,
        description=description(model.record),
        verdict=verdict(model.record),
        needed=needed,
        positive=level_text(classes[1]) if classes and is_binary else None,
        threshold=threshold,
        fields=_fields(model) if len(names) <= MAX_COLUMNS else [],
        is_real=model.diagnostics.example is not None,
        facts={
            "ref": stored.ref,
            "targets": model.targets.names,
            "isClassifier": bool(classes),
            "hasIntervals": has_intervals,
            "canExplain": model.can_explain,
            "replyColumns": _reply_columns(model, has_intervals),
        },
    )


def _reply_columns(model: Model, has_intervals: bool) -> list[str]:
    """Those of the download, which a column of the upload cannot share a name with."""
    options = OutputOptions(interval=0.9 if has_intervals else None, unusual=True)
    return [
        "_".join(
            str(part).lower() if isinstance(part, bool) else str(part)
            for part in (output.column, *labels)
        )
        for output in applicable(model, options)
        for labels in product(*output.axes(model, options))
    ]


def _fields(model: Model) -> list[Field]:
    row = example_row(model)
    return [_field(column, row[column["name"]]) for column in model.encoder.describe()]


def _field(column: dict[str, Any], cell: Any) -> Field:
    name, kind, value = column["name"], column["type"], "" if cell is None else str(cell)
    if kind == "boolean":
        value = {1.0: "true", 0.0: "false", None: ""}[TRUTH.get(key_of(cell))]
        return Field(name, kind, "select", value, {"true": "yes", "false": "no", "": "(empty)"})
    if kind == "category" and len(column["levels"]) <= MAX_CHOICES:
        levels = [level for level in column["levels"] if level]
        value = next((level for level in levels if level_key(level) == level_key(cell)), "")
        return Field(name, kind, "select", value, {**{v: v for v in levels}, "": "(empty)"})
    if kind == "date":
        has_clock = "T" in value or any(day % 1 for day in column.get("quantiles", ()))
        if column["time_of_day"]:
            return Field(name, kind, "time", value)
        if has_clock:
            return Field(name, kind, "datetime-local", value + "T00:00" * (len(value) == 10))
        return Field(name, kind, "date", value)
    return Field(name, kind, {"number": "number", "text": "textarea"}.get(kind, "text"), value)
