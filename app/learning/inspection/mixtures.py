"""Predictions for mixtures: rows that take some columns from one row and the rest from another."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.system.sweep import block_rows, each, slices

Predict = Callable[[Features], Array]
# Of a slice of the mixtures: the row of X, the row of the background, and the columns taken from X.
Recipe = Callable[[Array], tuple[Array, Array, Array]]


@dataclass(frozen=True)
class Mixer(ABC):
    """Mixes rows with a background. All the features of a column move together."""

    background: Features
    weights: Array  # of sum 1
    column_of: Array  # each feature
    n_columns: int

    @abstractmethod
    def mixed(self, X: Features, count: int, recipe: Recipe) -> Array:
        """(count, outputs). The recipe is asked for a block at a time, which bounds memory."""

    def walked(self, x: Features, rows: Array, orders: Array) -> Array:
        """(walks, columns − 1, outputs): between each background row and x, a column at a time."""
        turns, n_steps = orders.argsort(axis=1), self.n_columns - 1

        def recipe(mixtures: Array) -> tuple[Array, Array, Array]:
            walk, step = np.divmod(mixtures, n_steps)
            return np.zeros_like(walk), rows[walk], turns[walk] <= step[:, None]

        return self.mixed(x, len(rows) * n_steps, recipe).reshape(len(rows), n_steps, -1)

    def averaged(self, X: Features, own: Array, taken: Array) -> Array:
        """For each of the rows `own` of X, with its columns `taken`: the background's mean."""
        size = len(self.weights)

        def recipe(mixtures: Array) -> tuple[Array, Array, Array]:
            which, row = np.divmod(mixtures, size)
            return own[which], row, taken[which]

        values = self.mixed(X, len(own) * size, recipe)
        means: Array = self.weights @ values.reshape(len(own), size, -1)
        return means


@dataclass(frozen=True)
class FeatureMixer(Mixer):
    """For any model: it needs only predictions from features."""

    predict: Predict

    def mixed(self, X: Features, count: int, recipe: Recipe) -> Array:
        background, (dense, sparse) = self.background, np.split(self.column_of, [X.dense.shape[1]])

        def predicted(mixtures: Array) -> Array:
            own, rows, taken = recipe(mixtures)
            features = Features(np.where(taken[:, dense], X.dense[own], background.dense[rows]))
            if len(sparse):
                features.sparse = _only(X.sparse[own], taken, sparse)
                features.sparse += _only(background.sparse[rows], ~taken, sparse)
            return self.predict(features)

        n_sparse = sum(f.sparse.nnz // len(f) for f in (X, background)) if len(sparse) else 0
        return _in_blocks(predicted, count, len(dense) + n_sparse + self.n_columns)


@dataclass(frozen=True)
class TermMixer(Mixer):
    """For a linear function, whose score is a sum of one term for each column."""

    coefficients: Array
    origin: Array  # of the features, from which the terms are counted
    level: Array  # the score at which all the terms are 0
    link: Callable[[Array], Array]

    def terms(self, X: Features) -> Array:
        """(n, columns, outputs)"""
        split = X.dense.shape[1]
        terms: Array = self._by_column[0].T @ X.shifted(self.origin).dense.T
        if split < len(self.column_of):
            entries = (X.sparse @ self._by_column[1]).tocoo()
            terms[entries.col, entries.row] += entries.data
        # Each column's terms lie together, as a table reply wants them.
        return terms.reshape(self.n_columns, len(self.level), len(X)).transpose(2, 0, 1)

    @cached_property
    def background_terms(self) -> Array:
        return self.terms(self.background)

    def mixed(self, X: Features, count: int, recipe: Recipe) -> Array:
        terms, others = self.terms(X), self.background_terms

        def predicted(mixtures: Array) -> Array:
            own, rows, taken = recipe(mixtures)
            chosen = np.where(taken[..., None], terms[own], others[rows])
            return self.link(self.level + np.einsum("ijk->ik", chosen))

        return _in_blocks(predicted, count, others[0].size)

    def walked(self, x: Features, rows: Array, orders: Array) -> Array:
        others = self.background_terms
        steps = (self.terms(x) - others)[rows[:, None], orders[:, :-1]]
        steps[:, 0] += (self.level + others.sum(axis=1))[rows]
        scores = steps.cumsum(axis=1).reshape(-1, len(self.level))
        values = _in_blocks(lambda some: self.link(scores[some]), len(scores), len(self.level))
        return values.reshape(*steps.shape[:2], -1)

    @cached_property
    def _by_column(self) -> tuple[Any, Any]:
        """The dense and the sparse features' coefficients, each in the place of its own column."""
        from scipy.sparse import csr_array

        (p, t), split = self.coefficients.shape, self.background.dense.shape[1]
        places = (self.column_of[:, None] * t + np.arange(t)).ravel()
        entries = self.coefficients.ravel(), places, np.arange(p + 1) * t
        spread = csr_array(entries, shape=(p, self.n_columns * t))
        return spread[:split], spread[split:]


def _in_blocks(predicted: Callable[[Array], Array], count: int, width: int) -> Array:
    blocks = slices(count, min(2048, 4 * block_rows(width, at_least=4)))
    found: dict[int, Array] = {}

    def run(block: slice) -> None:
        found[block.start] = predicted(np.arange(block.start, block.stop))

    each(run, blocks)
    return np.concatenate([found[block.start] for block in blocks])


def _only(sparse: Any, taken: Array, column_of: Array) -> Any:
    """Zeroes, in place, the values of each row that are not of the columns that it takes."""
    rows = np.repeat(np.arange(len(taken)), np.diff(sparse.indptr))
    sparse.data *= taken[rows, column_of[sparse.indices]]
    return sparse
