"""What stands above the data in a sheet or a CSV file: titles, names, units."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

from app.errors import Invalid, Notice
from app.tables.io.notices import Skipped
from app.tables.io.rows import Body, Row, is_blank, is_figure
from app.tables.options import ReadOptions
from app.tables.parsing.cells import normalize, quote, quote_list
from app.tables.parsing.missing import marks_of
from app.tables.parsing.numbers import is_number

_MOST_HEADINGS = 40
_UNIT = re.compile(
    r"[(\[<].*[^\d\s].*[)\]>]|.{0,8}[%‰€$£¥°²³µ].{0,8}|\w{1,5}(/\w{1,5}){1,2}|in \S+"
    r"|'000\w*|(1[,.]?000|10\^\d+) ?[a-z]+|(k|m|t|mio\.? ?)?(eur|usd|gbp|chf|jpy)|units?"
    r"|[kmcndhg]?(m|g|l|s|w|wh|v|pa|hz|j|mol|bar)[23]?|t|h|min|sec|ha|ft|in|lbs?|oz|mph|rpm|hp|ppm"
    r"|db|psi|kcal|deg ?[cf]?|pcs|count|percent|seconds|minutes|hours|days|years|thousands?"
    r"|millions?|text|str|string|int(eger)?\d*|float\d*|double|numeric|yyyy.mm.dd.*|dd.mm.yyyy.*",
    re.IGNORECASE,
)
_NOTE = re.compile(
    r"[^:]+:$|(prepared|exported|generated|printed|run|checked|approved|compiled)( (by|on|at))?$",
    re.IGNORECASE,
)
_RULE = re.compile(r"[-=+:| ]*(---|===)[-=+:| ]*")


@dataclass
class Header:
    cells: Row
    at: int  # the index of its row; without a header, that of the first row of data
    end: int  # the index at which the data starts
    notices: list[Notice] = field(default_factory=list)


def find_header(rows: list[Row], options: ReadOptions, n_above: int = 0) -> Header:
    """Among a file's first rows, of which some are not blank, and which follow `n_above` others."""
    used = [index for index, row in enumerate(rows) if not is_blank(row)]
    at = options.header - 1 - n_above if options.header else _first_wide_row(rows, used, options)
    if at not in used:
        raise Invalid(
            f"`header` is {options.header}, but that row is blank or past the end. Count rows "
            "from 1, blank ones too, or give 0 for a table without a header."
        )
    below = [index for index in used if index > at]
    body = Body([rows[index] for index in below], marks_of(options.missing))
    if options.header == 0:
        header = _no_header(rows, next((i for i in [at, *below] if len(rows[i]) == body.width), at))
    elif options.header is None and _is_data(rows[at], body, options):
        header = _found_no_header(rows, at)
    else:
        header = _with_headings(rows, at, below, body, options)
    titles = [quote(" ".join(rows[index]).strip()) for index in used if index < header.at]
    wording = "Skipped {rows} above the header, from {first}."
    header.notices[:0] = Skipped("title_skipped", wording, len(titles), titles).notices()
    return header


def _first_wide_row(rows: list[Row], used: list[int], options: ReadOptions) -> int:
    filled = [[bool(cell.strip()) for cell in row] for row in rows]
    judged = [index for index in used if not rows[index][0].startswith("#")] or used
    width = sorted(sum(filled[index]) for index in judged)[len(judged) * 3 // 4]
    for index in used[:-1]:
        n_filled = sum(filled[index])
        # `,price` is not a title: it is a header whose index column has no name.
        alone = n_filled == 1 and (filled[index][0] or width > 2)
        is_comment = rows[index][0].startswith("#") and len(rows[index]) != len(rows[used[-1]])
        set_apart = not all(map(any, filled[index : index + 6]))
        narrow = 2 * n_filled <= width or (set_apart and filled[index][0] and n_filled == 2 < width)
        if width == 1 or not (alone or narrow or is_comment):
            # A row of numbers is data, so a sparse row above it was the header after all.
            is_data = all(is_number(cell) for cell in rows[index] if cell.strip())
            can_name = len(rows[used[0]]) == len(rows[index]) and options.header != 0
            return used[0] if is_data and can_name else index
    return used[0]


def _no_header(rows: list[Row], at: int) -> Header:
    return Header([f"x{position}" for position in range(len(rows[at]))], at, at)


def _found_no_header(rows: list[Row], at: int) -> Header:
    above = rows[at - 1] if at else []
    if above[:1] == ["#"] and len(above) == len(rows[at]) + 1:  # as NumPy writes names
        return Header(above[1:], at - 1, at)
    header = _no_header(rows, at)
    message = (
        "The first row holds data, so the columns are named x0, x1 and so on. "
        "If it does name them, give its row as `header`."
    )
    header.notices.append(Notice("no_header", message))
    return header


def _is_data(row: Row, body: Body, options: ReadOptions) -> bool:
    if not body.rows:
        return 2 * sum(map(is_figure, row)) > len(row) and not _is_series(row, [])
    if len(row) != body.width:
        return False
    cells, recurs = body.filled(row, body.figure_columns), body.recurring(row)
    if not any(map(is_figure, cells.values())):
        return not cells and sum(recurs) >= max(2, 0.8 * len(recurs))
    n_fitting = sum(body.n_like(at, cell) > 0 for at, cell in cells.items())
    if any(recurs):
        return 2 * n_fitting >= len(cells)
    if not all(map(is_figure, cells.values())) or 2 * n_fitting <= len(cells):
        return False
    # Numbers over numbers: years and wavelengths also name columns.
    if _has_expected(row, options) or _is_series(list(cells.values()), body.rows[0]):
        return False
    if len(cells) < 3 and any(map(_has_few_levels, map(body.column, body.word_columns))):
        return False
    return 2 * sum(_is_far(cell, body.column(at)) for at, cell in cells.items()) <= len(cells)


def _with_headings(
    rows: list[Row], at: int, below: list[int], body: Body, options: ReadOptions
) -> Header:
    """Each row of words over figures adds to the header, annotates it, or takes its place."""
    header, notes = Header(rows[at], at, at + 1), list[str]()
    if at and options.header is None and (cells := _joined(rows[at - 1], rows[at])):
        header = Header(cells, at - 1, at + 1, _joined_notices(cells, rows[at]))
    for index in below[:_MOST_HEADINGS]:
        row, is_next = rows[index], all(map(is_blank, rows[header.end : index]))
        figures = body.filled(row, body.figure_columns)
        words = [cell for at, cell in figures.items() if _is_word(cell, at, body)]
        if not row[0].strip() and not _names_all(header.cells) and _is_series(row, row):
            words = list(figures.values())  # years below the name of their group
        if is_next and _RULE.fullmatch("".join(row)) and all(len(cell) != 1 for cell in row):
            header.end = index + 1
        elif len(row) != body.width or not figures:
            continue
        elif 2 * len(words) <= len(figures) or any(body.recurring(row)):
            # Notes hold figures too: Year, 2024.
            is_narrow = not (_names_all(header.cells) or row[-1].strip())
            if not is_narrow and figures.get(0) not in words:
                break
        elif is_next and options.header is None and (cells := _joined(header.cells, row)):
            header = Header(cells, header.at, index + 1, _joined_notices(cells, row))
        elif options.header is None and _displaces(row, header.cells, len(words), options):
            header, notes = Header(row, index, index + 1), []
        elif is_next and _annotates(row, header.cells, body, len(words)):
            header.end = index + 1
            notes.append(quote(" ".join(row).strip()))
    wording = "Skipped {rows} of units or notes below the header, from {first}."
    header.notices += Skipped("units_skipped", wording, len(notes), notes).notices()
    if options.header is None and _could_be_data(header.cells, body):
        message = (
            f"The first row was taken to name the columns, though it reads "
            f"{quote_list(header.cells)}. If it is data, set `header` to 0."
        )
        header.notices.append(Notice("numeric_header", message))
    return header


def _is_word(cell: str, at: int, body: Body) -> bool:
    is_scale = cell[-1].isalpha() or cell[-1] in ")]" or cell.startswith("'000")  # 1000 t
    return not is_figure(cell) or (is_scale and _is_unit(cell) and body.n_like(at, cell) < 2)


def _is_unit(cell: str) -> bool:
    return len(cell) < 40 and _UNIT.fullmatch(cell.strip()) is not None


def _joined(upper: Row, lower: Row) -> Row | None:
    """Names such as `ads radio`, if neither row names every column and together they do."""
    if len(upper) != len(lower) or _names_all(upper) or is_blank(upper[1:]) or _is_note(upper):
        return None
    if _names_all(lower) and (lower[0].strip() or not upper[0].strip()):
        return None
    names, group = [], ""
    for own, cell in zip(map(str.strip, upper), map(str.strip, lower), strict=True):
        group = own or group
        names.append(f"{group} {cell}".strip() if cell not in ("", own) else own)
    return names if _names_all(names) else None


def _joined_notices(names: Row, lower: Row) -> list[Notice]:
    longer = [
        name for name, cell in zip(names, lower, strict=True) if cell.strip() not in ("", name)
    ]
    message = f"Two rows name the columns together, as in {quote_list(longer or names)}."
    return [Notice("two_header_rows", message)]


def _names_all(row: Row) -> bool:
    """Margins, and an index column, may go without a name."""
    names = [cell.strip() for cell in row]
    filled = [at for at, name in enumerate(names) if name]
    if not filled or filled[0] > 1 or filled[-1] < len(names) - 1:
        return False
    return len(set(names[filled[0] :]) - {""}) == len(names) - filled[0]


def _displaces(row: Row, above: Row, n_words: int, options: ReadOptions) -> bool:
    """Whether this row is the header, and the one above only a note."""
    if _has_expected(row, options) != _has_expected(above, options):
        return _has_expected(row, options)
    if not _names_all(row):
        return False
    if len(above) != len(row) or not _names_all(above):
        return n_words > 1 or len(above) != len(row) or not _mostly_units(row)
    could_annotate = _mostly_units(row) or _describes(row, above) or not row[0].strip()
    return _is_note(above) or (n_words > 1 and not could_annotate)


def _is_note(row: Row) -> bool:
    return _NOTE.match(row[0].strip()) is not None


def _annotates(row: Row, names: Row, body: Body, n_words: int) -> bool:
    others = body.filled(row, body.word_columns).values()
    if _describes(row, names) or (n_words > 1 and _mostly_units(row)):
        return True
    return all(map(_is_unit, others)) and (
        n_words > 1 or _mostly_units(row) or (bool(body.word_columns) and not others)
    )


def _mostly_units(row: Row) -> bool:
    cells = [cell for cell in row if cell.strip(" -")]
    return 2 * sum(map(_is_unit, cells)) > len(cells)


def _describes(row: Row, names: Row) -> bool:
    """As the questions of a survey do, below their codes."""
    lengths = [
        (len(cell.split()), len(name.split())) for cell, name in zip(row, names, strict=False)
    ]
    return len(row) > 1 and 2 * sum(own > max(other, 2) for own, other in lengths) > len(row)


def _could_be_data(names: Row, body: Body) -> bool:
    cells = body.filled(names, body.figure_columns)
    counts_columns = [name for name in names if name][:2] == ["0", "1"]  # as pandas does
    return bool(cells) and all(body.n_like(*cell) for cell in cells.items()) and not counts_columns


def _has_expected(row: Row, options: ReadOptions) -> bool:
    expected = set(map(normalize, options.expected_names))
    return bool(expected) and expected <= set(map(normalize, row))


def _floats(cells: Row) -> list[float]:
    numbers = []
    for cell in cells:
        with suppress(ValueError):
            numbers.append(float(cell))
    return numbers


def _is_series(cells: Row, next_row: Row) -> bool:
    """Whether the numbers run as years, positions or wavelengths do."""

    def is_sorted(numbers: list[float]) -> bool:
        return (
            len({(a < b) - (a > b) for a, b in pairwise(numbers)}) == 1 and numbers[0] != numbers[1]
        )

    numbers = _floats(cells)
    if not is_sorted(numbers):
        return False
    is_even = len({round(b - a, 6) for a, b in pairwise(numbers)}) == 1
    return (
        all(number.is_integer() and 1800 <= number <= 2100 for number in numbers)
        or (is_even and (len(numbers) > 2 or cells == ["0", "1"]))
        or (len(numbers) > 6 and not is_sorted(_floats(next_row)))
    )


def _has_few_levels(cells: list[str]) -> bool:
    return any(cells) and 5 * len(set(cells)) <= len(cells)


def _is_far(cell: str, column: list[str]) -> bool:
    numbers = _floats(column)
    if len(numbers) < 5:
        return False
    low, high = min(numbers), max(numbers)
    return any(not 2 * low - high <= number <= 2 * high - low for number in _floats([cell]))
