"""The first rows of a file as a fit would read them, as a worker takes them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from pydantic import BaseModel, Field

from app.errors import Invalid, Notice, TooLarge
from app.requests.payload import Payload
from app.requests.validation import validated
from app.serving.columns import LOOK_BYTES, ColumnsOptions
from app.tables.encoding.as_read import MEASURED, cell_of
from app.tables.encoding.columns import ChosenType, Kind
from app.tables.encoding.encoder import Encoder, infer_schema, survey
from app.tables.parsing.cells import level_text
from app.tables.table import Table
from app.workers.monitor import BudgetedMonitor

ROWS_SHOWN = 6
LONGEST_CELL = 200


class PreviewOptions(ColumnsOptions):
    types: dict[str, ChosenType] | None = Field(
        None, description="As at `/fit`. A name that the table lacks is passed over."
    )


class PreviewColumn(BaseModel):
    name: str
    type: Kind | None = Field(description="Null if the column cannot be read.")
    cells: list[int | float | str | None] = Field(
        description="The first few: numbers as numbers, dates in ISO form, null where empty."
    )
    problem: str | None = Field(default=None, description="Why a fit would refuse the column.")


class Preview(BaseModel):
    n_rows: int | None = Field(description="Null for a file so large that only its start was read.")
    columns: list[PreviewColumn]
    warnings: list[Notice]


def preview(monitor: BudgetedMonitor, payload: Payload) -> Preview:
    data, fields = payload.open(monitor)
    options = validated(PreviewOptions, fields)
    parts = payload.parts(data, options, monitor, at_once=LOOK_BYTES)
    table = parts[0].read().X
    types = {name: kind for name, kind in (options.types or {}).items() if table.find(name)}
    readings = list(_readings(table, table.names, types))
    return Preview(
        n_rows=table.n_rows if len(parts) == 1 else None,
        columns=[column for columns, _ in readings for column in columns],
        warnings=table.notices + [notice for _, notices in readings for notice in notices],
    )


def _readings(
    table: Table, names: list[str], types: Mapping[str, ChosenType]
) -> Iterator[tuple[list[PreviewColumn], list[Notice]]]:
    """Of the columns together, or else of each half, so that one bad column hides no other."""
    try:
        yield _read(table, names, types)
    except (Invalid, TooLarge) as refusal:
        if half := len(names) // 2:
            yield from _readings(table, names[:half], types)
            yield from _readings(table, names[half:], types)
        else:
            cells = _written(table, names[0])
            yield [PreviewColumn(name=names[0], type=None, cells=cells, problem=str(refusal))], []


def _read(
    table: Table, names: list[str], types: Mapping[str, ChosenType]
) -> tuple[list[PreviewColumn], list[Notice]]:
    schema = infer_schema(table, names, types)
    # Counting a text's fragments is slow, and would show nothing.
    kinds = {name: kind for name, kind in schema.kinds.items() if kind != "text"}
    encoder = Encoder.from_survey(survey(replace(schema, kinds=kinds), table, None))
    encoded = encoder.encode(table.take(slice(ROWS_SHOWN)), check=False)
    read = {}
    for position, entry in enumerate(encoder.describe()):
        if entry["type"] not in MEASURED:  # It is shown as it was written.
            continue
        values, empty = encoded.dense[:, entry["features"][0]], encoded.unknown.get(position)
        read[entry["name"]] = [
            None if empty is not None and empty[row] else cell_of(entry, value)
            for row, value in enumerate(values.tolist())
        ]
    columns = [
        PreviewColumn(
            name=name,
            type=schema.kinds.get(name, "identifier"),
            cells=read.get(name) or _written(table, name),
        )
        for name in names
    ]
    return columns, encoder.notices


def _written(table: Table, name: str) -> list[int | float | str | None]:
    try:
        distinct, codes = table.column(name).distinct
    except Invalid:  # It holds lists or bytes.
        return [None] * min(table.n_rows, ROWS_SHOWN)
    return [level_text(distinct[code])[:LONGEST_CELL] or None for code in codes[:ROWS_SHOWN]]
