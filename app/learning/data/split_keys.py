"""Places rows for splitting and sampling, whatever their order and units, and merges copies."""

import math
from dataclasses import replace

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.data.rows import Rows
from app.learning.data.statistics import ColumnStatistics
from app.learning.data.sweep import block_rows, each, slices

COARSE_LEVELS = 32


def fingerprints(X: Features, columns: ColumnStatistics) -> Array:
    """A fixed projection of each standardised row: equal for equal rows, else almost never."""
    direction = np.random.default_rng(0).uniform(1, 2, X.width)
    split = X.dense.shape[1]
    scaled = direction[:split] / columns.unit
    prints = np.zeros(len(X)) if X.sparse is None else X.sparse @ direction[split:]

    def project(rows: slice) -> None:
        # Unlike BLAS, einsum rounds a row the same way wherever it stands.
        centred = np.subtract(X.dense[rows], columns.mean, order="C")
        prints[rows] += np.einsum("ij,j->i", centred, scaled)

    each(project, slices(len(X), block_rows(split)))
    return prints


def scramble(keys: Array, seed: int) -> Array:
    """Uniform numbers in [0, 1) from 64-bit keys, by the SplitMix64 finaliser."""
    mixed = keys.view(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(multiplier)
    uniform: Array = (mixed >> np.uint64(11)) * 2.0**-53
    return uniform


def shuffled(n: int, seed: int) -> Array:
    """n evenly spaced numbers in (0, 1), in random order."""
    return (np.random.default_rng(seed).permutation(n) + 0.5) / n


def group_lots(keys: Array, seed: int) -> Array:
    """Lays groups end to end in random order, so that a span holds its share of the rows."""
    return ordered_lots(scramble(keys, seed))


def ordered_lots(times: Array) -> Array:
    """Each row's rank in time, as a share. Rows of one moment share a lot and are never split."""
    _, moment, counts = np.unique(times, return_inverse=True, return_counts=True)
    lots: Array = ((np.cumsum(counts) - counts / 2) / len(times))[moment]
    return lots


def latest_in_group(times: Array, keys: Array) -> Array:
    """Dates a whole group by its last row."""
    _, group = np.unique(keys, return_inverse=True)
    latest = np.full(group.max() + 1, -np.inf)
    np.maximum.at(latest, group, times)
    return latest[group]


def place_by_content(
    rows: Rows, columns: ColumnStatistics, seed: int, keep_lots: bool
) -> tuple[Rows, Array]:
    """Merges copies into weights, and gives the rest draws that follow from their content.

    A copy left among the training rows would answer for its held-out twin. Returns the merged
    rows, in their first order, and for each given row the merged row that stands for it.
    """
    prints = fingerprints(rows.X, columns)
    order = np.argsort(prints)
    stands_for = np.arange(len(rows))
    if (prints[order[1:]] == prints[order[:-1]]).any():
        order = np.lexsort((rows.w, *rows.Y.T[:4], *[rows.lot][:keep_lots], prints))
        is_copy = _repeats_previous(rows, order, prints, keep_lots)
        if is_copy.any() and not repeats_by_chance(rows.X, len(np.unique(prints))):
            starts = np.flatnonzero(~is_copy)
            originals = np.minimum.reduceat(order, starts)
            kept = np.sort(originals)
            stands_for[order] = np.searchsorted(kept, originals)[np.cumsum(~is_copy) - 1]
            rows = replace(rows[kept], w=np.bincount(stands_for, rows.w))
            order = stands_for[originals]
    draw = np.empty(len(rows))
    draw[order] = shuffled(len(rows), seed)
    return replace(rows, draw=draw, lot=rows.lot if keep_lots else draw), stands_for


def _repeats_previous(rows: Rows, order: Array, prints: Array, same_lot: bool) -> Array:
    suspects = np.flatnonzero(prints[order[1:]] == prints[order[:-1]]) + 1
    row, previous = rows[order[suspects]], rows[order[suspects - 1]]
    equal = (row.X.dense == previous.X.dense).all(axis=1) & (row.Y == previous.Y).all(axis=1)
    if row.X.sparse is not None:
        equal &= (row.X.sparse != previous.X.sparse).sum(axis=1) == 0
    if same_lot:
        equal &= row.lot == previous.lot
    is_copy = np.zeros(len(rows), bool)
    is_copy[suspects[equal]] = True
    return is_copy


def repeats_by_chance(X: Features, n_distinct: int) -> bool:
    """Whether the features are so coarse that new rows would repeat old ones just as often."""
    levels = [len(np.unique(column)) for column in X.dense.T]
    if max(levels, default=0) > COARSE_LEVELS:
        return False
    log_cells = sum(map(math.log, levels))
    if X.sparse is not None:
        ones_per_row = max(X.sparse.nnz / len(X), 1)
        log_cells += ones_per_row * math.log(max(X.sparse.shape[1] / ones_per_row, 1))
    return log_cells <= math.log(10 * n_distinct)
