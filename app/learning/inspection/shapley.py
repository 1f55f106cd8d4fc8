"""Shapley values of the columns of one row, against a background of training rows.

A set of columns is worth the mean prediction when they are the row's and the others are a
background row's. With few columns, every set is evaluated. Otherwise a walk changes a background
row into this one, a column at a time in a random order, and credits each column with its step. A
second walk takes the opposite order, which makes the pair exact for columns that act alone or in
twos. Each background row has its own order, so one pass over the background averages over both.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.inspection.mixtures import Mixer

FEWEST_PAIRS = 64
MOST_ENUMERATED = 2**15  # mixtures, where that is more than the walks would take


@dataclass(frozen=True)
class Plan:
    """How each row is explained. It follows from the model alone, and never from the batch."""

    n_background: int
    n_pairs: int  # of walks from each background row; 0 to evaluate every set
    n_mixtures: int

    @classmethod
    def of(cls, n_rows: int, n_columns: int, affordable: int, most_pairs: int) -> Self:
        """For a sample of so many rows, if about so many mixtures are `affordable`."""
        n_sets, pair = max(2 ** min(n_columns, 62) - 2, 0), 2 * max(n_columns - 1, 1)
        if n_rows * n_sets <= min(affordable, MOST_ENUMERATED):
            return cls(n_rows, 0, n_rows * n_sets)
        pairs = min(max(affordable // pair, FEWEST_PAIRS), most_pairs)
        n_rows = min(n_rows, pairs)
        if n_sets <= pairs // n_rows * pair:
            return cls(n_rows, 0, n_rows * n_sets)
        return cls(n_rows, pairs // n_rows, pairs // n_rows * n_rows * pair)


@dataclass(frozen=True)
class Shapley:
    starts: Array  # the prediction of each background row
    weights: Array
    n_columns: int
    orders: Array | None  # one for each pair of walks, from the background rows in turn

    @cached_property
    def base(self) -> Array:
        base: Array = self.weights @ self.starts
        return base

    def values(self, mixer: Mixer, x: Features, prediction: Array) -> Array:
        """(columns, outputs). They add up to the prediction less `base`."""
        if self.n_columns < 2:
            return np.tile(prediction - self.base, (self.n_columns, 1))
        return (self._by_sets if self.orders is None else self._by_walks)(mixer, x, prediction)

    def _by_sets(self, mixer: Mixer, x: Features, prediction: Array) -> Array:
        sets, shares = self._sets
        worth = mixer.averaged(x, np.zeros(len(sets) - 1, np.intp), sets[:-1])
        values: Array = shares.T @ (np.vstack([worth, prediction]) - self.base)
        return values

    def _by_walks(self, mixer: Mixer, x: Features, prediction: Array) -> Array:
        rows, orders, turns = self._walks
        path = np.empty((len(rows), self.n_columns + 1, len(prediction)))
        path[:, 0], path[:, -1] = self.starts[rows], prediction
        path[:, 1:-1] = mixer.walked(x, rows, orders)
        steps = np.diff(path, axis=1).reshape(turns.size, -1)[turns]
        return np.tensordot(self.weights[rows] * (len(self.weights) / len(rows)), steps, 1)

    @cached_property
    def _sets(self) -> tuple[Array, Array]:
        """Each set but the empty one, and how much its worth counts for each column."""
        d = self.n_columns
        sets = (np.arange(1, 2**d)[:, None] >> np.arange(d) & 1).astype(bool)
        by_size = np.array([1 / (d * math.comb(d - 1, size)) for size in range(d)] + [0])
        sizes = sets.sum(axis=1, keepdims=True)
        return sets, np.where(sets, by_size[sizes - 1], -by_size[sizes])

    @cached_property
    def _walks(self) -> tuple[Array, Array, Array]:
        """Each walk's background row and order, and where each column's step is among all."""
        assert self.orders is not None
        orders = np.vstack([self.orders, self.orders[:, ::-1]])
        walks = np.arange(len(orders))
        turns = orders.argsort(axis=1) + self.n_columns * walks[:, None]
        return walks % len(self.weights), orders, turns
