"""Large JSON bodies, whose lists of numbers simdjson copies straight into arrays.

This is only a shortcut. It gives up on anything unusual, and the ordinary parser then either
reads the body or says what is wrong with it.
"""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import simdjson

from app.tables.io.plain_json import decode_value
from app.tables.parsing.cells import Floats
from app.tables.parsing.numbers import EXACT_INTEGERS

_UNUSUAL = (ValueError, RuntimeError, TypeError, LookupError, AttributeError)
# From these sizes on, arrays repay their fixed costs.
LEAST_BYTES, _COLUMNS_BYTES = 2**11, 2**15
_ROWS = re.compile(rb'"X":\s*(\{|\[\s*\{)')
_SEARCHED_BYTES = 2**12
_CACHE_SIZED = 1 << 18
_MOST_KEYS = 2000  # simdjson finds a key by scanning, which is quadratic over an object


def parse_with_arrays(body: bytes) -> dict[str, Any] | None:
    """The body, with arrays for a matrix in `X` or `y` and for number columns in `X`."""
    named = _ROWS.search(body, 0, _SEARCHED_BYTES)
    if named and (named[1] != b"{" or len(body) < _COLUMNS_BYTES):
        return None
    with suppress(*_UNUSUAL):
        document: Any = simdjson.Parser().parse(body)
        if not isinstance(document, simdjson.Object) or len(document) > _MOST_KEYS:
            return None
        reader = _Reader()
        fields: dict[str, Any] = {}
        for key in document:
            value: Any = document[key]
            if key == "X" and isinstance(value, simdjson.Object):
                if len(value) > _MOST_KEYS:
                    return None
                fields[key] = {name: reader.column(value[name]) for name in value}
            elif key == "X" or (key == "y" and isinstance(value[0], simdjson.Array)):
                fields[key] = reader.matrix(value)
            else:
                fields[key] = reader.plain(value)
        # A buffer flattens nested lists silently, but they leave brackets unaccounted for.
        if reader.accounts_for(_count_brackets(body)):
            return fields
    return None


class _Reader:
    """Reads simdjson's values, and counts the opening brackets that they should have had."""

    def __init__(self) -> None:
        self.n_brackets = 0
        self.listed: list[Any] = []  # the columns that became lists

    def accounts_for(self, n_brackets: int) -> bool:
        others = n_brackets - self.n_brackets
        return not others or others == sum(_count_brackets(c.mini) - 1 for c in self.listed)

    def matrix(self, rows: Any) -> Floats:
        values = _floats(rows)
        (width,) = set(map(len, rows))
        self.n_brackets += 1 + len(rows)
        return values.reshape(len(rows), width)

    def column(self, cells: Any) -> Any:
        readers = {int: (_integers, _floats), float: (_floats,)}
        for read in readers.get(type(cells[0]), ()):
            with suppress(TypeError, ValueError):
                values = read(cells)
                self.n_brackets += 1
                return values
        self.n_brackets += 1
        self.listed.append(cells)
        return cells.as_list()

    def plain(self, value: Any) -> Any:
        if not hasattr(value, "mini"):
            return value
        text = value.mini
        self.n_brackets += _count_brackets(text)
        return decode_value(text)


def _integers(array: Any) -> Any:
    return np.frombuffer(array.as_buffer(of_type="i"), dtype=np.int64)


def _floats(array: Any) -> Floats:
    values = np.frombuffer(array.as_buffer(of_type="d"))
    with np.errstate(over="ignore"):
        if values @ values >= EXACT_INTEGERS**2 and np.abs(values).max() >= EXACT_INTEGERS:
            raise ValueError("an integer may have been rounded")
    return values


def _count_brackets(text: bytes) -> int:
    """Ten times as fast as bytes.count."""
    codes = np.frombuffer(text, dtype=np.uint8)
    starts = range(0, len(codes), _CACHE_SIZED)
    return sum(int(np.count_nonzero(codes[i : i + _CACHE_SIZED] == ord("["))) for i in starts)
