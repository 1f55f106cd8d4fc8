"""A category gives one indicator per level."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from app.errors import Notice, TooLarge
from app.tables.column import Column
from app.tables.limits import MAX_LEVELS, check_sparse_size
from app.tables.parsing.cells import (
    Cell,
    Floats,
    canonical_text,
    counted,
    key_of,
    normalize,
    quote,
    quote_list,
)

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
                f"Column {quote(self.name)} has more than {MAX_LEVELS:,} categories. "
                "Merge the rare ones, or leave the column out with `ignore`."
            )

    @classmethod
    def of(cls, column: Column, weights: Floats) -> LevelTally:
        values, codes = column.distinct
        totals = np.bincount(codes, weights, len(values)).tolist()
        return cls(column.name, summed(zip(map(canonical_text, values), totals, strict=True)))

    def __add__(self, other: LevelTally) -> LevelTally:
        return LevelTally(self.name, summed([*self.weights.items(), *other.weights.items()]))

    def levels(self) -> Levels:
        """Each level takes its commonest spelling."""
        levels = self._spellings
        weights = np.array([sum(self.weights[text] for text in level) for level in levels])
        return Levels([level[0] for level in levels], weights / weights.sum())

    def merged_spellings(self) -> list[str]:
        """Those of one level that has several, if any has."""
        return next((level for level in self._spellings if len(level) > 1), [])

    @cached_property
    def _spellings(self) -> list[list[str]]:
        by_key = defaultdict(list)
        for text in sorted(self.weights, key=lambda text: (-self.weights[text], text)):
            by_key[normalize(text)].append(text)
        return [by_key[key] for key in sorted(by_key)]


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
        return {
            text: i for i, level in enumerate(self.levels) for text in (level, normalize(level))
        }

    def position(self, cell: Cell) -> int:
        """-1 for a level that training never saw."""
        found = self._positions.get(cell)
        return self._positions.get(key_of(cell), -1) if found is None else found

    def describe(self) -> dict[str, Any]:
        levels = [level or None for level in self.levels]
        return {"levels": levels, "frequencies": self.frequencies.tolist()}


def one_hot(categories: list[Levels], columns: list[Column]) -> tuple[csr_array, list[Notice]]:
    """Indicators for all these columns. An unseen level takes the training frequencies."""
    from scipy import sparse

    starts = np.cumsum([0, *(len(each.levels) for each in categories)]).tolist()
    n_rows, width = len(columns[0].cells), starts[-1]
    # An unseen level of column j first gets an indicator of its own, at width + j.
    positions = np.empty((n_rows, len(columns)), dtype=np.int32)
    notices, n_spread = [], 0
    for j, (levels, column) in enumerate(zip(categories, columns, strict=True)):
        values, codes = column.distinct
        found = np.array([levels.position(value) for value in values], dtype=np.int32)
        positions[:, j] = np.where(found < 0, width + j, starts[j] + found)[codes]
        if unseen := [values[code] for code in np.flatnonzero(found < 0)]:
            n_unseen = int(np.count_nonzero((found < 0)[codes]))
            n_spread += n_unseen * len(levels.levels)
            check_sparse_size(n_spread, f"The unseen categories of {quote(column.name)}")
            notices.append(_unseen_notice(column.name, unseen, n_unseen))

    row_starts = np.arange(0, positions.size + 1, len(columns), dtype=np.int32)
    shape = n_rows, width + len(columns) if notices else width
    indicators = sparse.csr_array((np.ones(positions.size), positions.ravel(), row_starts), shape)
    if not notices:
        return indicators, []
    frequencies = np.concatenate([each.frequencies for each in categories])
    spread = sparse.csr_array((frequencies, np.arange(width), starts), (len(columns), width))
    indicators = indicators @ sparse.vstack([sparse.eye_array(width, format="csr"), spread])
    indicators.sort_indices()
    return indicators, notices


def _unseen_notice(name: str, cells: list[Cell], n_rows: int) -> Notice:
    levels = sorted({canonical_text(cell) or "(missing)" for cell in cells})
    message = (
        f"Column {quote(name)} has categories that training never saw, in "
        f"{counted(n_rows, 'row')}: {quote_list(levels)}. They count as the average category."
    )
    return Notice("unseen_category", message)


def summed(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    """The total for each key, from pairs of key and amount."""
    totals: dict[str, float] = {}
    for key, amount in pairs:
        totals[key] = totals.get(key, 0.0) + amount
    return totals
