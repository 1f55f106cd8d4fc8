"""A row to start a prediction from, and a curl line that predicts it."""

import json
import shlex
from typing import Any

from app.model.model import Model
from app.registry.store import StoredModel
from app.tables.encoding.as_read import MEASURED, cell_of

# Linux refuses a program any one argument over 128 KiB; the shell's own printf has no such limit.
LONGEST_ARGUMENT = 100_000


def example_row(model: Model) -> dict[str, Any]:
    """A training row where the model keeps one, or else a typical cell of each column."""
    return model.diagnostics.example or {
        column["name"]: _typical_cell(column) for column in model.encoder.describe()
    }


def curl_line(stored: StoredModel, origin: str, needs_key: bool) -> str:
    model, row = stored.model, example_row(stored.model)
    request: dict[str, Any] = {
        "model": stored.ref,
        "X": [row if model.encoder.matrix_width is None else list(row.values())],
    }
    if model.intervals and not model.targets.classes:
        request["interval"] = 0.9
    body = json.dumps(request, ensure_ascii=False)
    if not body.isprintable():
        body = json.dumps(request)
    curl = f"curl {shlex.quote(f'{origin}/predict')}"
    if needs_key:
        curl += ' -H "Authorization: Bearer $RIDGED_API_KEY"'
    if len(body.encode()) > LONGEST_ARGUMENT:
        return f"printf %s {shlex.quote(body)} | {curl} --json @-"
    return f"{curl} --json {shlex.quote(body)}"


def _typical_cell(column: dict[str, Any]) -> Any:
    if column["type"] == "category":
        return column["levels"][column["frequencies"].index(max(column["frequencies"]))]
    if column["type"] == "boolean":
        return column["mean"] >= 0.5
    if column["type"] not in MEASURED:
        return "Your text here"
    if quantiles := column.get("quantiles"):
        return cell_of(column, quantiles[len(quantiles) // 2])
    # Release 0.1 kept only a mean. A whole number suits a count, a measure and a date alike.
    mean = column.get("mean", 0.0)
    return cell_of(column, float(round(mean) if abs(mean) >= 1 else f"{mean:.4g}"))
