"""Checks that a posted matrix is a kernel."""

from dataclasses import replace

import numpy as np

from app.errors import Invalid
from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.data.rows import Rows
from app.learning.data.sweep import slices
from app.learning.linalg.cholesky import PanelCholesky

TOLERANCE = 1e-6  # of the largest value: room for a kernel that was computed in float32


def with_positions(X: Features, positions: Array, n_sent: int) -> Features:
    """Appends each row's position, by which the kernel finds its column after any split."""
    if X.sparse is not None or X.width != n_sent:
        raise Invalid(
            f"A precomputed kernel must be a square matrix of numbers, but this one has "
            f"{n_sent:,} rows and {X.width:,} columns. Send k(xᵢ, xⱼ) for every pair of rows."
        )
    K = X.dense if len(positions) == n_sent else X.dense[:, positions]
    size = max(np.abs(K.diagonal()).max(), np.abs(K[0]).max(), 1e-290)
    slack = TOLERANCE * size
    for rows in slices(len(K), 256):
        gaps = np.abs(K[rows, : rows.stop] - K[: rows.stop, rows].T)
        if gaps.max() > slack:
            i, j = positions[np.argwhere(gaps > slack)[0] + (rows.start, 0)] + 1
            raise Invalid(
                f"A precomputed kernel must be symmetric, but row {i}, column {j} differs from "
                f"row {j}, column {i}. Send the rows and columns in the same order."
            )
    try:
        PanelCholesky(len(K), lambda part: K[part.start :, part] / size, TOLERANCE * len(K) ** 0.5)
    except np.linalg.LinAlgError:
        raise Invalid(
            "A precomputed kernel must be positive semidefinite, but this one has a negative "
            "eigenvalue. Send similarities, such as inner products, and not distances."
        ) from None
    return Features(np.column_stack([X.dense, positions]))


def without_positions(rows: Rows) -> Rows:
    """The rows as `/predict` will see them."""
    return replace(rows, X=Features(rows.X.dense[:, :-1]))
