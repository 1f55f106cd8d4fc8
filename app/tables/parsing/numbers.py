"""Numbers as people write them: `1,234.5`, `1.234,5 €`, `(12)`, `7%`. Unit signs are dropped."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

from app.tables.column import Column, Origin, cached
from app.tables.parsing.cells import Cell, Floats, is_empty

if TYPE_CHECKING:
    import polars as pl

EXACT_INTEGERS = 2.0**53

_CURRENCY = r"(?:US|R|A|C|NZ|HK)?\$|[€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|kr\.?|zł|Kč"
_CURRENCY_SIGN = re.compile(_CURRENCY)
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
_INTEGER = re.compile(r"[+-]?\d{16,400}")
_LONGEST_NUMBER = 1_000
_PROBED_CELLS = 32
_MANY_COLUMNS = 64
_TO_ONES = str.maketrans("23456789", "1" * 8)  # leaves few distinct shapes to try
_ASCII_SIGNS = str.maketrans("−–－＋．，％￥", "---+.,%¥")


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    # Groups of two before the last three are the Indian way.
    grouped = rf"[1-9]\d{{0,2}}(?:[{grouping}'’_\s]\d{{3}})+|[1-9]\d?(?:[{grouping}]\d\d)+,\d{{3}}"
    return re.compile(
        rf"(?P<sign>[+-]?)\s?(?:(?:{_CURRENCY})\s?(?P<inner_sign>-?))?"
        rf"(?=[{decimal}]?\d)(?P<whole>{grouped}|\d*)(?:[{decimal}](?P<fraction>\d*))?"
        rf"(?P<exponent>[eE][+-]?\d{{1,4}})?\s?(?:%|{_CURRENCY})?(?P<last_sign>-?)"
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
    text = cell.strip().removeprefix("'").translate(_ASCII_SIGNS)
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    parts = _PATTERNS[decimal].fullmatch(text)
    if parts is None:
        return np.inf if _INFINITY.fullmatch(text) else None
    sign = parts["sign"] + (parts["inner_sign"] or "") + parts["last_sign"]
    if len(sign) > 1:
        return None
    whole = parts["whole"] if parts["whole"].isdecimal() else re.sub(r"\D", "", parts["whole"])
    return float(f"{sign}{whole}.{parts['fraction'] or 0}{parts['exponent'] or ''}")


def is_number(cell: Cell) -> bool:
    return not is_empty(cell) and any(parse_number(cell, mark) is not None for mark in ".,")


def marks_shown_by(cells: list[str]) -> tuple[str, ...]:
    """The decimal marks that at least one of these cells cannot be read without."""
    marked = {cell.translate(_TO_ONES) for cell in cells if "." in cell or "," in cell}
    readings = ([mark for mark in ".," if parse_number(cell, mark) is not None] for cell in marked)
    return tuple(sorted({marks[0] for marks in readings if len(marks) == 1}))


@cached
def read_numbers(column: Column, settled: str | None) -> tuple[Floats, str | None]:
    """The column as finite floats, NaN where empty, and the decimal mark if its text showed one.

    `settled` is the mark found in training. It decides only what the file leaves open.
    """
    values, decimal = column.native_numbers, None
    if values is None and (values := plain_numbers(column)) is not None:
        decimal = "," if _marks(column.origin) == "," else None
    if values is None:
        values, decimal = _read_spelled(column, settled)
    if (np.abs(values) >= EXACT_INTEGERS).any():
        _check_large(column, values)
    return values, decimal


@cached
def plain_numbers(column: Column) -> Floats | None:
    """Text that Polars can read at once: bare digits, with the file's own decimal mark."""
    text = column.text_series
    if text is None or _cast(text.head(_PROBED_CELLS), column.origin) is None:
        return None
    return _cast(text, column.origin)


def read_plain_together(columns: list[Column]) -> None:
    """Spare a wide table of text a trip to Polars for each column of plain numbers."""
    if len(columns) < _MANY_COLUMNS:
        return
    texts = [(c, s) for c in columns if not c.readings and (s := c.text_series) is not None]
    texts = [(c, s) for c, s in texts if len(s) and (is_empty(s[0]) or is_number(s[0]))]
    for start in range(0, len(texts), _MANY_COLUMNS):
        import polars as pl

        batch, cells = zip(*texts[start : start + _MANY_COLUMNS], strict=True)
        values = _cast(pl.concat(cells, rechunk=True), batch[0].origin)
        if values is not None:
            for column, its in zip(batch, values.reshape(len(batch), -1), strict=True):
                column.cache(plain_numbers, its)


def has_percent_signs(column: Column) -> bool:
    if column.native_numbers is not None or plain_numbers(column) is not None:
        return False
    return any(isinstance(cell, str) and "%" in cell for cell in column.distinct[0])


def _marks(origin: Origin) -> str:
    return origin.options.decimal or "".join(origin.decimal_marks)


def _cast(text: pl.Series, origin: Origin) -> Floats | None:
    marks = _marks(origin)
    if "," in marks and text.str.contains(".", literal=True).any():
        return None
    if marks == ",":
        text = text.str.replace(",", ".", literal=True)
    values = text.str.strip_chars().cast(float, strict=False)
    unread = text.filter(values.is_null()).unique()
    return values.to_numpy() if all(map(is_empty, unread)) else None


def _read_spelled(column: Column, settled: str | None) -> tuple[Floats, str | None]:
    cells, codes = column.distinct
    marks = column.origin.options.decimal or ".,"
    readings = {mark: [parse_number(cell, mark) for cell in cells] for mark in marks}
    unread = {mark: np.array([v is None for v in readings[mark]], bool)[codes] for mark in marks}
    values = {mark: np.array(readings[mark], dtype=np.float64)[codes] for mark in marks}
    ranked = sorted(marks, key=lambda mark: unread[mark].sum())
    best, other = ranked[0], ranked[-1]
    if unread[best].any():
        raise column.error_at(
            unread[best],
            "is not a number like the rest. Correct it or leave it empty; "
            "if the column does not hold numbers, fit with its kind in `types`.",
        )
    _check_one_currency(column)
    # Cells such as 1.234 read well under both marks, but differently.
    two_ways = (values[best] != values[other]) & ~np.isnan(values[other])
    if best == other or unread[other].sum() >= max(two_ways.sum(), 1):
        return values[best], best
    if not two_ways.any():
        return values[best], None
    usual = _usual_mark(column, settled)
    if usual is None and unread[other].sum() > two_ways.sum() / 20:
        usual = best
    if usual is None or unread[usual].any():
        raise column.error_at(
            unread[other] if unread[other].any() else two_ways,
            "leaves it open which is the decimal mark and which separates thousands. "
            'Correct it, or set `decimal` to "." or ",".',
        )
    return values[usual], usual


def _usual_mark(column: Column, settled: str | None) -> str | None:
    """The decimal mark to expect, for a column whose own cells do not clearly show one."""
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
        raise column.error_at(
            (signs != "") & (signs != signs[signs != ""][0]),
            "is in another currency than the rows above it. Convert the column to one currency.",
        )


def _check_large(column: Column, values: Floats) -> None:
    if np.isinf(values).any():
        raise column.error_at(np.isinf(values), "is infinite. Correct it or leave it empty.")
    cells, codes = column.distinct
    rounded = np.array([_is_rounded(cell) for cell in cells])
    if rounded.any():
        raise column.error_at(
            rounded[codes],
            "would lose precision: float64 holds integers exactly only up to 2^53. Subtract an "
            "offset or use a larger unit; if it is an identifier, leave it out with `ignore`.",
        )


def _is_rounded(cell: Cell) -> bool:
    if isinstance(cell, str) and _INTEGER.fullmatch(cell.strip()):
        cell = int(cell)
    return isinstance(cell, int) and float(cell) != cell
