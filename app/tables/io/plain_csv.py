"""The quick twin of `csv_dialect` and `delimited`, for a small CSV file as programs write it.

Such a file has a row of names, commas, and a number in every row of some column. That leaves no
room for a title, units, a footnote or a blank row, so nothing needs judging. On any other file
this gives up, and the general reader decides.
"""

import re
from functools import lru_cache
from itertools import chain

import msgspec
import numpy as np

from app.tables.column import Origin
from app.tables.io.csv_dialect import HEAD_ROWS
from app.tables.io.rows import JUDGED_COLUMNS, is_figure
from app.tables.io.totals import could_hold_totals
from app.tables.limits import MAX_COLUMNS
from app.tables.options import ReadOptions
from app.tables.parsing.cells import Floats
from app.tables.parsing.lists import LONG_LIST, Numbers, packed
from app.tables.parsing.missing import Marks
from app.tables.stores import TextStore
from app.tables.table import Table

MAX_PLAIN_BYTES = 2**19  # Polars is quicker on more.
_REMEMBERED_HEADER = 4096
_NEEDS_JUDGING = "\t;|\r\0"
_NAME = re.compile(r"[^\W\d]")
_NUMBER_OR_EMPTY = re.compile(r"(-?\d+(\.\d+)?([eE][-+]?\d+)?)?")
_decode_numbers = msgspec.json.Decoder(Numbers).decode


def read_plain_csv(content: bytes, options: ReadOptions) -> Table | None:
    if len(content) > MAX_PLAIN_BYTES or (text := _plain_text(content, options)) is None:
        return None
    header, _, rows = text.partition("\n")
    names = (_recalled_names if len(header) <= _REMEMBERED_HEADER else _names)(header)
    if not (names and rows) or (columns := _columns(rows, len(names))) is None:
        return None
    numeric, numbers = _numbers(columns)
    is_full = (~np.isnan(numbers.sum(axis=1))).tolist()
    n_full = sum(full for at, full in zip(numeric, is_full, strict=True) if at < JUDGED_COLUMNS)
    words = {at: cells for at, cells in enumerate(columns) if at not in numeric}
    if not n_full or (n_full < len(words) and n_full < sum(map(_has_figures, words.values()))):
        return None  # A row could be taken for a heading, if most of its figures are words.
    if could_hold_totals(words, columns[0]):
        return None
    positions = {names[at]: position for at, position in numeric.items()}
    store = TextStore(dict(zip(names, columns, strict=True)), positions, numbers)
    origin = Origin(options, _place, True, (".",), store.as_text, ",")
    return Table(store, list(names), range(len(columns[0])), origin)


def _plain_text(content: bytes, options: ReadOptions) -> str | None:
    """With its lines ended by \\n alone, but for the last, and without quotes."""
    if options.delimiter or options.decimal or options.encoding:
        return None
    if options.header is not None or options.missing is not None:
        return None
    try:
        text = content.decode().removeprefix("\ufeff")
    except UnicodeDecodeError:
        return None
    text = (text.replace("\r\n", "\n") if "\r" in text else text).removesuffix("\n")
    if any(map(text.__contains__, _NEEDS_JUDGING)):
        return None
    if " " in text and (", " in text or "  " in text or "\n " in text):
        return None
    return _unquoted(text) if '"' in text else text


def _unquoted(text: str) -> str | None:
    """None unless all the quotes stand around whole cells that could do without them."""
    pieces = text.split('"')
    inside, n_quoted = "".join(pieces[1::2]), (len(pieces) - 1) / 2
    n_opened = text.count(',"') + text.count('\n"') + text.startswith('"')
    n_closed = text.count('",') + text.count('"\n') + text.endswith('"')
    are_needless = n_quoted == n_opened == n_closed and "," not in inside and "\n" not in inside
    return "".join(pieces) if are_needless else None


def _names(header: str) -> list[str] | None:
    names = header.split(",")
    if not 1 < len(set(names)) == len(names) <= MAX_COLUMNS or not header.isprintable():
        return None
    return names if all(map(_is_name, names)) else None


_recalled_names = lru_cache(maxsize=64)(_names)


def _is_name(cell: str) -> bool:
    is_word = _NAME.match(cell) is not None and not (is_figure(cell) or Marks().is_gap(cell))
    return is_word and cell == cell.strip()


def _columns(rows: str, width: int) -> list[list[str]] | None:
    """None if a row has another width. Each line's end becomes a cell, which shows that."""
    marked = rows.replace("\n", ",\n,")
    cells, n_rows = marked.split(","), (len(marked) - len(rows)) // 2 + 1
    if len(cells) + 1 != n_rows * (width + 1) or cells[width :: width + 1].count("\n") < n_rows - 1:
        return None
    return [cells[at :: width + 1] for at in range(width)]


def _numbers(columns: list[list[str]]) -> tuple[dict[int, int], Floats]:
    """The columns that hold only numbers and empty cells, as rows, and which row each one is."""
    n_rows = len(columns[0])
    likely = [at for at, cells in enumerate(columns) if _NUMBER_OR_EMPTY.fullmatch(cells[0])]
    if n_rows <= LONG_LIST:
        values = _parsed([*chain.from_iterable(map(columns.__getitem__, likely))])
        if likely and values is not None:
            return {at: row for row, at in enumerate(likely)}, values.reshape(-1, n_rows)
    found = {at: values for at in likely if (values := _parsed(columns[at])) is not None}
    return {at: row for row, at in enumerate(found)}, np.reshape([*found.values()], (-1, n_rows))


def _parsed(cells: list[str]) -> Floats | None:
    """JSON's numbers have no leading zero, so codes such as 007 stay text."""
    text = ",".join(cells)
    if not all(cells):
        text = ",".join([cell or "null" for cell in cells])
    try:
        return packed(_decode_numbers(f"[{text}]"))
    except msgspec.DecodeError:
        return None


def _has_figures(cells: list[str]) -> bool:
    return any(map(is_figure, set(cells[:HEAD_ROWS])))


def _place(row: int) -> str:
    return f"row {row} (line {row + 1})"
