"""What a column holds, judged from its cells. Only training asks."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.tables.column import Column, cached
from app.tables.encoding.columns import Kind
from app.tables.parsing.cells import Cell, Indices, canonical_text, key_of
from app.tables.parsing.date_reader import machine_dates
from app.tables.parsing.dates import SHORT_MONTH, is_date, parse_time
from app.tables.parsing.numbers import are_of_time, is_number, is_sign, parse_quantity
from app.tables.parsing.plain_numbers import plain_numbers

_BOOLEAN_WORDS = {"true", "false", "yes", "no"}
_BOOLEAN_LETTERS = ({"y", "n"}, {"t", "f"})
_LEADING_ZERO = r"^\s*0\d+\s*$"
_DURATION_NAME = re.compile(r"duration|elapsed|length|runtime|pace|\blap", re.IGNORECASE)
_MEASURES = frozenset(
    "mg kg lb oz ton mm cm km m in ft yd mi mile ml cc gal m2 m3 ft2 sqft sqm acre ha ms s min h d "  # noqa: SIM905
    "week month year °c °f ° km/h kmh kph mph m/ mpg kmpl hp bhp kw kwh rpm psi bar hpa kb mb gb "
    "tb hz mhz ghz mah kcal bpm mmhg ppm mg/l mg/dl db".split()
)
# With fewer values than this, all being different says little.
MANY_VALUES = 20
CHEAP_LEVELS = 1_000
_JUDGED_VALUES = 200
_EARLIEST_END_OF_DAY = 7 * 3600


@dataclass(frozen=True)
class _Values:
    """The different cells of a column that are not gaps, and the rows of each."""

    column: Column
    cells: list[Cell]
    counts: Indices

    @classmethod
    def of(cls, column: Column, is_empty: Callable[[Cell], bool]) -> _Values:
        cells, codes = column.distinct
        filled = [code for code, cell in enumerate(cells) if not is_empty(cell)]
        counts = np.bincount(codes, minlength=len(cells))[filled]
        return cls(column, [cells[code] for code in filled], counts)

    @cached_property
    def judged(self) -> tuple[list[Cell], Indices]:
        """Few enough to judge quickly, chosen whatever the order of the rows."""
        cells, counts = self.cells, self.counts
        if len(cells) <= _JUDGED_VALUES:
            return cells, counts
        order = np.array(sorted(range(len(cells)), key=list(map(str, cells)).__getitem__))
        rows = np.linspace(1, counts.sum(), _JUDGED_VALUES)
        chosen, times = np.unique(
            order[np.searchsorted(counts[order].cumsum(), rows)], return_counts=True
        )
        return [cells[code] for code in chosen], times

    def mostly(self, passes: Callable[[Cell], object]) -> bool:
        """By rows, or by values: one placeholder in most rows does not make numbers a category."""
        cells, counts = self.judged
        n_rows = n_rows_left = int(counts.sum())
        n_left = len(cells)
        for cell, count in zip(cells, counts.tolist(), strict=True):
            if not passes(cell):
                n_left, n_rows_left = n_left - 1, n_rows_left - count
                by_values = n_left >= MANY_VALUES / 2 and n_left / len(cells) > 0.8
                if not (by_values or 2 * n_rows_left > n_rows):
                    return False
        return n_rows > 0


@cached
def kind_of(column: Column) -> Kind:
    """A column that is mostly numbers or dates is one, so that its other cells are refused."""
    if has_leading_zeros(column):
        return _kind_of_words(column)
    if plain_numbers(column) is not None:
        return "number"
    if machine_dates(column) is not None:
        return "date"
    values = _Values.of(column, column.origin.marks.is_gap)
    if values.cells:
        for kind, holds in _KINDS:
            if holds(values):
                return kind
    return _kind_of_words(column)


def holds_times(column: Column) -> bool:
    """Times of day, which as a target are numbers like any duration."""
    return _Values.of(column, column.origin.marks.is_gap).mostly(parse_time)


def has_leading_zeros(column: Column) -> bool:
    """Digits alone, some with a zero in front: codes such as 02134."""
    if (text := column.text_series) is not None:
        could_be = all(cell.strip().isdecimal() for cell in column.first)
        if not could_be or not text.str.contains(_LEADING_ZERO).any():
            return False
    elif column.native_numbers is not None or not isinstance(column.cells, list):
        return False
    return is_padded(column)


def is_padded(column: Column) -> bool:
    if not all(canonical_text(cell).isdecimal() for cell in column.first):
        return False
    cells = [canonical_text(c) for c in column.distinct[0] if not column.origin.marks.is_gap(c)]
    if not all(map(str.isdecimal, cells)) or not any(re.match(_LEADING_ZERO, c) for c in cells):
        return False
    return not all(len(c) == 8 and is_date(c, column.origin.options.date_format) for c in cells)


def _are_truths(values: _Values) -> bool:
    if len(values.cells) > MANY_VALUES:
        return False
    keys = set(map(key_of, values.cells))
    return bool(keys & {"true", "false"}) and keys <= {"0", "1", *_BOOLEAN_WORDS}


def _are_dates(values: _Values) -> bool:
    date_format = values.column.origin.options.date_format
    if not values.mostly(lambda cell: is_date(cell, date_format)):
        return False
    # Jan-20 is January 2020, unless the column runs through the days of its months.
    short = [SHORT_MONTH.fullmatch(str(cell).strip().lower()) for cell in values.judged[0]]
    if date_format or not all(short):
        return True
    months, numbers = ({m[part] for m in short if m} for part in ("month", "year"))
    could_be_days = min(numbers) >= "01" and max(numbers) <= "31"
    return not (could_be_days and (len(numbers) > 27 or len(numbers) > 2 * len(months)))


def _are_times(values: _Values) -> bool:
    """Rather than durations, which are mostly short, or else may pass 24 hours."""
    if _DURATION_NAME.search(values.column.name) or not values.mostly(parse_time):
        return False
    latest, is_written_so = 0.0, True
    for cell in values.cells:
        moment = parse_time(cell)
        if moment is None and parse_quantity(cell, "."):
            return False
        latest = max(latest, moment.clock if moment else 0.0)
        is_written_so &= re.fullmatch(r"(?i)\d\d:\d\d|.*m\.?", str(cell).strip()) is not None
    return is_written_so or latest >= _EARLIEST_END_OF_DAY


def _are_quantities(values: _Values) -> bool:
    """Numbers with a unit, a magnitude or a limit, as against codes such as 4WD and 12B."""
    cells = values.judged[0]
    found = [q for cell in cells if (q := parse_quantity(cell, ".") or parse_quantity(cell, ","))]
    if len(found) < 3 or 2 * sum(each.spelling == "limit" for each in found) > len(found):
        return False
    units = Counter(each.unit for each in found if each.unit)
    are_known = all(unit in _MEASURES or is_sign(unit) for unit in units)
    are_known &= all(each.unit or each.spelling != "magnitude" for each in found)
    is_one = len(units) <= 1 or are_of_time(units)
    if len({each.value for each in found}) < MANY_VALUES / 2:
        return are_known and is_one and len(found) == len(cells)
    # Among this many, stray cells and a second unit are faults, to be refused by their place.
    n_strays = len(cells) - len(found)
    if not are_known:
        n_strays += units.total() - max(units.values(), default=0)
    could_be_levels = not are_known and 2 * len(values.cells) <= values.counts.sum()
    return n_strays <= (0 if could_be_levels else 0.2 * len(cells))


def _kind_of_words(column: Column) -> Kind:
    values = _Values.of(column, column.origin.marks.is_empty)
    if not values.cells:
        return "number"  # and left out as empty
    keys = set(map(key_of, values.cells))
    if keys <= _BOOLEAN_WORDS or keys in _BOOLEAN_LETTERS:
        return "boolean"
    n_levels, n_rows = len(keys), values.counts.sum()
    if 2 * n_levels <= n_rows:
        return "category"
    n_words = np.median([len(canonical_text(cell).split()) for cell in values.judged[0]])
    if n_levels < MANY_VALUES:
        return "text" if n_words >= 4 and n_levels >= 5 else "category"
    if n_words >= 2:
        return "text"
    # A code that comes back now and then still tells something, if it is cheap to keep.
    return "category" if n_levels <= min(0.8 * n_rows, CHEAP_LEVELS) else "identifier"


# The first that holds gives the kind.
_KINDS: list[tuple[Kind, Callable[[_Values], bool]]] = [
    ("boolean", _are_truths),
    ("number", lambda values: values.mostly(is_number)),
    ("date", _are_dates),
    ("date", _are_times),
    ("number", _are_quantities),
]
