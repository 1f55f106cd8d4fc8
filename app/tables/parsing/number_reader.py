"""How a column of numbers is written: settled in training, stored, and applied to every cell."""

import re
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial

import numpy as np

from app.tables.column import Column, Origin, cached
from app.tables.parsing.cells import TRUTH, Cell, Floats, key_of, quote
from app.tables.parsing.conventions import choose_conventions
from app.tables.parsing.numbers import (
    EXACT_INTEGERS,
    SECONDS_IN,
    Quantity,
    are_of_time,
    is_sign,
    parse_quantity,
)
from app.tables.parsing.plain_numbers import plain_mark, plain_numbers

_EMPTY = Quantity(np.nan)
_MARKED = Quantity(np.nan, spelling="mark")
_DURATIONS = ("clock", "spans")
_INTEGER = re.compile(r"[+-]?\d{16,400}")
_NOT_A_NUMBER = (
    "is not a number like the rest. Correct it, leave it empty or list it in `missing`; "
    "if the column does not hold numbers, fit with its kind in `types`."
)
_OPEN_MARK = (
    "leaves it open which is the decimal mark and which separates thousands. "
    'Correct it, or set `decimal` to "." or ",".'
)


@dataclass(frozen=True)
class NumberReader:
    decimal: str | None = None  # for cells that read both ways
    unit: str = ""
    duration: bool = False  # `45 min` is then in seconds, like `0:45:00`
    truths: bool = False  # true and false count as 1 and 0
    is_share: bool = False  # 20% is then 0.2, not 20
    sheet_shares: bool = False  # the same, but only for a workbook's percentage format
    # Values that stand for another, or with None for an empty cell.
    substitutes: dict[float, float | None] = field(default_factory=dict, hash=False)

    @classmethod
    def infer(cls, column: Column) -> NumberReader:
        if column.native_numbers is not None:
            return PLAIN
        if plain_numbers(column) is not None:
            return cls(",") if plain_mark(column.origin) == "," else PLAIN
        top = [parse_quantity(cell, ".") or parse_quantity(cell, ",") for cell in column.first]
        if (
            len(top) > 2 and not any(top) and column.text_series is not None
        ):  # words: there is no need to try them all
            at = next(row for row in range(len(top) + 1) if column.cells[row] == column.first[0])
            raise column.error_at(np.arange(at + 1) == at, _NOT_A_NUMBER)
        decimal = _infer_decimal(column)
        counts = np.bincount(column.distinct[1], minlength=len(column.distinct[0])).tolist()
        pairs = zip(_quantities(column, decimal or "."), counts, strict=True)
        filled = [(each, n) for each, n in pairs if each and each.value == each.value]
        _check_magnitudes(column, decimal or ".")
        units: Counter[str] = Counter()
        for each, n in filled:
            units[each.unit] += n
        # A word after a few of the numbers is more likely a slip than the unit of all.
        are_worded = 2 * units[""] <= units.total()
        has_clock = any(each.spelling in _DURATIONS for each, _ in filled)
        if are_worded and (has_clock or are_of_time(units.keys() - {""})):
            return cls(decimal, "s", duration=True)
        names = sorted(unit for unit in units if unit and (are_worded or is_sign(unit)))
        return cls(decimal, max(names, key=units.__getitem__, default=""))

    def read(self, column: Column) -> Floats:
        """Finite floats, NaN where empty."""
        values = self._read(column)[0]
        substitutes = dict.fromkeys(column.origin.marks.numbers) | self.substitutes
        for value, substitute in substitutes.items():
            values = np.where(values == value, np.nan if substitute is None else substitute, values)
        if (np.abs(values) >= EXACT_INTEGERS).any():
            _check_large(column, values)
        return values

    def read_leniently(self, column: Column) -> Floats:
        """NaN too where `read` would refuse a cell."""
        mark = column.origin.options.decimal or self.decimal or "."
        pairs = zip(_quantities(column, mark), _quantities(column, "."), strict=True)
        found = [self._converted(first or second or _EMPTY) for first, second in pairs]
        values = np.array([each.value if self._takes(each) else np.nan for each in found])
        values[np.isin(values, [np.inf, -np.inf, *self.substitutes])] = np.nan
        return values[column.distinct[1]]

    def spellings(self, column: Column) -> dict[str, str]:
        """An example of each spelling in the column that is not a plain number's."""
        return self._read(column)[1]

    def trusts(self, origin: Origin) -> bool:
        """Whether the fast path takes the decimal mark that a cell would get on its own."""
        if origin.options.decimal or origin.delimiter == ",":
            return True
        return self.decimal in (None, plain_mark(origin))

    def _read(self, column: Column) -> tuple[Floats, dict[str, str]]:
        is_typed = column.native_numbers is not None and column.origin.delimiter is None
        if is_typed or self.trusts(column.origin):
            values = plain_numbers(column)
            if values is not None:
                return values, {}
        return _read_spelled(column, self)

    def _mark_alone(self, origin: Origin, cell: Cell) -> str | None:
        has_comma = "," in str(cell)
        if origin.delimiter == ",":
            return (self.decimal if has_comma else None) or "."
        return self.decimal or (None if has_comma or origin.delimiter == ";" else ".")

    def _converted(self, quantity: Quantity) -> Quantity:
        seconds = self.duration and SECONDS_IN.get("min" if quantity.unit == "m" else quantity.unit)
        return quantity._replace(value=quantity.value * seconds, unit="s") if seconds else quantity

    def _takes(self, quantity: Quantity) -> bool:
        if not quantity.unit:  # beside `1.2m`, a `250k` shows that the m is no unit
            return quantity.spelling != "magnitude" or not self.unit or is_sign(self.unit)
        return quantity.unit == self.unit or (not self.unit and is_sign(quantity.unit))


PLAIN = NumberReader()


@cached
def _quantities(column: Column, decimal: str) -> list[Quantity | None]:
    """The distinct cells under one decimal mark."""
    marks = column.origin.marks

    def parse(cell: Cell) -> Quantity | None:
        if marks.is_empty(cell):
            return _EMPTY
        return parse_quantity(cell, decimal) or (_MARKED if marks.is_gap(cell) else None)

    return list(map(parse, column.distinct[0]))


@cached
def _read_spelled(column: Column, reader: NumberReader) -> tuple[Floats, dict[str, str]]:
    (cells, codes), origin = column.distinct, column.origin
    readings = {mark: _quantities(column, mark) for mark in origin.options.decimal or ".,"}
    if reader.truths:
        truths = [Quantity(TRUTH[key]) if key in TRUTH else None for key in map(key_of, cells)]
        for mark, found in readings.items():
            readings[mark] = [a or b for a, b in zip(found, truths, strict=True)]
    by_cell = list(zip(*readings.values(), strict=True))
    if not all(map(any, by_cell)):
        raise column.error_at(~np.array(list(map(any, by_cell)))[codes], _NOT_A_NUMBER)
    chosen = choose_conventions(
        column,
        {mark: [each and each.value for each in found] for mark, found in readings.items()},
        partial(reader._mark_alone, origin),
        _OPEN_MARK,
        _ruled_out(origin, reader.decimal),
    )
    quantities = [
        reader._converted(found[i] or _EMPTY) for found, i in zip(by_cell, chosen, strict=True)
    ]
    _check_units(column, reader, quantities)
    values = np.array([each.value for each in quantities], dtype=np.float64)
    spellings: dict[str, str] = {}
    for cell, each in zip(map(str, cells), quantities, strict=True):
        if (spelling := each.spelling) != "plain":
            spelling = "clock" if reader.duration and spelling in ("unit", "spans") else spelling
            spellings[spelling] = min(cell, spellings.get(spelling, cell))
        if each.unit == "%":
            spellings["percent"] = ""
    by_format = reader.sheet_shares and column.name in origin.percent_cells
    if "percent" in spellings and (reader.is_share or by_format):
        values[[each.unit == "%" for each in quantities]] /= 100
        spellings["share"] = spellings.pop("percent")
    return values[codes], spellings


def _ruled_out(origin: Origin, settled: str | None) -> set[str]:
    """The decimal marks that the rest of the file speaks against."""
    if origin.delimiter == ",":
        return {"."} - {settled} if "," in origin.decimal_marks else set()
    return {".", ","} - {*origin.decimal_marks} if origin.decimal_marks else set()


def _infer_decimal(column: Column) -> str | None:
    """The mark that the column's cells show, or failing that its file."""
    (cells, codes), origin = column.distinct, column.origin
    marks = origin.options.decimal or ".,"
    readings = {mark: _quantities(column, mark) for mark in marks}
    unread = {mark: np.array([not each for each in readings[mark]], bool)[codes] for mark in marks}
    ranked = sorted(marks, key=lambda mark: unread[mark].sum())
    best, other = ranked[0], ranked[-1]
    if unread[best].any():
        raise column.error_at(unread[best], _NOT_A_NUMBER)
    if best == other:
        return best
    pairs = zip(readings[best], readings[other], strict=True)
    two_ways = np.array([bool(a and b and abs(a.value - b.value) > 0) for a, b in pairs], bool)
    two_ways = two_ways[codes]
    has_comma = any(isinstance(cell, str) and "," in cell for cell in cells)
    if not has_comma and (not two_ways.any() or "," not in origin.decimal_marks):
        return None  # as for plain numbers
    if unread[other].sum() >= max(two_ways.sum(), 1):
        return best
    if not two_ways.any():
        return None
    usual = origin.decimal_marks[0] if len(origin.decimal_marks) == 1 else None
    if usual is None and unread[other].sum() > two_ways.sum() / 20:
        usual = best
    if usual is None or unread[usual].any():
        raise column.error_at(unread[other] if unread[other].any() else two_ways, _OPEN_MARK)
    return usual


def _check_magnitudes(column: Column, decimal: str) -> None:
    """Among small plain numbers, 12B is a flat and not twelve billion."""
    found = [each or _EMPTY for each in _quantities(column, decimal)]
    are_bare = np.array([each.spelling == "magnitude" and not each.unit for each in found], bool)
    if 0 < 2 * are_bare.sum() < len(found):
        sizes = np.abs([each.value for each in found])
        if sizes[are_bare].min() > 1e4 * np.fmax.reduce(sizes[~are_bare]):
            raise column.error_at(are_bare[column.distinct[1]], _NOT_A_NUMBER)


def _check_units(column: Column, reader: NumberReader, quantities: list[Quantity]) -> None:
    codes = column.distinct[1]
    foreign = np.array([not reader._takes(each) for each in quantities], bool)
    if foreign.any() and not reader.unit:
        raise column.error_at(foreign[codes], _NOT_A_NUMBER)
    usual = reader.unit
    if not usual and len({each.unit for each in quantities} - {"", "%"}) > 1:
        units = np.array([each.unit.replace("%", "") for each in quantities])
        usual = next(filter(None, units[codes]))
        foreign = (units != "") & (units != usual)
    if foreign.any():
        raise column.error_at(
            foreign[codes],
            f"is in another unit or currency than the column's, {quote(usual)}. "
            "Convert the column to one, or fit with it as a category in `types`.",
        )


def _check_large(column: Column, values: Floats) -> None:
    if np.isinf(values).any():
        raise column.error_at(np.isinf(values), "is infinite. Correct it or leave it empty.")
    cells, codes = column.distinct
    rounded = np.array([_is_rounded(cell) for cell in cells])[codes] & ~np.isnan(values)
    if rounded.any():
        raise column.error_at(
            rounded,
            "would lose precision: float64 holds integers exactly only up to 2^53. Subtract an "
            "offset or use a larger unit; if it is an identifier, leave it out with `ignore`.",
        )


def _is_rounded(cell: Cell) -> bool:
    if isinstance(cell, str) and _INTEGER.fullmatch(cell.strip()):
        cell = int(cell)
    return isinstance(cell, int) and float(Decimal(cell)) != cell
