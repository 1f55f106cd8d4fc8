"""How much the fitted function depends on each input column."""

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.functions import Function, PrimalFunction, evaluate

MOST_ROWS = 256
MOST_WORK = 400_000_000


def sensitivity(function: Function, X: Features, column_of: Array, n_columns: int) -> Array | None:
    """The variance that each column lends the predictions; None if that costs too much to find.

    It is half the mean squared change when the column is swapped with another row's.
    """
    if isinstance(function, PrimalFunction) and function.basis.name == "identity":
        return _of_sums(function.coefficients, X, column_of, n_columns)
    size = min(MOST_ROWS, MOST_WORK // max(function.work_per_row * n_columns // 8, 1))
    if size < 16:
        return None
    dense = X[:size].toarray()
    swapped = np.roll(dense, 1, axis=0)
    before = evaluate(function, Features(dense))
    changes = (
        evaluate(function, Features(np.where(column_of == column, swapped, dense))) - before
        for column in range(n_columns)
    )
    return np.array([np.square(change).mean() / 2 for change in changes])


def _of_sums(coefficients: Array, X: Features, column_of: Array, n_columns: int) -> Array:
    """A linear model is a sum over columns, so each term's variance can be read off."""
    split = X.dense.shape[1]
    alone = np.bincount(column_of, minlength=n_columns) == 1
    alone[column_of[split:]] = False
    variance = np.zeros(n_columns)
    variance[column_of[:split]] = X.dense.var(axis=0) * np.square(coefficients[:split]).mean(axis=1)
    for column in np.flatnonzero(~alone):
        variance[column] = (X @ (coefficients * (column_of == column)[:, None])).var(axis=0).mean()
    return variance
