"""Predictions as a CSV or Arrow table, written a block of rows at a time."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from itertools import product
from typing import IO, Any

import numpy as np

from app.errors import Notice
from app.learning.metrics import Sums
from app.model.evaluate import labelled, risk_of
from app.model.model import Model, Prediction
from app.model.outputs import OutputOptions
from app.registry.store import StoredModel
from app.serving.request import Answer
from app.serving.tensors import datatype_of
from app.tables.io.notices import merge_notices
from app.tables.io.writers import END_OF_STREAM, write_arrow, write_csv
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
    blocks: Iterable[Dataset],
    options: OutputOptions,
    keep: Sequence[str],
    is_whole: bool,
) -> Answer:
    """Write the table into `body`. What a table has no place for goes into the headers."""
    model, summary = stored.model, _Summary()
    for data in blocks:
        model.work(summary.n_rows + data.X.n_rows, options)  # Refuses a request past the limit.
        prediction = model.predict(data.X, options)
        columns, first = _columns(model, options, prediction), not summary.warnings
        if media_type == CSV:
            write_csv(body, columns, data.X, keep, first=first)
        else:
            is_file = media_type == ARROW_FILE
            write_arrow(body, columns, data.X, keep, first=first, last=is_whole, file=is_file)
        summary.add(model, data, prediction)
        del data, prediction, columns  # Only one block's memory is booked.
    if media_type == ARROW_STREAM and not is_whole:
        body.write(END_OF_STREAM)

    headers = {
        "content-type": f"{CSV}; charset=utf-8" if media_type == CSV else media_type,
        "ridged-model": stored.ref,
        "ridged-warnings": _header(summary.notices()),
    }
    if summary.sums is not None:
        headers["ridged-empirical-risk"] = str(risk_of(summary.sums))
    encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
    return Answer(encoded, stored.ref, summary.n_rows, summary.n_unusual)


class _Summary:
    """What the blocks of one reply add up to."""

    def __init__(self) -> None:
        self.n_rows = self.n_unusual = 0
        self.sums: Sums | None = None
        self.warnings: list[list[Notice]] = []  # Of each block.
        self._of_reading: list[Notice] = []

    def add(self, model: Model, data: Dataset, prediction: Prediction) -> None:
        self.n_rows += data.X.n_rows
        self.n_unusual += prediction.n_unusual
        self._of_reading += data.X.notices
        warnings = [each for each in prediction.warnings if each not in data.X.notices]
        if rows := labelled(model, data, prediction.scores):
            warnings += rows.warnings
            if len(rows.w):
                sums = rows.risk_sums(model)
                self.sums = sums if self.sums is None else self.sums + sums
        self.warnings.append(warnings)

    def notices(self) -> list[Notice]:
        of_reading = merge_notices(self._of_reading)
        if len(self.warnings) == 1:
            return of_reading + self.warnings[0]
        firsts: dict[str, Notice] = {}
        for number, warnings in enumerate(self.warnings, 1):
            for each in warnings:
                message = f"First in part {number} of {len(self.warnings)} of the rows: "
                firsts.setdefault(each.code, replace(each, message=message + each.message))
        return [*of_reading, *firsts.values()]


def _columns(model: Model, options: OutputOptions, prediction: Prediction) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for output, values in prediction.outputs:
        if axes := output.axes(model, options):
            names = ("_".join(map(_spelled, [output.column, *labels])) for labels in product(*axes))
            columns |= zip(names, values.reshape(len(values), -1).T, strict=True)
        elif isinstance(values, list) and datatype_of(model.targets.classes or []) == "FP64":
            columns[output.column] = np.array(values, float)  # Also in a block of whole numbers.
        else:
            columns[output.column] = values
    return columns


def _spelled(label: object) -> str:
    """As a reply writes it in a cell."""
    return str(label).lower() if isinstance(label, bool) else str(label)


def _header(warnings: list[Notice]) -> str:
    """The warnings as JSON in printable ASCII, as many as fit."""
    shown = [asdict(warning) for warning in warnings]
    n_shown = len(shown)
    while len(text := json.dumps(shown).replace("\x7f", r"\u007f")) > MAX_WARNINGS_HEADER:
        n_shown -= 1
        message = f"{len(warnings) - n_shown} more warnings; a JSON reply lists them all."
        shown[n_shown:] = [asdict(Notice("more_warnings", message))]
    return text
