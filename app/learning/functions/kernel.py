"""A sum of kernels at some centres."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.functions.base import Function, by_target
from app.learning.input_maps.base import InputMap
from app.learning.kernels.base import Kernel
from app.learning.kernels.stationary import Stationary
from app.system.sweep import add, block_rows, each, slices

TILE = 312  # a side of a block of kernel values: it stays in L2, yet pays for taking the GIL
ITSELF = 1 - 1e-5  # a training row is at least so like its own centre, after rounding
UNSCALED: dict[str, Any] = {"origin": [], "unit": []}


@dataclass(frozen=True)
class KernelFunction(Function):
    """intercept + Σⱼ cⱼ·k(z, centreⱼ)."""

    kernel: Kernel
    centres: Array

    def __call__(self, Z: Features) -> Array:
        return self.at(self.kernel.left(Z.dense))

    def at(self, left: Array) -> Array:
        """For rows that the kernel has prepared."""
        values: Array
        if len(left) * len(self.centres) <= TILE**2:
            values = self.kernel.pair(left, self._right) @ self.coefficients
        else:
            values = reduce(add, (K @ self.coefficients[own] for own, K in self._tiles(left)))
        scores: Array = values + self.intercept
        return scores

    @property
    def work_per_row(self) -> int:
        return int(self.centres.size + 20 * self.coefficients.size)

    def block_rows(self, width: int) -> int:
        return block_rows(max(len(self.centres), width), at_least=TILE)

    def with_nearness(self, Z: Features, unseen: bool = False) -> tuple[Array, Array | None]:
        if not isinstance(self.kernel, Stationary):
            return self(Z), None
        values, nearest = np.zeros((len(Z), self.n_outputs)), np.zeros(len(Z))
        for own, K in self._tiles(self.kernel.left(Z.dense)):
            values += K @ self.coefficients[own]
            if unseen and K.max() >= ITSELF:
                K[K >= ITSELF] = 0
            np.maximum(nearest, K.max(axis=1), out=nearest)
        return values + self.intercept, nearest

    def export(self, input_map: InputMap, names: list[str]) -> dict[str, Any]:
        terms = exported_terms(input_map, self.kernel, self.centres, self.coefficients)
        return self.summary(input_map, names) | terms

    @cached_property
    def _right(self) -> Array:
        return prepared_centres(self.kernel, self.centres)

    def _tiles(self, left: Array) -> Iterator[tuple[slice, Array]]:
        for centres in slices(len(self.centres), max(TILE**2 // len(left), TILE)):
            yield centres, self.kernel.pair(left, self._right[centres])


def exported_terms(
    input_map: InputMap, kernel: Kernel, centres: Array, coefficients: Array
) -> dict[str, Any]:
    return {
        "basis": kernel.export() | UNSCALED | input_map.export(),
        "centers": np.ascontiguousarray(input_map.exported_centres(centres)),
        "dual_coefficients": by_target(coefficients),
    }


def prepared_centres(kernel: Kernel, centres: Array) -> Array:
    # By column, so that each block's transpose is what the matrix product reads fastest.
    return np.asfortranarray(kernel.right(centres))


def kernel_matrix(kernel: Kernel, left: Array, right: Array, dtype: type = np.float64) -> Array:
    """All kernel values between prepared rows, block by block."""
    K: Array = np.empty((len(left), len(right)), dtype)

    def fill(rows: slice) -> None:
        for columns in slices(len(right), 4 * TILE):
            K[rows, columns] = kernel.pair(left[rows], right[columns])

    each(fill, slices(len(left), block_rows(min(len(right), 4 * TILE))))
    return K
