"""What a model keeps of its training rows' features: a weighted sample, and their mean.

The sample is a priority sample (Duffield, Lund and Thorup): each row has the key u/w, for a
uniform u and its weight w, and the lowest keys stay. Blocks are drawn from apart, a heavy row is
never missed, and a small table is kept whole.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.data.rows import Rows, Source
from app.learning.data.split_keys import GOLDEN_RATIO, scramble

MOST_ROWS, USUAL_VALUES = 1000, 100_000  # a megabyte, which takes no time to store
FEW_ROWS, MOST_VALUES = 64, 2_000_000  # a wide table may go that far to keep so many rows
SPARE = 1.2  # times as many rows are drawn as will stay

Drawn = tuple[Array, list[tuple[Rows, Array]]]  # Σ w·x, and some rows with their keys


@dataclass(frozen=True)
class Background:
    dense: Array
    sparse: Array | None  # (values, 3): the row, the sparse feature and the value of each
    weights: Array  # they add up to the weight of all the training rows
    mean: Array  # of each feature, over all the training rows

    @classmethod
    def of(cls, X: Features, weights: Array, mean: Array) -> Self:
        sparse = None
        if X.sparse is not None:
            entries = X.sparse.tocoo()
            sparse = np.column_stack([*entries.coords, entries.data])
        return cls(np.ascontiguousarray(X.dense), sparse, weights, mean)

    @staticmethod
    def of_rows(rows: Rows, seed: int) -> Background:
        sampler = Sampler.of(rows, float(rows.w.sum()), seed)
        return sampler.background(sampler.draw(rows))

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def X(self) -> Features:
        if self.sparse is None:
            return Features(self.dense)
        from scipy.sparse import csr_array

        places = tuple(self.sparse[:, :2].T.astype(np.int32))
        shape = len(self), len(self.mean) - self.dense.shape[1]
        return Features(self.dense, csr_array((self.sparse[:, 2], places), shape))

    def first(self, width: int) -> Self:
        """Of the first features only. Those left out must be sparse ones."""
        if width == len(self.mean):
            return self
        return self.of(self.X.first(width), self.weights, self.mean[:width])

    def with_rows(self, rows: Rows) -> Background:
        """For a model that has also learned from these rows."""
        own, added = float(self.weights.sum()), float(rows.w.sum())
        seed = int(np.float64(own).view(np.uint64))  # another at each update
        new = self.of_rows(rows, seed)
        X, w = Features.stack([self.X, new.X]), np.append(self.weights, new.weights)
        mean = self.mean + (new.mean - self.mean) * (added / (own + added))
        return _of_lowest(X, w, scramble(np.arange(len(w)), seed + 1) / w, mean, own + added)


@dataclass(frozen=True)
class Sampler:
    """Draws a background within a sweep that is made anyway, since a stream is slow to read."""

    weight: float  # of all the rows
    bound: float  # on the keys of the rows that are drawn
    is_keyed: bool  # whether the rows have sample keys, which do not depend on their order
    seed: int

    @classmethod
    def of(cls, rows: Source, weight: float, seed: int) -> Self:
        preview = rows.preview
        n_drawn = SPARE * _size(preview.X) + FEW_ROWS
        bound = n_drawn / weight if n_drawn < len(rows) else np.inf
        return cls(weight, bound, bool(np.ptp(preview.sample_key)), seed)

    def draw(self, block: Rows) -> Drawn:
        """Those of two blocks add up member by member."""
        keys = (block.sample_key if self.is_keyed else _spread(block.index, self.seed)) / block.w
        drawn = np.flatnonzero(keys < self.bound)
        total = block.X.transposed_times(block.w[:, None])[:, 0]
        return total, [(block[drawn], keys[drawn])] if len(drawn) else []

    def background(self, drawn: Drawn) -> Background:
        total, parts = drawn
        rows, keys = Rows.stack([rows for rows, _ in parts]), np.hstack([k for _, k in parts])
        w = np.maximum(rows.w, 1 / self.bound)
        return _of_lowest(rows.X, w, keys, total / self.weight, self.weight)


def _spread(index: Array, seed: int) -> Array:
    """Keys in [0, 1) that are even along any stretch of the rows, and quicker than a hash."""
    keys: Array = index * GOLDEN_RATIO
    keys += scramble(np.zeros(1), seed)
    keys -= np.floor(keys)
    return keys


def _size(X: Features) -> int:
    held = max(X.dense.shape[1] + (0 if X.sparse is None else 3 * X.sparse.nnz // len(X)), 1)
    return min(MOST_ROWS, max(USUAL_VALUES // held, min(FEW_ROWS, MOST_VALUES // held), 2))


def _of_lowest(X: Features, w: Array, keys: Array, mean: Array, weight: float) -> Background:
    order, size = np.argsort(keys), _size(X)
    kept = order[:size]
    least = 1 / float(keys[order[size]]) if len(order) > size else 0.0
    weights = np.maximum(w[kept], least)
    return Background.of(X[kept], weights * (weight / weights.sum()), mean)
