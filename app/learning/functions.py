"""Fitted functions f(x) = b + Σⱼ cⱼ·φⱼ(x), with a column of coefficients for each output."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.data.sweep import block_rows, each, slices
from app.learning.input_maps.bases import Basis
from app.learning.kernels import Kernel

TILE = 312  # a side of a block of kernel values: it stays in L2, yet pays for taking the GIL


@dataclass(frozen=True)
class PrimalFunction:
    """level + (φ(x) − origin)·coefficients. The origin keeps far-off columns from cancelling."""

    basis: Basis
    origin: Array  # zeros where it is not needed, and always for sparse features
    coefficients: Array  # (p, outputs)
    level: Array

    def in_user_units(self) -> tuple[Array, Array]:
        """The coefficients and the intercept, with the origin multiplied out."""
        intercept = self.level - self.origin.astype(np.longdouble) @ self.coefficients
        return self.basis.in_user_units(self.coefficients, intercept.astype(np.float64))

    @property
    def work_per_row(self) -> int:
        return self.coefficients.size

    @cached_property
    def _is_shifted(self) -> bool:
        return bool(self.origin.any())

    def block_rows(self, X: Features) -> int:
        held = len(self.origin) - X.width + X.dense.shape[1] + len(self.level)
        return 4 * block_rows(held, at_least=16)

    def on_block(self, X: Features) -> Array:
        X = self.basis(X)
        values: Array = (X.shifted(self.origin) if self._is_shifted else X) @ self.coefficients
        values += self.level
        return values


@dataclass(frozen=True)
class KernelSpace:
    """A kernel on z = (x − origin)/unit."""

    kernel: Kernel
    origin: Array
    unit: Array

    def left(self, X: Features) -> Array:
        return self.kernel.left(self._scaled(X.toarray()))

    def right(self, centres: Array) -> Array:
        # By column, so that each block's transpose is what the matrix product reads fastest.
        return np.asfortranarray(self.kernel.right(self._scaled(centres)))

    def centres(self, X: Features) -> Array:
        return self.kernel.centres(X.toarray())

    def _scaled(self, X: Array) -> Array:
        return (X - self.origin) / self.unit if len(self.unit) else X

    def matrix(self, left: Array, right: Array, dtype: type = np.float64) -> Array:
        """All kernel values between prepared rows, block by block."""
        K: Array = np.empty((len(left), len(right)), dtype)

        def fill(rows: slice) -> None:
            for columns in slices(len(right), 4 * TILE):
                K[rows, columns] = self.kernel.pair(left[rows], right[columns])

        each(fill, slices(len(left), block_rows(min(len(right), 4 * TILE))))
        return K

    def among(self, X: Features) -> Array:
        return self.matrix(self.left(X), self.right(self.centres(X)))


@dataclass(frozen=True)
class KernelFunction:
    """intercept + Σⱼ cⱼ·k(x, centreⱼ)."""

    space: KernelSpace
    centres: Array  # in the user's units
    coefficients: Array  # (centres, outputs)
    intercept: Array

    @property
    def work_per_row(self) -> int:
        return int(self.centres.size + 20 * self.coefficients.size)

    @cached_property
    def right(self) -> Array:
        return self.space.right(self.centres)

    def block_rows(self, X: Features) -> int:
        return block_rows(max(len(self.centres), X.width), at_least=TILE)

    def on_block(self, X: Features) -> Array:
        left = self.space.left(X)
        values = np.zeros((len(X), len(self.intercept)))
        for centres in slices(len(self.centres), max(TILE**2 // len(X), TILE)):
            values += self.space.kernel.pair(left, self.right[centres]) @ self.coefficients[centres]
        return values + self.intercept


Function = PrimalFunction | KernelFunction


def evaluate(function: Function, X: Features) -> Array:
    """(n, outputs), in memory that does not grow with the number of features or centres."""
    if len(X) == 1:
        return function.on_block(X)
    values = np.empty((len(X), function.coefficients.shape[1]))

    def fill(rows: slice) -> None:
        values[rows] = function.on_block(X[rows])

    if len(X):
        each(fill, slices(len(X), function.block_rows(X)))
    return values
