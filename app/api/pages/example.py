"""A curl line that predicts one typical row with a given model."""

import json
import shlex
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

from app.registry.store import StoredModel

# Linux refuses a program any one argument over 128 KiB; the shell's own printf has no such limit.
LONGEST_ARGUMENT = 100_000


def curl_line(stored: StoredModel, origin: str, needs_key: bool) -> str:
    record = stored.model.record
    request: dict[str, Any] = {
        "model": str(stored.version),
        "X": [_typical_row(stored.model.encoder.describe())],
    }
    if record.validation and not record.classes:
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


def _typical_row(columns: list[dict[str, Any]]) -> dict[str, Any] | list[float]:
    is_bare_matrix = all(column["type"] == "number" and "mean" not in column for column in columns)
    if is_bare_matrix:
        return [_typical_number(column) for column in columns]
    return {column["name"]: _typical_cell(column) for column in columns}


def _typical_cell(column: dict[str, Any]) -> Any:
    match column["type"]:
        case "number":
            return _typical_number(column)
        case "boolean":
            return column["mean"] >= 0.5
        case "category":
            return column["levels"][column["frequencies"].index(max(column["frequencies"]))]
        case "date":
            with suppress(OverflowError):  # Parquet holds years that Python does not.
                return (date(1970, 1, 1) + timedelta(days=column["mean"])).isoformat()
            return None
    return "Your text here"


def _typical_number(column: dict[str, Any]) -> float:
    """The median, which is a value that the column can hold, where the model knows it."""
    quantiles = column.get("quantiles")
    value = float(column.get("mean", 0) if quantiles is None else quantiles[len(quantiles) // 2])
    return round(value) if 100 <= abs(value) < 1e15 else float(f"{value:.4g}")
