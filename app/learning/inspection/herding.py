"""A few rows that stand for a sample far better than as many random ones do."""

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features

PREDICTIONS_SHARE = 0.3  # how much their mean counts, beside the spread of the features


def herded(
    X: Features, weights: Array, predictions: Array, importance: Array, size: int
) -> tuple[Array, Array]:
    """At most `size` of the rows, and their weights. Both sets of weights add up to 1.

    Kernel herding: each row in turn is the one that most lowers the energy distance to the whole
    sample, and the gaps between their means.
    """
    if size >= len(X):
        return np.arange(len(X)), weights
    products, distances = products_and_distances(X, importance)
    scaled, typical = _standardised(predictions), distances.mean() or 1.0
    alike = 2 * products / typical**2 - distances / typical
    alike += PREDICTIONS_SHARE / scaled.shape[1] * scaled @ scaled.T
    target, lack, counts = weights @ alike, -np.diag(alike) / 2, np.zeros(len(X))
    for _ in range(size):
        lack += target
        counts[row := lack.argmax()] += 1
        lack -= alike[row]
    return np.flatnonzero(counts), counts[counts > 0] / size


def products_and_distances(X: Features, importance: Array) -> tuple[Array, Array]:
    """Between the rows, where a deviation of each feature counts by its importance."""
    of_dense, of_sparse = np.split(importance, [X.dense.shape[1]])
    sparse = None if X.sparse is None else X.sparse.multiply(of_sparse).tocsr()
    products = Features(_standardised(X.dense) * of_dense, sparse).row_gram()
    squares = np.diag(products)
    return products, np.sqrt(np.maximum(squares + squares[:, None] - 2 * products, 0))


def _standardised(values: Array) -> Array:
    shifted = values - values[0]
    deviation = shifted.std(axis=0)
    scaled: Array = (shifted - shifted.mean(axis=0)) / np.where(deviation > 0, deviation, 1)
    return scaled
