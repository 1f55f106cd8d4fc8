"""How much the fitted function depends on each input column."""

from collections.abc import Callable
from functools import partial

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.functions.base import DecisionFunction
from app.learning.functions.single_precision import in_single_precision

MAX_ROWS, FEWEST_ROWS = 256, 16
MAX_WORK = 3_200_000_000  # arithmetic operations
ENOUGH_ROWS, AMPLE_WORK = 96, 600_000_000  # rows beyond so many must fit in this
ROUNDING_ALLOWED = 1e-3  # of the scores' deviation


def sensitivity(decide: DecisionFunction, X: Features, column_of: Array) -> Array | None:
    """(columns, outputs): the variance that each lends the scores; None if it costs too much.

    It is half the mean squared change when the column is swapped with another row's.
    """
    if decide.is_a_sum:
        return _term_variances(decide.function.coefficients, X, column_of)
    changes = _changes(decide, X, column_of, partial(np.roll, shift=1, axis=0), np.asarray)
    return None if changes is None else changes / 2


def cost_of_ignorance(
    decide: DecisionFunction, X: Features, column_of: Array, estimate: Callable[[Array], Array]
) -> Array | None:
    """The mean squared change in the estimate when a column takes its mean, as if it were empty."""
    return _changes(decide, X, column_of, lambda features: features.mean(axis=0), estimate)


def _changes(
    decide: DecisionFunction,
    X: Features,
    column_of: Array,
    change: Callable[[Array], Array],
    estimate: Callable[[Array], Array],
) -> Array | None:
    n_columns = int(column_of.max(initial=-1)) + 1
    work = (decide.function.work_per_row + 8 * X.width) * max(n_columns, 1)
    size = min(MAX_ROWS, MAX_WORK // max(work, 1), max(ENOUGH_ROWS, AMPLE_WORK // max(work, 1)))
    if size < FEWEST_ROWS:
        return None
    dense = X[:size].toarray()
    changed, score = change(dense), _quickest(decide, Features(dense[:FEWEST_ROWS]))
    before = estimate(score(Features(dense)))
    squares = [
        np.square(estimate(score(Features(np.where(column_of == column, changed, dense)))) - before)
        for column in range(n_columns)
    ]
    return np.reshape([square.mean(axis=0) for square in squares], (n_columns, before.shape[1]))


def _quickest(decide: DecisionFunction, few: Features) -> Callable[[Features], Array]:
    if (quick := in_single_precision(decide)) is None:
        return decide
    exact = decide(few)
    is_close = np.abs(quick(few) - exact) <= ROUNDING_ALLOWED * exact.std(axis=0)
    return quick if is_close.all() else decide


def _term_variances(coefficients: Array, X: Features, column_of: Array) -> Array:
    """A linear model is a sum over columns, so each term's variance can be read off."""
    split, n_columns = X.dense.shape[1], int(column_of.max(initial=-1)) + 1
    alone = np.bincount(column_of, minlength=n_columns) == 1
    alone[column_of[split:]] = False
    variance = np.zeros((n_columns, coefficients.shape[1]))
    variance[column_of[:split]] = X.dense.var(axis=0)[:, None] * np.square(coefficients[:split])
    for column in np.flatnonzero(~alone):
        variance[column] = (X @ (coefficients * (column_of == column)[:, None])).var(axis=0)
    return variance
