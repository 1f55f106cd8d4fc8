"""A category gives one indicator per level."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from app.errors import Notice, TooLarge
from app.tables.cells import Cell, Floats, counted, fold, key_of, listed, shown, spelling
from app.tables.column import Column
from app.tables.limits import MAX_LEVELS, check_sparse_size

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class LevelTally:
    """The weight of each spelling in a column; two merge with `+`."""

    name: str
    weights: dict[str, float]

    def __post_init__(self) -> None:
        if len(self.weights) > MAX_LEVELS:
            raise TooLarge(
                f"Column {shown(self.name)} has more than {MAX_LEVELS:,} categories. "
                "Merge the rare ones, or leave the column out with `ignore`."
            )

    @classmethod
    def of(cls, column: Column, weights: Floats) -> LevelTally:
        values, codes = column.distinct
        totals = np.bincount(codes, weights, len(values)).tolist()
        return cls(column.name, summed(zip(map(spelling, values), totals, strict=True)))

    def __add__(self, other: LevelTally) -> LevelTally:
        return LevelTally(self.name, summed([*self.weights.items(), *other.weights.items()]))

    def settle(self) -> tuple[Levels | None, list[Notice]]:
        """Each level takes its commonest spelling. None if every cell was empty."""
        spellings = defaultdict(list)
        for text in sorted(self.weights, key=lambda text: (-self.weights[text], text)):
            spellings[fold(text)].append(text)
        if not any(spellings):
            return None, []
        levels = [spellings[key] for key in sorted(spellings)]
        weights = np.array([sum(self.weights[text] for text in level) for level in levels])
        notices = []
        if merged := [level for level in levels if len(level) > 1]:
            message = (
                f"In column {shown(self.name)}, spellings that differ only in case or spacing "
                f"are one category, such as {listed(merged[0])}."
            )
            notices.append(Notice("merged_categories", message))
        return Levels([level[0] for level in levels], weights / weights.sum()), notices


@dataclass(frozen=True)
class Levels:
    levels: list[str]  # "" is the level of empty cells
    frequencies: Floats

    @property
    def labels(self) -> list[str]:
        return [f"={level or '(missing)'}" for level in self.levels]

    @cached_property
    def _positions(self) -> dict[Cell, int]:
        """By key, and by usual spelling, which spares most cells the work of folding."""
        return {text: i for i, level in enumerate(self.levels) for text in (level, fold(level))}

    def position(self, cell: Cell) -> int:
        """-1 for a level that training never saw."""
        found = self._positions.get(cell)
        return self._positions.get(key_of(cell), -1) if found is None else found

    def encode(self, column: Column) -> tuple[csr_array, list[Notice]]:
        from scipy import sparse

        values, codes = column.distinct
        found = np.array([self.position(value) for value in values], dtype=np.int32)
        positions, n_rows, width = found[codes], len(codes), len(self.levels)
        n_unseen = int(np.count_nonzero(positions < 0))
        if not n_unseen:
            starts = np.arange(n_rows + 1, dtype=np.int32)
            return sparse.csr_array((np.ones(n_rows), positions, starts), (n_rows, width)), []
        check_sparse_size(n_unseen * width, f"The unseen categories of column {shown(column.name)}")
        rows = sparse.vstack([sparse.eye_array(width), self.frequencies[np.newaxis]], format="csr")
        unseen = sorted({spelling(values[i]) or "(missing)" for i in np.flatnonzero(found < 0)})
        message = (
            f"Column {shown(column.name)} has categories that training never saw, in "
            f"{counted(n_unseen, 'row')}: {listed(unseen)}. They count as the average category."
        )
        return rows[positions], [Notice("unseen_category", message)]

    def describe(self) -> dict[str, Any]:
        levels = [level or None for level in self.levels]
        return {"levels": levels, "frequencies": self.frequencies.tolist()}


def summed(pairs: Any) -> dict[str, float]:
    """The total for each key, from pairs of key and amount."""
    totals: dict[str, float] = {}
    for key, amount in pairs:
        totals[key] = totals.get(key, 0.0) + amount
    return totals
