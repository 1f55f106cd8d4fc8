"""Ridge at many alphas, without a coefficient for each feature, alpha and target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.functions.base import Function
from app.learning.input_maps.base import InputMap
from app.system.sweep import block_rows

MAX_PATH_VALUES = 1 << 20  # in one array that has an axis for the alphas


@dataclass(frozen=True)
class RidgePath(Function):
    """Only for comparing alphas. Its coefficients are by direction of the spectrum and target."""

    project: Callable[[Features], Array]  # centred rows onto those directions
    gains: Array  # (directions, A, t or 1)

    def __call__(self, Z: Features) -> Array:
        scores = along_path(self.project(Z), self.gains, self.coefficients)
        scores += self.intercept
        return scores.reshape(len(Z), -1)

    @property
    def n_outputs(self) -> int:
        return int(self.gains.shape[1] * self.coefficients.shape[1])

    @property
    def work_per_row(self) -> int:
        return len(self.gains) * self.n_outputs

    def block_rows(self, width: int) -> int:
        return block_rows((width + len(self.gains)) // 4, at_least=16)

    def squared_norm(self, weights: Array) -> Array:
        """By output, where a unit of each direction adds its weight to ‖f‖²."""
        squares = np.square(self.gains), np.square(self.coefficients)
        return along_path(weights[None], *squares).ravel()

    def export(self, input_map: InputMap, names: list[str]) -> dict[str, Any]:
        raise NotImplementedError("A model is solved for one alpha")


def along_path(U: Array, gains: Array, UY: Array) -> Array:
    """U·diag(gain)·UY for each alpha, (n, A, t), by way of the smaller product."""
    (n, rank), n_alphas, t = U.shape, gains.shape[1], UY.shape[1]
    if gains.shape[2] == 1 and n < t:
        product: Array = (U[:, None] * gains[..., 0].T).reshape(n * n_alphas, rank) @ UY
    else:
        product = U @ (gains * UY[:, None]).reshape(rank, n_alphas * t)
    return product.reshape(n, n_alphas, t)
