"""Tables from JSON values: a list of objects, and NDJSON, which is one object a line."""

from collections.abc import Callable
from itertools import chain
from operator import itemgetter
from typing import Any

from pydantic_core import from_json

from app.errors import Invalid, TooLarge, Unparsable
from app.tables.column import Origin
from app.tables.limits import MAX_NESTING, MAX_OMITTED_CELLS, check_width
from app.tables.options import ReadOptions
from app.tables.table import Table


def parse_json(text: bytes, subject: str) -> Any:
    """Integers stay exact, whatever their size."""
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError as error:
        remedy = "Correct it; JSON has no NaN or Infinity, and an empty cell is null."
        if "recursion" in str(error):
            remedy = f"Lists and objects may nest {MAX_NESTING} deep at most."
        raise Unparsable(f"{subject} is not valid JSON: {error}. {remedy}") from None


def from_records(records: list[Any], origin: Origin) -> Table:
    """A key that some rows omit is an empty cell in them."""
    if len(records) == 1 and type(records[0]) is dict and records[0]:
        return Table.from_columns({name: [cell] for name, cell in records[0].items()}, origin)
    if set(map(type, records)) - {dict}:
        row = next(i for i, record in enumerate(records, start=1) if type(record) is not dict)
        raise Invalid(
            f"The value at {origin.place(row)} is not an object. "
            "Send every row as an object of column names and cells."
        )
    table = Table.from_columns(_same_keys(records) or _any_keys(records), origin)
    table.rows = range(len(records))  # rows without any key still count
    return table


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


def _any_keys(records: list[dict[str, Any]]) -> dict[str, list[Any]]:
    names = dict.fromkeys(chain.from_iterable(records))
    check_width(len(names))
    n_omitted = len(names) * len(records) - sum(map(len, records))
    if n_omitted > MAX_OMITTED_CELLS:
        raise TooLarge(
            f"The rows have {len(names):,} different keys and omit {n_omitted:,} cells; the limit "
            f"is {MAX_OMITTED_CELLS:,}. Give the rows the same keys."
        )
    return {name: [record.get(name) for record in records] for name in names}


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
