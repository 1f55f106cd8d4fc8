"""Tables from JSON values: a list of objects, and NDJSON, which is one object a line."""

from collections.abc import Callable
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from pydantic_core import from_json

from app.errors import Invalid, TooLarge, Unparsable
from app.tables.column import Origin
from app.tables.limits import MAX_NESTING, MAX_OMITTED_CELLS, check_width
from app.tables.options import ReadOptions
from app.tables.parsing.cells import quote
from app.tables.stores import ListStore, RecordStore, Store
from app.tables.table import Table

_FEW_OMITTED = 50_000


def parse_json(text: bytes, subject: str) -> Any:
    """Integers stay exact, whatever their size."""
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError as error:
        remedy = "Correct it; JSON has no NaN or Infinity, and an empty cell is null."
        if "recursion" in str(error):
            remedy = f"Lists and objects may nest {MAX_NESTING} deep at most."
        raise Unparsable(f"{subject} is not valid JSON: {error}. {remedy}") from None


def from_object(columns: dict[str, Any], origin: Origin, subject: str) -> Table:
    """An object of columns, or any object that pandas' `to_json` writes. Its index is left out."""
    if keyed := _pandas_rows(columns):
        return from_records(keyed, origin)
    if is_keyed_table(columns):
        index = next(iter(columns.values()))
        if all(map(str.isdecimal, columns)) and not all(map(str.isdecimal, index)):
            return from_records(list(columns.values()), origin)
        columns = {name: list(map(cells.get, index)) for name, cells in columns.items()}
    for name, cells in columns.items():
        if not isinstance(cells, list | np.ndarray):
            raise Invalid(
                f"{subject} is an object of columns, but {quote(name)} is not a list. "
                'To send one row, put it in a list: "X": [{...}].'
            )
    return Table.from_columns(columns, origin)


def is_keyed_table(value: dict[str, Any]) -> bool:
    """Whether it holds objects that all have the same keys: {"area": {"0": 80, "1": 95}, ...}."""
    first = next(iter(value.values()), None)
    if type(first) is not dict or not first:
        return False
    return all(type(cells) is dict and cells.keys() == first.keys() for cells in value.values())


def _pandas_rows(value: dict[str, Any]) -> list[Any] | None:
    """Those of the orients `table` and `split`."""
    rows, names = value.get("data"), value.get("columns")
    if type(rows) is not list or not value.keys() <= {"schema", "columns", "index", "data"}:
        return None
    if type(value.get("schema")) is dict:
        return rows
    if type(names) is not list or any(type(r) is not list or len(r) != len(names) for r in rows):
        return None
    if len(set(names := list(map(str, names)))) < len(names):
        raise Invalid("`columns` repeats a name. Give each column a name of its own.")
    return [dict(zip(names, row, strict=True)) for row in rows]


def read_json_file(text: bytes, options: ReadOptions) -> Table:
    try:
        value = parse_json(text, "The file")
    except Unparsable as error:
        if "trailing characters" not in str(error):
            raise
        return read_ndjson(text, options)  # which pandas and Spark also call .json
    if isinstance(value, dict):
        return from_object(value, Origin(options), "The file")
    return from_records(value if isinstance(value, list) else [value], Origin(options))


def from_records(records: list[Any], origin: Origin) -> Table:
    """A key that some rows omit is an empty cell in them."""
    if len(records) == 1 and type(records[0]) is dict and records[0]:
        check_width(len(records[0]))
        cells = ListStore({name: [cell] for name, cell in records[0].items()})
        return Table(cells, list(records[0]), range(1), origin)
    if set(map(type, records)) - {dict}:
        row = next(i for i, record in enumerate(records, start=1) if type(record) is not dict)
        raise Invalid(
            f"The value at {origin.place(row)} is not an object. "
            "Send every row as an object of column names and cells."
        )
    if columns := _same_keys(records):
        return Table.from_columns(columns, origin)
    names = list(dict.fromkeys(chain.from_iterable(records)))
    check_width(len(names))
    n_omitted = len(names) * len(records) - sum(map(len, records))
    check_omitted(len(names), n_omitted)
    store: Store = RecordStore(records)
    if n_omitted < _FEW_OMITTED:
        store = ListStore({name: store.cells(name) for name in names})
    return Table(store, names, range(len(records)), origin)


def check_omitted(n_names: int, n_omitted: int) -> None:
    if n_omitted > MAX_OMITTED_CELLS:
        raise TooLarge(
            f"The rows have {n_names:,} different keys and omit {n_omitted:,} cells; the limit "
            f"is {MAX_OMITTED_CELLS:,}. Give the rows the same keys."
        )


def _same_keys(records: list[dict[str, Any]]) -> dict[str, list[Any]] | None:
    """The usual case, in one pass over the rows."""
    if len(set(map(len, records))) != 1 or len(records[0]) < 2:
        return None
    names = list(records[0])
    try:
        cells = list(chain.from_iterable(map(itemgetter(*names), records)))
    except KeyError:
        return None
    return {name: cells[position :: len(names)] for position, name in enumerate(names)}


def read_ndjson(text: bytes, options: ReadOptions, lines_before: Callable[[], int] = int) -> Table:
    lines = text.splitlines()
    numbers = [number for number, line in enumerate(lines, start=1) if line.strip()]

    def place(row: int) -> str:
        return f"line {lines_before() + numbers[row - 1]}"

    try:
        records = [from_json(lines[number - 1], allow_inf_nan=False) for number in numbers]
    except ValueError:
        offset = lines_before()
        records = [parse_json(lines[n - 1], f"Line {offset + n}") for n in numbers]
    return from_records(records, Origin(options, place))
