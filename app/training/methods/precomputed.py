"""Kernel ridge on the user's own kernel values, once they are seen to be a kernel."""

import numpy as np

from app.errors import Invalid
from app.learning.arrays import Array, Precision
from app.learning.data.rows import Rows
from app.learning.input_maps.base import InputMap
from app.learning.kernels.nonstationary import Precomputed
from app.learning.linalg.cholesky import PanelCholesky
from app.learning.selection.candidate import Candidate
from app.learning.solvers.base import Shape
from app.system.sweep import slices
from app.training.data.training_data import TrainingData
from app.training.methods.kernel import KernelMethod
from app.training.methods.kernel_solvers import Traits

TOLERANCE = 1e-6  # of the largest value: room for a kernel that was computed in float32


class PrecomputedKernel(KernelMethod):
    def __init__(self, data: TrainingData, memory: int) -> None:
        X, n_sent = data.rows.preview.X, sum(data.overview.n_sent)
        if X.sparse is not None or X.width != n_sent:
            raise Invalid(
                f"A precomputed kernel must be a square matrix of numbers, but this one has "
                f"{n_sent:,} rows and {X.width:,} columns. Send k(xᵢ, xⱼ) for every pair of rows."
            )
        shape = Shape(len(data.rows), X.width, data.rows.preview.Y.shape[1])
        super().__init__(data, shape, memory, Traits())

    def candidates(self, data: TrainingData) -> list[Candidate]:
        _require_kernel(data.rows.collect())
        params = {"kernel": Precomputed.name, "standardize": False}
        return [self.candidate(data, InputMap(), Precomputed(), params)]


def _require_kernel(rows: Rows) -> None:
    K = rows.X.dense if len(rows) == rows.X.width else rows.X.dense[:, rows.index]
    size = max(np.abs(K.diagonal()).max(), np.abs(K[0]).max(), 1e-290)
    for part in slices(len(K), 256):
        gaps = np.abs(K[part, : part.stop] - K[: part.stop, part].T)
        if gaps.max() > TOLERANCE * size:
            i, j = rows.index[np.argwhere(gaps > TOLERANCE * size)[0] + (part.start, 0)] + 1
            raise Invalid(
                f"A precomputed kernel must be symmetric, but row {i}, column {j} differs from "
                f"row {j}, column {i}. Send the rows and columns in the same order."
            )
    # Most kernels pass in float32, at twice the speed.
    if not any(_is_semidefinite(K, size, dtype) for dtype in (np.float32, np.float64)):
        raise Invalid(
            "A precomputed kernel must be positive semidefinite, but this one has a negative "
            "eigenvalue. Send similarities, such as inner products, and not distances."
        )


def _is_semidefinite(K: Array, size: float, dtype: Precision) -> bool:
    def panel(part: slice) -> Array:
        values = K[part.start :, part]
        scaled: Array = np.divide(values, size, out=np.empty(values.shape, dtype))
        return scaled

    try:
        PanelCholesky(len(K), panel, TOLERANCE * len(K) ** 0.5)
    except np.linalg.LinAlgError, Invalid:
        return False
    return True
