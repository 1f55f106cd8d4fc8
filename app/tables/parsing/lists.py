"""Python lists as arrays, a few times quicker than NumPy makes them."""

import struct
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import iadd, itemgetter
from typing import Any

import msgspec
import numpy as np

from app.tables.parsing.cells import Floats

Numbers = list[float | None]
# Beyond this, lists are taken one by one, so that a gap slows only its own.
_LONG_LIST = 100


def floats_of(cells: list[Any]) -> Floats | None:
    """NaN for None. None if a cell is anything else but a number, such as true or "1"."""
    try:
        numbers = msgspec.convert(cells, Numbers)
    except msgspec.ValidationError:
        return None
    values = np.empty(len(numbers))
    try:
        struct.pack_into(f"{len(numbers)}d", values, 0, *numbers)
    except struct.error:
        values[:] = numbers
    return values


def rows_of(columns: list[Any]) -> Floats | None:
    """The same for k lists or arrays, as (k, n)."""
    if len(columns[0]) <= _LONG_LIST and np.ndarray not in map(type, columns):
        values = floats_of(reduce(iadd, columns, []))
        return None if values is None else values.reshape(len(columns), -1)
    arrays = [floats_of(cells) if type(cells) is list else cells for cells in columns]
    return None if any(values is None for values in arrays) else np.array(arrays, np.float64)


def looked_up(table: Mapping[Any, int], cells: Sequence[Any] | None) -> np.ndarray[Any, Any] | None:
    """None unless the table has every cell."""
    if not cells:
        return None
    try:
        found = itemgetter(*cells)(table) if len(cells) > 1 else [table[cells[0]]]
    except KeyError, TypeError:
        return None
    return np.frombuffer(struct.pack(f"{len(cells)}i", *found), np.intc)
