"""How a CSV file is laid out, judged from its first rows."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from app.errors import Invalid, Notice, Unparsable
from app.tables.io.header_footer import Row, column_names, find_header, is_blank, title_notices
from app.tables.options import ReadOptions
from app.tables.parsing.cells import EMPTY_MARKS
from app.tables.parsing.numbers import marks_shown_by

HEAD_BYTES = 1 << 22
_HEAD_ROWS, _FEWEST_ROWS, _HEAD_CELLS = 200, 8, 20_000
# On a tie the comma loses, being the likeliest to stand inside cells.
_DELIMITERS = "\t;|,"
_BINARY_STARTS = (b"PK\x03\x04", b"PAR1\x15", b"ARROW1\0", b"\x1f", b"%PDF-")

csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    header_lines: int  # up to and including the header
    decimal_marks: tuple[str, ...]
    numeric: list[bool]  # whether each column starts with plain numbers
    empty_mark: str  # what those columns write for an empty cell
    notices: list[Notice]


def records(text: bytes, delimiter: str, strict: bool = True) -> Iterator[tuple[int, Row]]:
    """Each row with the line that it ends on. Raises csv.Error on a misplaced quote if strict."""
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", errors="replace", newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    return ((reader.line_num, row) for row in reader)


def sniff(text: bytes, options: ReadOptions, usual_delimiter: str) -> Layout:
    head = text[:HEAD_BYTES]
    if head.count(b"\0", 0, 1024) > min(len(head), 1024) // 4 or head.startswith(_BINARY_STARTS):
        raise Unparsable(
            "The file is not text. Send it under the type or extension of its real format, or, "
            "if it is UTF-16 without a byte-order mark, set `encoding` to utf-16-le."
        )
    candidates = options.delimiter or [d for d in _DELIMITERS if d.encode() in head]
    samples = {delimiter: _first_rows(head, delimiter) for delimiter in candidates}
    regularity = {delimiter: _regularity(sample) for delimiter, sample in samples.items()}
    delimiter = options.delimiter or usual_delimiter
    if any(regularity.values()):
        delimiter = max(regularity, key=regularity.__getitem__)
    sample = samples.get(delimiter) or _first_rows(head, delimiter)
    rows = [row for _, row in sample]
    if all(map(is_blank, rows)):
        raise Invalid("The file is empty. Send a header and at least one row.")

    at = find_header(rows)
    body = [row for row in rows[at + 1 :] if not is_blank(row)]
    names = column_names(_fit_header(rows[at], body), f"line {sample[at][0]}")
    marks = _decimal_marks(body, delimiter, options)
    columns = list(zip(*(row for row in body if len(row) == len(names)), strict=True))
    numeric, empty_mark = _plain_columns(columns, options)
    if not columns or marks not in ((), (".",)):
        numeric = [False] * len(names)
    titles = title_notices(rows[:at])
    return Layout(delimiter, names, sample[at][0], marks, numeric, empty_mark, titles)


def _first_rows(head: bytes, delimiter: str) -> list[tuple[int, Row]]:
    sample: list[tuple[int, Row]] = []
    size = 0
    for record in islice(records(head, delimiter, strict=False), _HEAD_ROWS):
        sample.append(record)
        size += len(record[1]) + sum(map(len, record[1])) // 10
        if size > _HEAD_CELLS and len(sample) >= _FEWEST_ROWS:
            break
    return sample


def _regularity(sample: list[tuple[int, Row]]) -> float:
    """The share of rows that this delimiter splits into the same number of cells."""
    widths = Counter(len(row) for _, row in sample if not is_blank(row))
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    agreed = widths[width] >= min(2, widths.total())
    return widths[width] / widths.total() if width > 1 and agreed else 0.0


def _fit_header(header: Row, body: list[Row]) -> Row:
    """Allow for a delimiter at the end of every row but the header, or of the header alone."""
    widths = set(map(len, body))
    if len(widths) != 1:
        return header
    (width,) = widths
    if all(is_blank(row[min(width, len(header)) :]) for row in (header, *body)):
        return (header + [""] * width)[:width]
    return header


def _decimal_marks(body: list[Row], delimiter: str, options: ReadOptions) -> tuple[str, ...]:
    """What the cells show; failing that, what goes with the delimiter."""
    if options.decimal:
        return (options.decimal,)
    shown = marks_shown_by(list(islice(chain.from_iterable(body), 1_000)))
    if delimiter == ",":  # a quoted 1,2 may as well be a list, so it only raises a doubt
        return (",", ".") if shown == (",",) else (".",)
    return shown or ((",", ".") if delimiter == ";" else ())


def _plain_columns(columns: list[tuple[str, ...]], options: ReadOptions) -> tuple[list[bool], str]:
    """Which columns hold only plain numbers and one mark of an empty cell, and that mark."""
    known = [m for m in (EMPTY_MARKS if options.missing is None else options.missing) if m]
    others = [{cell for cell in cells if cell and not _is_plain_number(cell)} for cells in columns]
    seen = set[str]().union(*(cells for cells in others if len(cells) == 1))
    mark = min(known, key=lambda mark: mark not in seen, default="")
    return [cells <= {mark} for cells in others], mark


def _is_plain_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return cell == cell.rstrip()
