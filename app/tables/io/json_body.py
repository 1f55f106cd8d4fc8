"""A JSON request: its data as tables, and its other keys as they came."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from pydantic import ValidationError

from app.errors import Invalid
from app.tables.column import Origin
from app.tables.io.charset import as_utf8
from app.tables.io.plain_json import Columns, parse_plain
from app.tables.io.records import from_object, from_records, is_keyed_table, parse_json
from app.tables.io.simdjson_arrays import LEAST_BYTES, parse_with_arrays
from app.tables.options import CELL_OPTIONS, FILE_OPTIONS, ReadOptions
from app.tables.parsing.cells import Floats, counted
from app.tables.parsing.numbers import EXACT_INTEGERS
from app.tables.stores import ListStore, MatrixStore
from app.tables.table import Dataset, Table, positional_names

_PLAIN = Origin()
_NUMBERS, _IN_LISTS = {int, float}, {int, float, str}
_JSON_NAMES = {type(None): "null", bool: "a boolean", list: "a list", dict: "an object"}


def read_json(
    body: bytes,
    in_query: Mapping[str, Any] | None = None,
    charset: str | None = None,
    needs_no_option: bool = False,
) -> tuple[Dataset | None, dict[str, Any]]:
    """The data, or None without `X`; and all the options. A list of weights counts as data.

    The body may be the rows alone, if the query says what to do with them or nothing needs saying.
    """
    body = as_utf8(body, charset)
    fields: Any = len(body) >= LEAST_BYTES and parse_with_arrays(body)
    fields = fields or parse_plain(body) or parse_json(body, "The body")
    if (in_query or needs_no_option) and _is_table(fields, in_query or {}, needs_no_option):
        fields = {"X": fields}
    if not isinstance(fields, dict):
        raise Invalid('The body must be a JSON object, with the rows under "X".')
    rows, y = fields.pop("X", None), fields.pop("y", None)
    weights = fields.pop("sample_weight") if type(fields.get("sample_weight")) is list else None
    if in_query:
        for name in in_query.keys() & fields.keys():
            raise Invalid(f"`{name[:64]}` is both in the query string and in the body. Keep one.")
        fields.update(in_query)
    if rows is None:
        if y is not None or weights is not None:
            raise Invalid("The body has `y` or a list of weights but no `X`. Send the rows as `X`.")
        return None, fields

    if not FILE_OPTIONS.isdisjoint(fields):
        _refuse_file_options(fields)
    origin = _PLAIN if CELL_OPTIONS.isdisjoint(fields) else _origin(fields)
    data = Dataset(_read_rows(rows, origin))
    if not data.X.rows:
        raise Invalid("`X` has no rows. Send at least one.")
    if y is not None:
        data.y = _read_targets(y, origin)
        _check_length("y", data.y.n_rows, data.X)
    if weights is not None:
        _check_length("sample_weight", len(weights), data.X)
        data.weights = _read_weights(weights)
    return data, fields


def _is_table(body: Any, in_query: Mapping[str, Any], needs_no_option: bool) -> bool:
    """Whether the body is the rows alone, as pandas writes them, with the options in the query."""
    is_told = needs_no_option or not in_query.keys().isdisjoint(("target", "model", "models"))
    if "source" in in_query or not is_told:
        return False
    if isinstance(body, dict):
        return is_keyed_table(body) and ("X" not in body or len(body) > 1)
    return isinstance(body, list) and bool(body) and type(body[0]) is dict


def _refuse_file_options(fields: dict[str, Any]) -> None:
    for name in sorted(FILE_OPTIONS & fields.keys()):
        if fields[name] is not None and fields[name] is not False:
            raise Invalid(
                f"`{name}` says how to read a file, but the rows came as JSON. Leave it out."
            )


def _origin(fields: dict[str, Any]) -> Origin:
    """Numbers, dates and marks of empty cells may come as text in JSON too."""
    with suppress(ValidationError):  # reported with the other options, by the caller
        return Origin(ReadOptions(**{name: fields.get(name) for name in CELL_OPTIONS}))
    return _PLAIN


def _read_rows(rows: Any, origin: Origin) -> Table:
    if type(rows) is list:
        if rows and type(rows[0]) is dict:
            return from_records(rows, origin)
        return _read_lists(rows, "X", _IN_LISTS, origin)
    if isinstance(rows, np.ndarray):
        return _matrix_table(rows, "X", origin)
    if type(rows) is Columns:
        return Table(ListStore(rows), list(rows), range(len(next(iter(rows.values())))), origin)
    if isinstance(rows, dict):
        return from_object(rows, origin, "`X`")
    raise Invalid("`X` must be a list of rows or an object of columns.")


def _read_targets(y: Any, origin: Origin) -> Table:
    if isinstance(y, np.ndarray):
        return _matrix_table(y, "y", origin)
    if not isinstance(y, list):
        raise Invalid(
            "`y` must be a list with a value, or a list of values, for each row. "
            "To predict a column of `X`, name it in `target`."
        )
    if not y or type(y[0]) is not list:
        return Table.from_columns({"y": y}, origin)
    if not y[0]:
        raise Invalid("Row 1 of `y` is an empty list. Give each row at least one target.")
    return _read_lists(y, "y", {int, float, str, bool, type(None)}, origin)


def _read_lists(rows: list[Any], key: str, allowed: set[type], origin: Origin) -> Table:
    """Rows that match by position. Text in them is for the encoder to accept or refuse."""
    width = len(rows[0]) if rows and type(rows[0]) is list else 0
    for number, row in enumerate(rows, start=1):
        if type(row) is not list:
            raise Invalid(
                f"Row {number} of `{key}` is not a list. Send each row as a list, "
                "even of one value: [[1], [2]]."
            )
        if len(row) != width:
            raise Invalid(
                f"Row {number} of `{key}` has {counted(len(row), 'value')} but row 1 has "
                f"{width:,}. Give every row the same number."
            )
    cells = rows[0] if len(rows) == 1 else list(chain.from_iterable(rows))
    types = set(map(type, cells))
    if types <= _NUMBERS and (int not in types or max(map(abs, cells)) < EXACT_INTEGERS):
        matrix = np.fromiter(cells, np.float64, len(cells)).reshape(len(rows), width)
        return _matrix_table(matrix, key, origin)
    if not types <= allowed:
        at = next(i for i, cell in enumerate(cells) if type(cell) not in allowed)
        raise Invalid(
            f"The value at row {at // width + 1}, column {at % width + 1} of `{key}` is "
            f"{_JSON_NAMES[type(cells[at])]}. Rows given as lists hold numbers; "
            "for booleans or empty cells, send the rows as objects."
        )
    names = positional_names(key.lower(), width)
    columns = {name: cells[position::width] for position, name in enumerate(names)}
    table = replace(Table.from_columns(columns, origin), named=False)
    if types <= _NUMBERS:
        return _matrix_table(table.number_block(names, {})[0], key, origin)
    return table


def _matrix_table(matrix: Floats, key: str, origin: Origin) -> Table:
    names = positional_names(key.lower(), matrix.shape[1])
    return Table(MatrixStore(matrix, names), names, range(len(matrix)), origin, named=False)


def _read_weights(weights: list[Any]) -> Floats:
    table = Table.from_columns({"sample_weight": weights})
    values = table.numbers("sample_weight")
    if not (values >= 0).all():
        raise table.column("sample_weight").error_at(
            ~(values >= 0), "is not a weight. Give each row a number that is 0 or more."
        )
    return values


def _check_length(key: str, length: int, X: Table) -> None:
    if length != X.n_rows:
        raise Invalid(
            f"`{key}` has {counted(length, 'value')} but `X` has {counted(X.n_rows, 'row')}. "
            "Send one for each row."
        )
