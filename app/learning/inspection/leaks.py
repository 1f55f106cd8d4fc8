"""Finds features from which a target follows with next to no error."""

from typing import Any

import numpy as np

from app.learning.arrays import Array

UNEXPLAINED = 1e-4  # of the variance: an error of a hundredth of the deviation
MAX_TERMS = 6
ROWS_PER_TERM = 5  # with fewer, an exact fit is no surprise
OUT_OF_ORDER = 0.005  # of the steps from one row to the next, by the target


def same_order(X: Array, y: Array) -> list[int]:
    """The first feature that rises or falls whenever y rises, as its logarithm or its rank does."""
    order = np.argsort(y)
    rises = np.flatnonzero(np.diff(y[order]))
    if len(rises) < 4 * ROWS_PER_TERM:
        return []
    steps = X[order[rises + 1]] - X[order[rises]]
    agreeing = np.maximum((steps > 0).mean(axis=0), (steps < 0).mean(axis=0))
    return [int(j) for j in np.flatnonzero(agreeing >= 1 - OUT_OF_ORDER)[:1]]


def exact_combination(X: Array, y: Array) -> list[int]:
    """A few features of which y is all but a linear function, by forward selection; or none."""
    X, y = X - X.mean(axis=0), y - y.mean()
    sizes, total, chosen = np.einsum("ij,ij->j", X, X), y @ y, list[int]()
    if not (X.shape[1] and 0 < total < np.inf):
        return []
    rest, residual = X.copy(), y.copy()
    for _ in range(min(MAX_TERMS, len(y) // ROWS_PER_TERM)):
        left = np.einsum("ij,ij->j", rest, rest)
        gains = np.square(residual @ rest) / np.where(left > 1e-12 * sizes, left, np.inf)
        if not gains.max() > 0.02 * (residual @ residual):  # No few would finish the job.
            return []
        chosen.append(int(gains.argmax()))
        axis = rest[:, chosen[-1]] / np.sqrt(left[chosen[-1]])
        residual -= axis * (axis @ residual)
        if residual @ residual <= UNEXPLAINED * total:
            needed = (
                np.linalg.lstsq(X[:, chosen] / np.sqrt(sizes[chosen]), y)[0] ** 2
                > UNEXPLAINED * total
            )
            return [j for j, is_needed in zip(chosen, needed, strict=True) if is_needed]
        rest -= np.outer(axis, axis @ rest)
    return []


def determining_levels(one_hot: Any, column_of: Array, classes: Array) -> set[int]:
    """The columns each of whose levels, all of them common, occurs with one class only."""
    members = classes[:, None] == np.unique(classes)
    counts = one_hot.T @ members.astype(float)
    mixed = np.bincount(column_of, counts.sum(axis=1) - counts.max(axis=1))
    n_levels = np.bincount(column_of, counts.any(axis=1))
    # Chance must not explain it: the rows outside the commonest class have to fill the levels.
    is_telling = ROWS_PER_TERM * n_levels <= len(classes) - members.sum(axis=0).max()
    return set(np.flatnonzero((mixed == 0) & (n_levels > 1) & is_telling).tolist())
