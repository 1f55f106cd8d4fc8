"""The marks that mean an empty cell: the usual ones, or those of the `missing` option."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from app.tables.parsing.cells import Cell, is_empty, level_key

# Among words these may well be a level. Among numbers and dates they can only be a gap.
_GAP = re.compile(
    r"[$€£]? ?[-‐–—−]{1,5} ?[€%]?|[._*?…:/]{1,5}|none|nil|missing|undefined|nat|-nan|\\n|\.[a-z]"
    r"|[<(\[](na|null|blank|empty|missing)[>)\]]|n\.? ?a\.?|n[./]? ?d\.?|n\.?/a\.?|k\.a\.|#{2,}"
    r"|#(div/0|value|ref|name|num|null|spill|calc|error|nv|wert|zahl|bezug)[!?]?|err:\d{3}"
    r"|0000-00-00( 00:00:00)?"
)
_REGION_CODES = {"EU", "EMEA", "APAC", "APJ", "LATAM", "ANZ", "MEA"}


@dataclass(frozen=True)
class Marks:
    given: frozenset[str] | None = None  # normalized; None leaves it to the usual marks

    def is_empty(self, cell: Cell) -> bool:
        """In a column of any type."""
        if self.given is None:
            return is_empty(cell)
        return level_key(cell) in self.given

    def is_gap(self, cell: Cell) -> bool:
        """In a column of numbers, dates or booleans."""
        if self.is_empty(cell):
            return True
        is_short = self.given is None and isinstance(cell, str) and len(cell) < 20
        return is_short and _GAP.fullmatch(str(cell).strip().lower()) is not None

    @cached_property
    def numbers(self) -> list[float]:
        """The given marks that are numbers, which match however a cell spells them."""
        values = []
        for mark in self.given or ():
            with suppress(ValueError):
                values.append(float(mark))
        return values


@lru_cache(maxsize=64)
def marks_of(missing: tuple[str, ...] | None) -> Marks:
    return Marks(None if missing is None else frozenset(map(level_key, ("", *missing))))


def na_is_a_code(other_levels: list[str]) -> bool:
    """Whether `NA` stands among codes of its own kind, for North America or Namibia."""
    if not _REGION_CODES.isdisjoint(other_levels):
        return True
    pairs = (len(level) == 2 and level.isalpha() and level.isupper() for level in other_levels)
    return len(other_levels) > 2 and all(pairs)
