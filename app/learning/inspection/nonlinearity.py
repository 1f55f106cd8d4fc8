"""A quick test of whether a linear model leaves curves or interactions in its residuals."""

import numpy as np

from app.learning.arrays import Array

MAX_ROWS, MAX_SCREENED = 1500, 100
MAX_FEATURES = 8
KNOTS = np.array([-1.3, -0.6, 0, 0.6, 1.3])  # in deviations
ROWS_PER_TERM = 4
CERTAINTY = 3.0  # standard errors by which the gain must exceed what chance gives


def nonlinear_share(X: Array, effects: Array, scores: Array, residuals: Array, w: Array) -> float:
    """The share of the residuals' variance that hinges and products of a few features explain.

    Each row's error is taken as if it had been left out, so outliers gain nothing.
    """
    strongest = np.argsort(-effects, kind="stable")[:MAX_SCREENED]
    Z = np.column_stack([scores[:MAX_ROWS], X[:MAX_ROWS, strongest]])
    root = np.sqrt(w[:MAX_ROWS] / w[:MAX_ROWS].mean())
    r = residuals[:MAX_ROWS] * root
    Z = np.clip((Z - Z.mean(axis=0)) / (Z.std(axis=0) + 1e-300), -3, 3)
    if not (np.isfinite(Z).all() and 0 < (variance := r @ r / len(r)) < np.inf):
        return 0.0
    # A feature shows by its slope, by its curvature, or by its product with another.
    products = np.square((Z.T * r) @ Z / len(r)).max(axis=0) / variance
    promise = products[1:] + 0.1 * effects[strongest] / (effects.sum() + 1e-300)
    count = int(np.clip(np.sqrt(2 * len(r) / ROWS_PER_TERM + 42) - 7.5, 1, MAX_FEATURES))
    Z = Z[:, np.append(0, 1 + np.argsort(-promise, kind="stable")[:count])]
    first, second = np.triu_indices(Z.shape[1], 1)
    hinges = np.abs(Z[:, :, None] - KNOTS).reshape(len(Z), -1)
    T = np.column_stack([np.ones(len(Z)), Z, hinges, Z[:, first] * Z[:, second]]) * root[:, None]
    pulls = T @ np.linalg.inv(T.T @ T + np.eye(T.shape[1]))
    left_out = (r - pulls @ (r @ T)) / (1 - np.einsum("ij,ij->i", pulls, T))
    gains = np.square(r) - np.square(left_out)
    is_clear = gains.mean() > CERTAINTY * gains.std() / np.sqrt(len(r))
    return float(gains.mean() / variance) if is_clear else 0.0
