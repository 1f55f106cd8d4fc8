"""Single cells: when one is empty, when two are the same, and how a message shows one."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime, time
from typing import Any

import numpy as np
from numpy.typing import NDArray

Cell = bool | int | float | str | date | None
Label = bool | int | float | str  # of a class
Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]

EMPTY_MARKS = ("", "NA", "N/A", "#N/A", "NaN", "null", "?")
TRUTH = {
    **dict.fromkeys(("true", "yes", "t", "y", "1"), 1.0),
    **dict.fromkeys(("false", "no", "f", "n", "0"), 0.0),
}

_EMPTY_KEYS = {mark.casefold() for mark in EMPTY_MARKS}
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_LONG_FRACTION = re.compile(r"-?(?=[0-9.]{14})[0-9]{1,7}\.[0-9]{1,20}(e-[0-9][0-9])?")
_SHOWN_CHARACTERS = 40
_SHOWN_ITEMS = 5


def is_empty(cell: Cell) -> bool:
    if isinstance(cell, str):
        return cell.strip().casefold() in _EMPTY_KEYS
    return cell is None or cell != cell


def canonical_text(cell: Cell) -> str:
    """The cell as text that is the same whichever format carried it; "" when empty."""
    return "" if is_empty(cell) else _as_text(cell)


def level_text(cell: Cell) -> str:
    """The same for a category, where `NA` may be a level, and a float32 0.2 is 0.2."""
    if cell is None or cell != cell:
        return ""
    text = _as_text(cell)
    if _LONG_FRACTION.fullmatch(text) and float(np.float32(text)) == float(text):
        return repr(float(str(np.float32(text))))
    return text


def _as_text(cell: Cell) -> str:
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, datetime) and cell.time() == time.min:
        cell = cell.date()
    text = str(cell).strip()
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def normalize(text: str) -> str:
    """Text without what matching ignores: case, padding, runs of space, and Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    return " ".join(text.casefold().replace("\0", " ").split())


def key_of(cell: Cell) -> str:
    """Equal for cells that are the same category."""
    return normalize(canonical_text(cell))


def level_key(cell: Cell) -> str:
    """Equal for cells that are the same level, with marks such as `NA` kept."""
    return normalize(level_text(cell))


def quote(value: object) -> str:
    """A user's value for a message: quoted, short, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…")


def quote_list(values: Sequence[object]) -> str:
    rest = len(values) - _SHOWN_ITEMS
    return ", ".join(map(quote, values[:_SHOWN_ITEMS])) + (f" and {rest:,} more" * (rest > 0))


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}" + "s" * (n != 1)
