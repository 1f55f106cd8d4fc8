"""A category gives one indicator per level. An unseen level takes the training frequencies."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from app.errors import Notice, TooLarge
from app.tables.column import Column
from app.tables.encoding.base import (
    Batch,
    Cells,
    FeatureNames,
    Flags,
    Output,
    SingleColumnEncoder,
    column_totals,
)
from app.tables.encoding.findings import Findings
from app.tables.encoding.sparse import Indicators
from app.tables.limits import MAX_LEVELS
from app.tables.parsing.cells import (
    Cell,
    Floats,
    counted,
    level_key,
    level_text,
    normalize,
    quote,
    quote_list,
)
from app.tables.parsing.lists import looked_up
from app.tables.parsing.missing import Marks, na_is_a_code

# Good and Turing: new rows bring new levels about as often as training rows had one to themselves.
_OPEN_SHARE, _FEWEST_LONE_LEVELS = 0.01, 20


@dataclass(frozen=True)
class CategoryEncoder(SingleColumnEncoder):
    name: ClassVar[str] = "category"
    rank: ClassVar[int] = 2

    levels: list[str]  # "" is the level of empty cells
    frequencies: Floats
    pads_numbers: bool = False  # the number 2134 is the level 02134, as a number has no zeros
    is_open: bool = False  # new levels are routine, as of customers, and make no row unusual

    @staticmethod
    def statistics(name: str, column: Column, reader: None, weights: Floats | None) -> LevelCounts:
        return LevelCounts.of(name, column, weights)

    def feature_names(self) -> FeatureNames:
        names = [(self.column, f"={level or '(missing)'}") for level in self.levels]
        return FeatureNames(sparse=names)

    def encode(self, batch: Batch, output: Output) -> None:
        if (known := looked_up(self._positions, batch.plain_cells(self.column))) is not None:
            output.sparse.append(Indicators(known, len(self.levels), is_complete=True))
            return
        column = batch.column(self.column)
        (cells, codes), marks = column.distinct, column.origin.marks
        found = np.array([self._position(cell, marks) for cell in cells], dtype=np.int32)
        positions, fallback = found[codes], None
        if unseen := [cells[code] for code in np.flatnonzero(found < 0)]:
            fallback, findings = self.frequencies, output.findings
            (findings.newcomers if self.is_open else findings.unseen)[self.column] = positions < 0
            levels = {"(missing)" if marks.is_empty(cell) else level_text(cell) for cell in unseen}
            message = (
                f"Column {quote(column.name)} has categories that training never saw, in "
                f"{counted(int(np.count_nonzero(positions < 0)), 'row')}: "
                f"{quote_list(sorted(levels))}. They count as the average category."
            )
            findings.notices.append(Notice("unseen_category", message))
        output.sparse.append(Indicators(positions, len(self.levels), fallback, not unseen))

    def encode_row(self, cells: Cells, row: int, dense: list[Any], flags: Flags) -> int:
        cell = cells[self.column][row]
        position = self._positions.get(cell)
        return self._positions[level_key(cell)] if position is None else position

    def describe(self) -> dict[str, dict[str, Any]]:
        levels = [level or None for level in self.levels]
        return {self.column: {"levels": levels, "frequencies": self.frequencies.tolist()}}

    @cached_property
    def _positions(self) -> dict[Cell, int]:
        """By key, and by usual spelling, which spares most cells the work of folding."""
        by_key: dict[Cell, int] = {level_key(level): i for i, level in enumerate(self.levels)}
        by_key |= {None: by_key[""]} if "" in by_key else {}
        return by_key | {level: i for i, level in enumerate(self.levels)}

    @cached_property
    def _unpadded(self) -> dict[float, int]:
        return {int(level): i for i, level in enumerate(self.levels) if level[:300].isdecimal()}

    def _position(self, cell: Cell, marks: Marks) -> int:
        """-1 for a level that training never saw."""
        if marks.given is not None and marks.is_empty(cell):
            cell = ""
        position = self._positions.get(cell)
        if position is None:
            position = self._positions.get(level_key(cell))
        if position is None and marks.is_empty(cell):
            position = self._positions.get("")
        if position is None and self.pads_numbers and type(cell) in (int, float):
            position = self._unpadded.get(cell)  # type: ignore[arg-type]
        return -1 if position is None else position


@dataclass(frozen=True)
class LevelCounts:
    """The weight of each spelling in a column."""

    column: str
    weights: dict[str, float]
    marks: Marks

    def __post_init__(self) -> None:
        if len(self.weights) > MAX_LEVELS:
            raise TooLarge(
                f"Column {quote(self.column)} has more than {MAX_LEVELS:,} categories. "
                "Merge the rare ones, or leave the column out with `ignore`."
            )

    @classmethod
    def of(cls, name: str, column: Column, weights: Floats | None) -> LevelCounts:
        totals = column_totals(column, weights).tolist()
        pairs = zip(map(level_text, column.distinct[0]), totals, strict=True)
        return cls(name, _summed(pairs), column.origin.marks)

    def __add__(self, other: LevelCounts) -> LevelCounts:
        weights = _summed([*self.weights.items(), *other.weights.items()])
        return LevelCounts(self.column, weights, self.marks)

    def encoder(self, findings: Findings) -> CategoryEncoder | None:
        """Each level takes its commonest spelling."""
        empty = {text for text in self.weights if self.marks.is_empty(text)}
        others = [text for text in self.weights if text not in empty]
        if not others:
            return None
        # Beside blank cells, or among codes like it, NA is a name.
        could_be = self.marks.given is None and "NA" in empty
        if could_be and (empty == {"", "NA"} or na_is_a_code(others)):
            empty.remove("NA")
            message = "NA is a category in {columns}. If it means an empty cell, set `missing`."
            findings.remark("na_category", message, self.column)
        weights = _summed(("" if text in empty else text, w) for text, w in self.weights.items())
        by_key = defaultdict(list)
        for text in sorted(weights, key=lambda text: (-weights[text], text)):
            by_key[normalize(text)].append(text)
        spellings = [by_key[key] for key in sorted(by_key)]
        if merged := next((level for level in spellings if len(level) > 1), None):
            message = (
                "In {columns}, spellings that differ only in case or spacing are one category, "
                "such as {cell}."
            )
            findings.remark("merged_categories", message, self.column, quote_list(merged))
        totals = np.array([sum(weights[text] for text in level) for level in spellings])
        are_codes = all(map(str.isdecimal, others)) and len(set(map(len, others))) == 1
        levels = [level[0] for level in spellings]
        n_lone = np.count_nonzero(totals == 1)
        is_open = bool(n_lone >= max(_OPEN_SHARE * totals.sum(), _FEWEST_LONE_LEVELS))
        return CategoryEncoder(self.column, levels, totals / totals.sum(), are_codes, is_open)


def _summed(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for key, amount in pairs:
        totals[key] = totals.get(key, 0.0) + amount
    return totals
