"""What a column holds, judged from its cells. Only training asks."""

import re
from collections.abc import Callable
from typing import Literal

import numpy as np

from app.tables.column import Column, cached
from app.tables.parsing.cells import Cell, Indices, canonical_text, is_empty, key_of, normalize
from app.tables.parsing.dates import is_date, machine_dates
from app.tables.parsing.numbers import is_number, plain_numbers

Kind = Literal["number", "boolean", "date", "category", "text", "identifier"]

_BOOLEAN_WORDS = {"true", "false", "yes", "no"}
_BOOLEAN_LETTERS = ({"y", "n"}, {"t", "f"})
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|index|idx|__index_level_\d+__|unnamed[\W_]*\d*|\.\.\.1|#"
    r"|row[\W_]?(id|no|nr|num|number|names?)?)|.*[a-z](Id|ID)"
)
# With fewer values than this, all being different says little.
_MANY_VALUES = 20
_CHEAP_LEVELS = 1_000
_JUDGED_VALUES = 200


@cached
def kind_of(column: Column) -> Kind:
    """A column that is mostly numbers or dates is one, so that its other cells are refused."""
    if column.native_numbers is not None or plain_numbers(column) is not None:
        return "number"
    if machine_dates(column) is not None:
        return "date"
    values, counts = _filled_values(column)
    judged, judged_counts = _evenly_spread(values, counts)
    if not values or _mostly(is_number, judged, judged_counts):
        return "number"
    if _mostly(
        lambda cell: is_date(cell, column.origin.options.date_format), judged, judged_counts
    ):
        return "date"
    keys = set(map(key_of, values))
    if keys <= _BOOLEAN_WORDS or keys in _BOOLEAN_LETTERS:
        return "boolean"
    n_levels = len(keys)
    if 2 * n_levels <= counts.sum():
        return "category"
    n_words = np.median([len(canonical_text(value).split()) for value in judged])
    if n_levels < _MANY_VALUES:
        return "text" if n_words >= 4 and n_levels >= 5 else "category"
    if n_words >= 2:
        return "text"
    # A code that comes back now and then still tells something, if it is cheap to keep.
    recurs = n_levels <= min(0.8 * counts.sum(), _CHEAP_LEVELS)
    return "category" if recurs else "identifier"


def is_identifier_by_name(name: str, column_named: Callable[[str], Column]) -> bool:
    """Named like one, and holding whole numbers or words that hardly repeat."""
    if len(name) > 100 or not _IDENTIFIER_NAME.fullmatch(name.strip() or "unnamed"):
        return False
    column = column_named(name)
    numbers = column.native_numbers
    if numbers is None:
        numbers = plain_numbers(column)
    if numbers is not None:
        if (numbers != np.floor(numbers)).any():
            return False
        if np.abs(numbers).max(initial=0) < 1e15:
            return len(np.unique(numbers)) > 0.9 * len(numbers)
    return len({normalize(str(value)) for value in column.distinct[0]}) > 0.9 * len(column.cells)


def _filled_values(column: Column) -> tuple[list[Cell], Indices]:
    values, codes = column.distinct
    filled = [code for code, value in enumerate(values) if not is_empty(value)]
    return [values[code] for code in filled], np.bincount(codes, minlength=len(values))[filled]


def _evenly_spread(values: list[Cell], counts: Indices) -> tuple[list[Cell], Indices]:
    """Few enough values to judge quickly, chosen whatever the order of the rows."""
    if len(values) <= _JUDGED_VALUES:
        return values, counts
    order = np.array(sorted(range(len(values)), key=list(map(str, values)).__getitem__))
    rows = np.linspace(1, counts.sum(), _JUDGED_VALUES)
    chosen, times = np.unique(
        order[np.searchsorted(counts[order].cumsum(), rows)], return_counts=True
    )
    return [values[code] for code in chosen], times


def _mostly(passes: Callable[[Cell], bool], values: list[Cell], counts: Indices) -> bool:
    """By rows, or by values: one placeholder in most rows does not make numbers a category."""
    passed = np.array([passes(value) for value in values])
    by_rows = 2 * counts[passed].sum() > counts.sum()
    return bool(by_rows or (passed.sum() >= _MANY_VALUES / 2 and passed.mean() > 0.8))
