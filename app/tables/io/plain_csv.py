"""The quick twin of `csv_dialect` and `delimited`, for a small CSV file as programs write it.

Such a file has a row of names, commas, and a number in every row of some column. That leaves no
room for a title, units, a footnote or a blank row, so nothing needs judging. On any other file
this gives up, and the general reader decides.
"""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import msgspec

from app.tables.column import Origin
from app.tables.io.csv_dialect import HEAD_ROWS
from app.tables.io.rows import JUDGED_COLUMNS, is_figure
from app.tables.io.totals import could_hold_totals
from app.tables.limits import MAX_COLUMNS
from app.tables.options import ReadOptions
from app.tables.parsing.lists import Numbers
from app.tables.parsing.missing import Marks
from app.tables.stores import FrameStore, TextStore
from app.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

# Python splits up to the first, and Polars more. Beyond the second, judging a file costs little.
_SPLIT_BYTES, _MOST_BYTES = 2**16, 2**20
_REMEMBERED_HEADER = 4096
_NAME = re.compile(r"[^\W\d]")
_NUMBER_START = frozenset(["", *"-0123456789"])
_decode_columns = msgspec.json.Decoder(list[Numbers]).decode


def read_plain_csv(content: bytes, options: ReadOptions) -> Table | None:
    if len(content) > _MOST_BYTES or (text := _plain_text(content, options)) is None:
        return None
    header, _, rows = text.partition("\n")
    names = (_recalled_names if len(header) <= _REMEMBERED_HEADER else _names)(header)
    if not (names and rows):
        return None
    head = rows.split("\n", HEAD_ROWS) if len(rows) > _SPLIT_BYTES else []
    is_long = len(head) > HEAD_ROWS
    if (top := _split("\n".join(head[:-1]) if is_long else rows, names)) is None:
        return None
    store = _framed(rows, top) if is_long else top
    if store is None:
        return None
    n_rows = len(top.texts[names[0]]) if isinstance(store, TextStore) else store.frame.height
    starts_blank = rows.startswith((",", "null"), rows.rfind("\n") + 1)
    texts = ((at, _texts(store, name)) for at, name in enumerate(names) if name not in top.numbers)
    if could_hold_totals(n_rows, starts_blank, texts):
        return None
    reread = partial(_reread, rows, names) if is_long else top.as_text
    return Table(
        store, list(names), range(n_rows), Origin(options, _place, True, (".",), reread, ",")
    )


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
    if "\t" in text or ";" in text or "|" in text or "\r" in text or "\0" in text:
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


def _split(rows: str, names: list[str]) -> TextStore | None:
    """None if a row has another width, or could be taken for a heading or a note."""
    width, marked = len(names), rows.replace("\n", ",\n,")  # Each line's end becomes a cell.
    cells, n_rows = marked.split(","), (len(marked) - len(rows)) // 2 + 1
    if len(cells) + 1 != n_rows * (width + 1) or cells[width :: width + 1].count("\n") < n_rows - 1:
        return None
    texts = {name: cells[at :: width + 1] for at, name in enumerate(names)}
    likely = {name: its for name, its in texts.items() if its[0][:1] in _NUMBER_START}
    numbers = _numbers(likely)
    if not numbers:  # as where there are dates too
        for name, its in likely.items():
            numbers |= _numbers({name: its})
    full = [n for n in names[:JUDGED_COLUMNS] if n in numbers and None not in numbers[n]]
    # In a heading, most of the columns that hold figures have a word instead.
    if len(full) < width - len(numbers):
        words = (its for name, its in texts.items() if name not in numbers)
        full = full if len(full) >= sum(map(_has_figures, words)) else []
    return TextStore(texts, numbers) if full else None


def _numbers(texts: dict[str, list[str]]) -> dict[str, Numbers]:
    """All of these columns, or none. JSON's numbers have no leading zero, so 007 stays text."""
    lists = [",".join(c if all(c) else [cell or "null" for cell in c]) for c in texts.values()]
    try:
        columns = _decode_columns(f"[[{'],['.join(lists)}]]")
    except msgspec.DecodeError:
        return {}
    # Brackets in the cells would have made more lists, and a space alone an empty one.
    return (
        dict(zip(texts, columns, strict=True))
        if len(columns) == len(texts) and all(columns)
        else {}
    )


def _framed(rows: str, top: TextStore) -> FrameStore | None:
    """All the rows, if they go on as those at the `top` do."""
    import polars as pl

    schema = {name: pl.Float64 if name in top.numbers else pl.String for name in top.texts}
    try:
        frame = _parsed(rows, schema)
    except pl.exceptions.PolarsError:
        return None
    is_full = (
        name in top.numbers and not frame[name].has_nulls() for name in [*schema][:JUDGED_COLUMNS]
    )
    is_even = rows.count(",") == frame.height * (frame.width - 1)  # Polars pads a short row.
    return FrameStore(frame) if is_even and any(is_full) else None


def _parsed(rows: str, schema: dict[str, Any]) -> pl.DataFrame:
    import polars as pl

    return pl.read_csv(f"{rows}\n".encode(), has_header=False, schema=schema, quote_char=None)


def _reread(rows: str, names: list[str], name: str) -> pl.Series:
    import polars as pl

    return _parsed(rows, dict.fromkeys(names, pl.String))[name]


def _texts(store: TextStore | FrameStore, name: str) -> Iterator[str]:
    """Lazily, as few columns are looked at."""
    yield from (
        store.texts[name]
        if isinstance(store, TextStore)
        else store.frame[name].drop_nulls().unique()
    )


def _has_figures(cells: list[str]) -> bool:
    return any(map(is_figure, set(cells[:HEAD_ROWS])))


def _place(row: int) -> str:
    return f"row {row} (line {row + 1})"
