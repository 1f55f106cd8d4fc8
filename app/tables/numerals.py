"""Numbers as people write them: `1,234.5`, `1.234,5 €`, `(12)`, `7%`."""

import re
from decimal import Decimal

import numpy as np

from app.tables.cells import Cell, Floats, is_empty
from app.tables.column import Column

EXACT_INTEGERS = 2.0**53

_CURRENCY = r"(?:US|R|A|C|NZ|HK)?\$|[€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|kr\.?|zł|Kč"
_CURRENCY_SIGN = re.compile(_CURRENCY)
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
_INTEGER = re.compile(r"[+-]?\d{16,400}")
_LONGEST_NUMBER = 1_000


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    # Groups of two before the last three are the Indian way.
    grouped = rf"[1-9]\d{{0,2}}(?:[{grouping}'’_\s]\d{{3}})+|[1-9]\d?(?:[{grouping}]\d\d)+,\d{{3}}"
    return re.compile(
        rf"(?P<sign>[+-]?)\s?(?:(?:{_CURRENCY})\s?(?P<inner_sign>-?))?"
        rf"(?=[{decimal}]?\d)(?P<whole>{grouped}|\d*)(?:[{decimal}](?P<fraction>\d*))?"
        rf"(?P<exponent>[eE][+-]?\d{{1,4}})?\s?(?:(?P<percent>%)|{_CURRENCY})?(?P<last_sign>-?)"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def parse_number(cell: Cell, decimal: str) -> float | None:
    """The cell's value under this decimal mark: NaN if it is empty, None if it is no number."""
    if is_empty(cell):
        return np.nan
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return float(Decimal(cell))  # float() alone fails on a huge integer
    if not isinstance(cell, str) or len(cell) > _LONGEST_NUMBER:
        return None
    text = cell.strip().removeprefix("'").replace("−", "-").replace("–", "-")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    parts = _PATTERNS[decimal].fullmatch(text)
    if parts is None:
        return np.inf if _INFINITY.fullmatch(text) else None
    sign = parts["sign"] + (parts["inner_sign"] or "") + parts["last_sign"]
    if len(sign) > 1:
        return None
    whole = parts["whole"] if parts["whole"].isdecimal() else re.sub(r"\D", "", parts["whole"])
    digits = f"{sign}{whole}.{parts['fraction'] or 0}{parts['exponent'] or ''}"
    return float(Decimal(digits).scaleb(-2) if parts["percent"] else digits)


def is_number(cell: Cell) -> bool:
    return not is_empty(cell) and any(parse_number(cell, mark) is not None for mark in ".,")


def marks_shown_by(cells: list[str]) -> tuple[str, ...]:
    """The decimal marks that at least one of these cells cannot be read without."""
    marked = {cell for cell in cells if "." in cell or "," in cell}
    readings = ([mark for mark in ".," if parse_number(cell, mark) is not None] for cell in marked)
    return tuple(sorted({marks[0] for marks in readings if len(marks) == 1}))


def read_numbers(column: Column, settled: str | None = None) -> tuple[Floats, str | None]:
    """The column as finite floats, NaN where empty, and the decimal mark if its text showed one.

    `settled` is the mark found in training. It decides only what the file leaves open.
    """
    values, decimal = column.native_numbers, None
    if values is None:
        values = plain_numbers(column)
    if values is None:
        values, decimal = _read_spelled(column, settled)
    if (np.abs(values) >= EXACT_INTEGERS).any():
        _check_large(column, values)
    return values, decimal


def plain_numbers(column: Column) -> Floats | None:
    """Text that Polars can read at once: bare digits, with the file's own decimal mark."""
    marks = (column.origin.options.decimal or "".join(column.origin.decimal_marks)) or "."
    if isinstance(column.cells, list | np.ndarray) or marks not in (".", ","):
        return None
    if column.cells.dtype.to_python() is not str:
        return None
    text = column.cells.str.strip_chars()
    if marks == ",":
        if text.str.contains(".", literal=True).any():
            return None
        text = text.str.replace(",", ".", literal=True)
    values = text.cast(float, strict=False)
    unread = text.filter(values.is_null()).unique()
    return values.to_numpy() if all(map(is_empty, unread)) else None


def _read_spelled(column: Column, settled: str | None) -> tuple[Floats, str | None]:
    cells, codes = column.distinct
    given = column.origin.options.decimal
    readings = {mark: [parse_number(cell, mark) for cell in cells] for mark in given or ".,"}
    complete = [mark for mark, reading in readings.items() if None not in reading]
    if not complete:
        unread = [np.equal(np.array(reading), None)[codes] for reading in readings.values()]  # type: ignore[call-overload]
        raise column.refusal(
            min(unread, key=np.count_nonzero),
            "is not a number like the rest. Correct it or leave it empty; "
            "if the column does not hold numbers, say so with `types`.",
        )
    _check_one_currency(column)
    values = {mark: np.array(readings[mark], dtype=np.float64) for mark in complete}
    if len(complete) == 1:
        return values[complete[0]][codes], complete[0]
    differs = (values["."] != values[","]) & ~np.isnan(values["."])
    if not differs.any():
        return values["."][codes], None
    decimal = _break_tie(column, settled)
    if decimal is None:
        raise column.refusal(
            differs[codes],
            "could have a decimal mark or a thousands separator. "
            'Say which with `decimal`: "." or ",".',
        )
    return values[decimal][codes], decimal


def _break_tie(column: Column, settled: str | None) -> str | None:
    """The decimal mark of a column such as 1.234, 5.678, which reads well under both."""
    marks = column.origin.decimal_marks
    if len(marks) == 1:
        return marks[0]
    has_comma = any(isinstance(cell, str) and "," in cell for cell in column.distinct[0])
    return settled or (None if marks or has_comma else ".")


def _check_one_currency(column: Column) -> None:
    cells, codes = column.distinct
    found = (_CURRENCY_SIGN.search(cell) if isinstance(cell, str) else None for cell in cells)
    signs = np.array([sign[0] if sign else "" for sign in found])
    if len(set(signs) - {""}) > 1:
        signs = signs[codes]
        raise column.refusal(
            (signs != "") & (signs != signs[signs != ""][0]),
            "is in another currency than the rows above it. Convert the column to one currency.",
        )


def _check_large(column: Column, values: Floats) -> None:
    if np.isinf(values).any():
        raise column.refusal(np.isinf(values), "is infinite. Correct it or leave it empty.")
    cells, codes = column.distinct
    rounded = np.array([_is_rounded(cell) for cell in cells])
    if rounded.any():
        raise column.refusal(
            rounded[codes],
            "would lose precision: float64 holds integers exactly only up to 2^53. Subtract an "
            "offset or use a larger unit; if it is an identifier, leave it out with `ignore`.",
        )


def _is_rounded(cell: Cell) -> bool:
    if isinstance(cell, str) and _INTEGER.fullmatch(cell.strip()):
        cell = int(cell)
    return isinstance(cell, int) and float(cell) != cell
