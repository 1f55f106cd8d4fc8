"""What a column's name adds to its cells: row numbers, identifiers, codes and counted time."""

import re
from collections.abc import Callable

import numpy as np

from app.tables.column import Column
from app.tables.encoding.columns import Kind
from app.tables.limits import MAX_LEVELS
from app.tables.parsing.cells import Floats, normalize
from app.tables.parsing.numbers import parse_number
from app.tables.parsing.plain_numbers import plain_numbers
from app.tables.parsing.type_inference import CHEAP_LEVELS, MANY_VALUES, is_padded

_ID = r"(?i:(.*[\W_])?(id|uuid|guid))|.*[a-z](Id|ID)"
_INDEX = (
    r"(?i:index|idx|__index_level_\d+__|unnamed[\W_]*\d*|\.\.\.1|#"
    r"|row[\W_]?(id|no|nr|num|number|names?)?)"
)
_COUNTER = (
    r"(?i:(s|sl|sr|ser|serial|seq|line|rec|record|obs|case|entry|lfd)[\W_]*(no|nr|num|number|#)\.?"
    r"|(no|nr|n[°º]|№|sn|s/n)\.?|serial|seq|obs|record|level_0|unnamed[\W_]*0\.\d)"
)
_CODE = r"(?i:.*(zip|postal|plz|fips|code).*)"
_TIME = r"(?i:(.*[\W_])?(date|datetime|time|timestamp|ts|epoch|at)([\W_].*)?)|.*[a-z](Date|Time|At)"
_DATE = r"(?i:(.*[\W_])?date([\W_].*)?)|.*[a-z]Date"
_EXACT_DIGITS = 1e15


def kind_by_name(name: str, column_named: Callable[[str], Column]) -> Kind | None:
    """None if the cells alone are to decide."""
    text = name.strip() or "unnamed"
    if len(text) > 100 or not _ANY_NAME.fullmatch(text):
        return None
    found = (rule(column_named(name)) for pattern, rule in _RULES if re.fullmatch(pattern, text))
    return next(filter(None, found), None)


def holds_epoch_milliseconds(column: Column) -> bool:
    """As pandas writes dates in JSON. So many whole minutes are no chance, whatever the name."""
    head = (parse_number(cell, ".") for cell in column.first)
    if any(number is None or number % 60_000 > 0 for number in head):
        return False
    numbers = _whole_numbers(column)
    if numbers is None or not 1e11 < np.abs(numbers).max(initial=0) < 4e12:
        return False
    step = 86_400_000 if len(np.unique(numbers)) < MANY_VALUES / 2 else 60_000
    return not (numbers % step).any()


def _whole_numbers(column: Column) -> Floats | None:
    """Of the filled cells, if all are."""
    numbers = plain_numbers(column)
    if numbers is None:
        return None
    filled: Floats = numbers[~np.isnan(numbers)]
    are_whole = (filled == np.floor(filled)) & (np.abs(filled) < 1e300)
    return filled if len(filled) and are_whole.all() else None


def _distinct(column: Column) -> Kind | None:
    """Whole numbers or words that hardly repeat."""
    numbers = _whole_numbers(column)
    if numbers is None and plain_numbers(column) is not None:
        return None
    if numbers is not None and np.abs(numbers).max() < _EXACT_DIGITS:
        n_different = len(np.unique(numbers))
    else:
        n_different = len({normalize(str(value)) for value in column.distinct[0]})
    return "identifier" if n_different > 0.9 * len(column.cells) else None


def _repeated(column: Column) -> Kind | None:
    """A number that names a shop or a customer has no size."""
    numbers = _whole_numbers(column)
    if numbers is None:
        return None
    n_levels = len(np.unique(numbers))
    is_cheap = n_levels <= max(CHEAP_LEVELS, min(len(numbers) / 2, MAX_LEVELS))
    return "category" if is_cheap else "identifier"


def _counts_rows(column: Column) -> Kind | None:
    """Each number once, and few left out."""
    numbers = _whole_numbers(column)
    return _distinct(column) if numbers is not None and np.ptp(numbers) < 2 * len(numbers) else None


def _restarts(column: Column) -> Kind | None:
    """Counting up and starting again, as the index of joined tables does."""
    numbers = _whole_numbers(column)
    if numbers is None or len(numbers) < MANY_VALUES:
        return None
    return "identifier" if np.mean(np.diff(numbers) == 1) > 0.9 else None


def _padded(column: Column) -> Kind | None:
    """A reader that met no leading zero in the first rows has made numbers of the codes."""
    if column.origin.reread is None or column.native_numbers is None:
        return None
    return _repeated(column) if _whole_numbers(column) is not None and is_padded(column) else None


def _within(*spans: tuple[float, float]) -> Callable[[Column], Kind | None]:
    def rule(column: Column) -> Kind | None:
        numbers = plain_numbers(column)
        if numbers is None or not len(numbers):
            return None
        low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        return "date" if any(start <= low and high < end for start, end in spans) else None

    return rule


# The first rule that has a kind for a column of its name gives it.
_RULES: list[tuple[str, Callable[[Column], Kind | None]]] = [
    (f"{_ID}|{_INDEX}", _distinct),
    (_INDEX, _restarts),
    (_COUNTER, _counts_rows),
    (_ID, _repeated),
    (_CODE, _padded),
    (_TIME, _within((9e8, 2.2e9), (6e11, 2.2e12), (6e14, 2.2e15), (6e17, 2.2e18))),
    (_DATE, _within((30_000, 55_000))),
]
_ANY_NAME = re.compile("|".join(pattern for pattern, _ in _RULES))
