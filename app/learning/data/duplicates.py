"""Gives rows keys that follow from their content, and merges exact copies into weights.

A copy left among the training rows would answer for its held-out twin. Keys by content make a
model the same whatever the order of the rows and the units of the columns.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.data.rows import Rows, Source
from app.learning.data.split_keys import even_keys, mix, scramble
from app.learning.data.statistics import ColumnStatistics
from app.system.sweep import block_rows

COARSE_VALUES = 32  # a feature with more distinct values than this is taken to be continuous


@dataclass(frozen=True)
class Assignment:
    """For the rows that stay, in order of index: their keys, and their weight with their copies."""

    index: Array
    w: Array
    split_key: Array
    sample_key: Array
    copies: Array  # how many rows each took in

    def __getitem__(self, rows: slice | Array) -> Assignment:
        return Assignment(*(values[rows] for values in vars(self).values()))

    def __call__(self, rows: Rows) -> Rows:
        if len(self.index) < len(rows):
            rows = rows[np.searchsorted(rows.index, self.index)]
        return replace(rows, w=self.w, split_key=self.split_key, sample_key=self.sample_key)


def assign_by_content(rows: Source, seed: int, keep_split_keys: bool) -> Assignment:
    """Holds a few numbers for each row, but never the features, so it also serves a stream."""
    direction = _direction(rows)
    size = block_rows(rows.preview.X.dense.shape[1])
    index, w, given_keys, prints = _gathered(
        rows.sweep(
            lambda block: [(block.index, block.w, block.split_key, direction(block.X))], size
        )
    )
    order, copies = np.argsort(prints), np.zeros(len(index), np.intp)
    if (prints[order[1:]] == prints[order[:-1]]).any():
        identify = partial(_identities, keep_split_keys)
        _, hashes, *tie_breakers = _gathered(rows.sweep(identify, size))
        order = np.lexsort((hashes, w, *tie_breakers, prints))
        ordered: Array = hashes[order]
        differs = ordered[1:] != ordered[:-1]
        is_first = np.append(True, differs)
        if not (is_first.all() or _repeats_by_chance(rows, len(np.unique(prints)))):
            starts = np.flatnonzero(is_first)
            originals = np.minimum.reduceat(order, starts)
            kept, sizes = np.argsort(originals), np.diff(starts, append=len(order))
            index, w = index[originals[kept]], np.add.reduceat(w[order], starts)[kept]
            order, copies, given_keys = (
                np.argsort(kept),
                sizes[kept] - 1,
                given_keys[originals[kept]],
            )
    split_key, sample_key = np.empty((2, len(order)))
    split_key[order], sample_key[order] = even_keys(len(order), seed)
    return Assignment(index, w, given_keys if keep_split_keys else split_key, sample_key, copies)


def hash_by_content(rows: Source, seed: int) -> Source:
    """For more rows than can be listed: copies stay apart, but on one side of each split."""
    if _repeats_by_chance(rows, len(rows)):
        return rows
    return rows.map(lambda block: replace(block, split_key=scramble(_hashes(block), seed)))


@dataclass(frozen=True)
class _Direction:
    """A fixed projection of standardised rows: it orders them, whatever their units."""

    mean: Array
    dense: Array
    sparse: Array

    def __call__(self, X: Features) -> Array:
        # Unlike BLAS, einsum rounds a row the same way wherever it stands.
        prints: Array = np.einsum("ij,j->i", np.subtract(X.dense, self.mean, order="C"), self.dense)
        return prints if X.sparse is None else prints + X.sparse @ self.sparse


def _direction(rows: Source) -> _Direction:
    columns = ColumnStatistics.of(rows)
    direction = np.random.default_rng(0).uniform(1, 2, rows.preview.X.width)
    dense, sparse = np.split(direction, [len(columns.mean)])
    return _Direction(columns.mean, dense / columns.scale, sparse)


def _gathered(parts: list[tuple[Array, ...]]) -> list[Array]:
    """Joins the blocks' arrays, in order of the first, which is the index."""
    parts.sort(key=lambda part: part[0][0])
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def _identities(with_split_key: bool, block: Rows) -> list[tuple[Array, ...]]:
    """A hash that is equal for copies; then what orders equal features, whatever the units."""
    hashes = _hashes(block)
    if with_split_key:
        hashes += mix(np.ascontiguousarray(block.split_key), 0)
    return [(block.index, hashes, *block.Y.T[:4], *[block.split_key][:with_split_key])]


def _hashes(block: Rows) -> Array:
    X = block.X
    sparse = [] if X.sparse is None else [X.sparse @ np.sin(np.arange(1, X.sparse.shape[1] + 1))]
    values = np.column_stack([X.dense, block.Y, *sparse]) + 0.0  # which turns −0 into 0
    odd = mix(np.arange(values.shape[1]), 0) | np.uint64(1)
    hashes: Array = mix(np.ascontiguousarray(values), 0) @ odd
    return hashes


def _repeats_by_chance(rows: Source, n_distinct: int) -> bool:
    """Whether the features are so coarse that new rows would repeat old ones just as often."""
    if max(map(len, _distinct_values(rows.preview)), default=0) > COARSE_VALUES:
        return False
    values, n_ones = rows.sweep(
        lambda block: (
            _distinct_values(block),
            0 if block.X.sparse is None else block.X.sparse.nnz,
        ),
        1 << 16,
        lambda a, b: ([np.union1d(*pair) for pair in zip(a[0], b[0], strict=True)], a[1] + b[1]),
    )
    if max(map(len, values), default=0) > COARSE_VALUES:
        return False
    log_cells = sum(math.log(len(column)) for column in values)
    if (sparse := rows.preview.X.sparse) is not None:
        ones_per_row = max(n_ones / len(rows), 1)
        log_cells += ones_per_row * math.log(max(sparse.shape[1] / ones_per_row, 1))
    return log_cells <= math.log(10 * n_distinct)


def _distinct_values(block: Rows) -> list[Array]:
    return [np.unique(column)[: COARSE_VALUES + 1] for column in block.X.dense.T]
