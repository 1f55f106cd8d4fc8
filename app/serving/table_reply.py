"""Predictions as a CSV or Arrow table, written a partition at a time."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import product
from typing import IO, Any

from app.errors import Notice
from app.model.evaluate import evaluate
from app.model.model import Model, Prediction
from app.model.outputs import OutputOptions
from app.registry.store import StoredModel
from app.serving.request import Headers
from app.tables.io.partitions import Partition
from app.tables.io.writers import write_arrow, write_csv
from app.tables.table import Dataset

CSV = "text/csv"
ARROW_STREAM = "application/vnd.apache.arrow.stream"
ARROW_FILE = "application/vnd.apache.arrow.file"
# Proxies refuse replies whose headers pass 4 KB.
MAX_WARNINGS_HEADER = 3000


def write_table(
    body: IO[bytes],
    media_type: str,
    stored: StoredModel,
    rows: Dataset | list[Partition],
    options: OutputOptions,
    keep: Sequence[str],
) -> Headers:
    """Write the table into `body`. What a table has no place for goes into the headers."""
    n_parts = 1 if isinstance(rows, Dataset) else len(rows)
    warnings: dict[Any, Notice] = {}
    for index, data in enumerate(_datasets(rows)):
        prediction = stored.model.predict(data.X, options)
        if evaluation := evaluate(stored.model, data, prediction.scores):
            prediction.warnings += evaluation.warnings
        columns = _columns(stored.model, options, prediction)
        first, last, is_file = index == 0, index == n_parts - 1, media_type == ARROW_FILE
        if media_type == CSV:
            body.write(write_csv(columns, data.X, keep, first=first))
        else:
            body.write(write_arrow(columns, data.X, keep, first=first, last=last, file=is_file))
        for warning in prediction.warnings:
            if n_parts == 1:
                warnings[warning] = warning
            else:
                message = f"First in part {index + 1} of {n_parts} of the file: {warning.message}"
                warnings.setdefault(warning.code, replace(warning, message=message))

    headers = {
        "content-type": f"{CSV}; charset=utf-8" if media_type == CSV else media_type,
        "ridged-model": str(stored.version),
        "ridged-warnings": _header(list(warnings.values())),
    }
    if n_parts == 1 and evaluation and evaluation.risk is not None:
        headers["ridged-empirical-risk"] = str(evaluation.risk)
    return [(name.encode(), value.encode()) for name, value in headers.items()]


def _datasets(rows: Dataset | list[Partition]) -> Iterator[Dataset]:
    return iter([rows]) if isinstance(rows, Dataset) else (Dataset(part.read()) for part in rows)


def _columns(model: Model, options: OutputOptions, prediction: Prediction) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for output, values in prediction.outputs:
        if axes := output.axes(model, options):
            names = ("_".join(map(str, [output.column, *labels])) for labels in product(*axes))
            columns |= zip(names, values.reshape(len(values), -1).T, strict=True)
        else:
            columns[output.column] = values
    return columns


def _header(warnings: list[Notice]) -> str:
    """The warnings as JSON in printable ASCII, as many as fit."""
    shown = [asdict(warning) for warning in warnings]
    n_shown = len(shown)
    while len(text := json.dumps(shown).replace("\x7f", r"\u007f")) > MAX_WARNINGS_HEADER:
        n_shown -= 1
        message = f"{len(warnings) - n_shown} more warnings; a JSON reply lists them all."
        shown[n_shown:] = [asdict(Notice("more_warnings", message))]
    return text
