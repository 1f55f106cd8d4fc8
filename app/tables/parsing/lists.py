"""Python lists as arrays, a few times quicker than NumPy makes them."""

import struct
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np

from app.tables.parsing.cells import Floats

Numbers = list[float | None]
# Beyond this, lists are taken one by one, so that a gap slows only its own.
LONG_LIST = 100


def floats_of(cells: list[Any]) -> Floats | None:
    """NaN for None. None if a cell is anything else but a number, such as true or "1"."""
    try:
        return packed(msgspec.convert(cells, Numbers))
    except msgspec.ValidationError:
        return None


def packed(numbers: Numbers) -> Floats:
    values = np.empty(len(numbers))
    try:
        struct.pack_into(f"{len(numbers)}d", values, 0, *numbers)  # type: ignore[arg-type]
    except struct.error:
        values[:] = numbers
    return values


def looked_up(table: Mapping[Any, int], cells: Sequence[Any] | None) -> np.ndarray[Any, Any] | None:
    """None unless the table has every cell."""
    if not cells:
        return None
    try:
        found = itemgetter(*cells)(table) if len(cells) > 1 else [table[cells[0]]]
    except (KeyError, TypeError):
        return None
    return np.frombuffer(struct.pack(f"{len(cells)}i", *found), np.intc)
