"""How a CSV file is laid out, judged from its first rows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from app.errors import Invalid, Notice, Unparsable
from app.tables.io.footnotes import DataShape
from app.tables.io.header import find_header
from app.tables.io.names import column_names
from app.tables.io.rows import Body, Row, is_blank, usual_width
from app.tables.options import ReadOptions
from app.tables.parsing.cells import EMPTY_MARKS
from app.tables.parsing.dates import is_date
from app.tables.parsing.missing import marks_of
from app.tables.parsing.numbers import is_number, marks_shown_by

HEAD_BYTES = 1 << 22
# Any run of spaces or tabs; and one that is too wide to stand between the words of a cell.
SPACES, GAPS = " ", "  "
_GAP = re.compile(r"[ \t]{2,}")
HEAD_ROWS, _FEWEST_ROWS, _HEAD_CELLS = 200, 8, 20_000
# On a tie the comma loses, being the likeliest to stand inside cells.
_DELIMITERS = "\t;|,"
_BINARY_STARTS = (b"PK\x03\x04", b"PAR1\x15", b"ARROW1\0", b"\x1f", b"%PDF-", "ÐÏ\x11".encode())
_COMMENTS = re.compile(rb"(?:#.*\n){1,5000}+(?=[^#])")
_LEADING_ZERO = re.compile(r"0\d")

csv.field_size_limit(2**31 - 1)

Sample = list[tuple[int, Row]]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    header_lines: int  # all that stand above the data
    decimal_marks: tuple[str, ...]
    numeric: list[bool]  # whether each column starts with plain numbers
    empty_mark: str  # what those columns write for an empty cell
    shape: DataShape
    notices: list[Notice]


def records(text: bytes, delimiter: str, strict: bool = True) -> Iterator[tuple[int, Row]]:
    """Each row with the line that it ends on. Raises csv.Error on a misplaced quote if strict."""
    lines: Iterable[str] = io.TextIOWrapper(io.BytesIO(text), "utf-8", "replace", newline="")
    if delimiter == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    elif delimiter == GAPS:
        lines, delimiter = (_GAP.sub("\t", line.strip()) + "\n" for line in lines), "\t"
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    return ((reader.line_num, row) for row in reader)


def sniff(text: bytes, options: ReadOptions, usual_delimiter: str) -> Layout:
    head = text[:HEAD_BYTES]
    if head.count(b"\0", 0, 1024) > min(len(head), 1024) // 4 or head.startswith(_BINARY_STARTS):
        raise Unparsable(
            "The file is not text. Send it under the type or extension of its real format, or, "
            "if it is UTF-16 without a byte-order mark, set `encoding` to utf-16-le."
        )
    delimiter, sample = _split_head(head, options, usual_delimiter)
    rows = [row for _, row in sample]
    if all(map(is_blank, rows)):
        raise Invalid("The file is empty. Send a header and at least one row.")

    header = find_header(rows, options)
    data = [row for row in rows[header.end :] if not is_blank(row)]
    # In a short file, notes and ragged rows may outnumber the data.
    fitting = [row for row in data if len(row) == len(header.cells)]
    body = Body(fitting if 10 * len(fitting) > len(data) else data, marks_of(options.missing))
    cells, notices = _fit_header(header.cells, body), header.notices
    is_quoted = delimiter != "," or head.startswith(b'"')
    if len(cells) == body.width - 1 and _has_row_names(body, is_quoted):
        message = "The header is one name short, so each row's first cell was taken as its name."
        cells, notices = ["", *cells], [*notices, Notice("row_names", message)]
    names = column_names(cells)
    marks = _decimal_marks(body.rows, delimiter, options)
    numeric, empty_mark = _plain_columns(list(zip(*body.rows, strict=True)), options)
    if body.width != len(names) or marks not in ((), (".",)):
        numeric = [False] * len(names)
    header_lines = sample[header.end - 1][0] if header.end else 0
    shape = DataShape.of(body, len(names))
    return Layout(delimiter, names, header_lines, marks, numeric, empty_mark, shape, notices)


def _split_head(head: bytes, options: ReadOptions, usual_delimiter: str) -> tuple[str, Sample]:
    """The delimiter that splits the first rows most evenly, and those rows."""
    comments = _COMMENTS.match(head)
    # The last comment may be the header.
    n_above = max((options.header or (comments[0].count(b"\n") if comments else 0)) - 1, 0)
    candidates = options.delimiter or [d for d in _DELIMITERS if d.encode() in head]
    samples = {delimiter: _first_rows(head, delimiter, n_above) for delimiter in candidates}
    regularity = {d: _regularity(_filled(sample[n_above:])) for d, sample in samples.items()}
    delimiter, best = options.delimiter or usual_delimiter, max(regularity.values(), default=0)
    if best:
        delimiter = max(regularity, key=regularity.__getitem__)
    sample = samples.get(delimiter) or _first_rows(head, delimiter, n_above)
    usual = _filled(sample[n_above:])
    if options.delimiter or not usual or (best == 1 and GAPS not in "".join(usual[-1])):
        return delimiter, sample
    samples = {spaces: _first_rows(head, spaces, n_above) for spaces in (SPACES, GAPS)}
    spaces = max(samples, key=lambda spaces: _regularity(_filled(samples[spaces][n_above:])))
    if _is_spaced(_filled(samples[spaces][n_above:]), usual, best):
        return spaces, samples[spaces]
    return delimiter, sample


def _is_spaced(rows: list[Row], usual: list[Row], usual_regularity: float) -> bool:
    """Spaces also stand inside cells, so they must bring numbers to light, and spare the header."""
    width, regularity = usual_width(rows), _regularity(rows)
    if regularity < max(usual_regularity, 0.5):
        return False
    at = next(at for at, row in enumerate(rows) if len(row) == width)
    middle = (at + len(rows)) // 2
    row, otherwise = rows[middle], usual[min(middle, len(usual) - 1)]
    words = [cell for cell in row if not is_number(cell)]
    n_numbers, n_otherwise = len(row) - len(words), sum(map(is_number, otherwise))
    is_delimited = usual_regularity and any(d in "".join(words) for d in _DELIMITERS)
    is_unit = width == 2 and words == row[1:] and len({other[-1] for other in rows[1:]}) == 1
    if not n_numbers or is_delimited or is_unit or is_date(otherwise[0], None):
        return False
    has_row_names = at == 1 and len(rows[0]) == width - 1 > 1
    starts_well = at == 0 or has_row_names or n_numbers > 1 or not any(map(is_number, rows[at]))
    return starts_well and (n_numbers > n_otherwise or 0 < usual_regularity < regularity)


def _first_rows(head: bytes, delimiter: str, n_above: int) -> Sample:
    rows = records(head, delimiter, strict=False)
    sample, size = list(islice(rows, n_above)), 0
    for record in islice(rows, HEAD_ROWS):
        sample.append(record)
        size += len(record[1]) + sum(map(len, record[1])) // 10
        if size > _HEAD_CELLS and len(sample) >= n_above + _FEWEST_ROWS:
            break
    return sample


def _filled(sample: Sample) -> list[Row]:
    return [row for _, row in sample if not is_blank(row)]


def _regularity(rows: list[Row]) -> float:
    """The share of rows that this delimiter splits into the same number of cells."""
    width = usual_width(rows)
    n_agreeing = sum(len(row) == width for row in rows)
    return n_agreeing / len(rows) if width > 1 and n_agreeing >= min(2, len(rows)) else 0.0


def _fit_header(header: Row, body: Body) -> Row:
    """Allow for a delimiter at the end of every row but the header, or of the header alone."""
    shared = min(body.width, len(header))
    if body.rows and all(is_blank(row[shared:]) for row in (header, *body.rows)):
        return (header + [""] * body.width)[: body.width]
    return header


def _has_row_names(body: Body, is_quoted: bool) -> bool:
    """As R writes them. A bare comma may as well be part of a cell, unless the rows are counted."""
    first = body.column(0)
    is_counted = len(first) > 1 and first == [str(i + 1) for i in range(len(first))]
    return len(set(first)) == len(first) and (is_quoted or is_counted)


def _decimal_marks(body: list[Row], delimiter: str, options: ReadOptions) -> tuple[str, ...]:
    """What the cells show; failing that, what goes with the delimiter."""
    if options.decimal:
        return (options.decimal,)
    cells = list(islice(chain.from_iterable(body), 1_000))
    if delimiter == ",":  # a quoted 1,2 may as well be a list, so it only raises a doubt
        return (",", ".") if "," in "".join(cells) and marks_shown_by(cells) == (",",) else (".",)
    shown = marks_shown_by(cells)
    return shown or ((",", ".") if delimiter == ";" else ())


def _plain_columns(columns: list[tuple[str, ...]], options: ReadOptions) -> tuple[list[bool], str]:
    """Which columns hold only plain numbers and one mark of an empty cell, and that mark."""
    known = [m for m in (EMPTY_MARKS if options.missing is None else options.missing) if m]
    odd = {
        cell for cell in set(chain.from_iterable(columns)) if cell and not _is_plain_number(cell)
    }
    others = list(map(odd.intersection, columns))
    seen = set[str]().union(*(cells for cells in others if len(cells) == 1))
    mark = min(known, key=lambda mark: mark not in seen, default="")
    return [cells <= {mark} for cells in others], mark


def _is_plain_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return cell == cell.rstrip() and not _LEADING_ZERO.match(cell)  # 007 may be a code
