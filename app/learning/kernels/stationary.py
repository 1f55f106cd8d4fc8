"""Kernels of the difference between two rows, with the gradients by which they are tuned."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from app.learning.arrays import Array
from app.learning.kernels.base import LOG2_E, MAX_EXPONENT, Kernel, exp2_neg, listed

# From a symmetric M, which it may overwrite, to Σ(M∘K)'s gradients in Z and in the kernel's shape.
Pullback = Callable[[Array], tuple[Array, Array]]

MANY_FEATURES = 48


@dataclass(frozen=True)
class Stationary(Kernel):
    """A kernel of x − z alone, equal to 1 at x = z, whose gamma may differ by feature."""

    shiftable = True
    gamma: float | Array
    # γ times a column's unit to this power is free of units.
    power: ClassVar[int]

    @property
    def usual_alpha(self) -> float:
        """Where a search starts."""
        return math.exp(-2.6)

    @property
    def shape(self) -> Array:
        """What a search may tune besides the inputs, as unconstrained numbers."""
        return np.empty(0)

    def with_shape(self, shape: Array) -> Self:
        return self

    @abstractmethod
    def with_gradient(self, Z: Array) -> tuple[Array, Pullback]:
        """K among the rows Z, in Z's precision, and its pullback."""


@listed
@dataclass(frozen=True)
class Laplacian(Stationary):
    """exp(−Σ γⱼ|xⱼ−zⱼ|)"""

    name = "laplacian"
    power = 1

    def left(self, Z: Array) -> Array:
        return Z * (self.gamma * LOG2_E)

    def pair(self, left: Array, right: Array) -> Array:
        from scipy.spatial.distance import cdist

        return exp2_neg(cdist(left, right, "cityblock").astype(left.dtype, copy=False))

    def with_gradient(self, Z: Array) -> tuple[Array, Pullback]:
        K = self(Z, Z).astype(Z.dtype, copy=False)

        def pullback(M: Array) -> tuple[Array, Array]:
            M *= K
            sums = [np.einsum("ij,ij->i", M, np.sign(np.subtract.outer(z, z))) for z in Z.T.copy()]
            return np.reshape(sums, Z.T.shape).T * (-2 * self.gamma), np.empty(0)

        return K.copy(), pullback


@dataclass(frozen=True)
class Radial(Stationary):
    """A function of r² = Σ γⱼ(xⱼ−zⱼ)². One matrix product gives a block of −stretch·r²."""

    power = 2
    EXTRA: ClassVar[int] = 2  # columns that `left` and `right` add to z's

    @property
    @abstractmethod
    def stretch(self) -> float: ...

    @abstractmethod
    def profile(self, squared: Array) -> Array:
        """Kernel values from stretch·r², which it may overwrite."""

    @abstractmethod
    def with_slope(self, squared: Array) -> tuple[Array, Pullback]:
        """The profile; and from M, which it leaves, M∘profile′ and the shape's gradient."""

    def left(self, Z: Array) -> Array:
        Z = self._stretched(Z)
        return np.column_stack([Z, np.einsum("ij,ij->i", Z, Z), np.ones(len(Z), Z.dtype)])

    def right(self, Z: Array) -> Array:
        Z = self._stretched(Z)
        return np.column_stack([2 * Z, -np.ones(len(Z), Z.dtype), -np.einsum("ij,ij->i", Z, Z)])

    def pair(self, left: Array, right: Array) -> Array:
        return self.profile(_squared_distances(left, right))

    def with_gradient(self, Z: Array) -> tuple[Array, Pullback]:
        Z = Z - Z.mean(axis=0)
        left = self.left(Z)
        K, through_profile = self.with_slope(_squared_distances(left, self.right(Z)))

        def pullback(M: Array) -> tuple[Array, Array]:
            pulls, by_shape = through_profile(M)
            np.fill_diagonal(pulls, 0)
            pulled = pulls @ left  # whose last column is 1
            by_row = pulled[:, -1:] * left[:, :-2] - pulled[:, :-2]
            return 4 * self._stretched(by_row), by_shape

        return K, pullback

    def _stretched(self, Z: Array) -> Array:
        factor: Array = np.sqrt(self.gamma * self.stretch).astype(np.result_type(Z, np.float32))
        return Z * factor


@listed
@dataclass(frozen=True)
class Rbf(Radial):
    """exp(−r²)"""

    name = "rbf"

    @property
    def stretch(self) -> float:
        return LOG2_E

    def pair(self, left: Array, right: Array) -> Array:
        # Near the origin nothing cancels or underflows, which leaves one product and one pass.
        farthest = 2 * (left[:, -2].max() - right[:, -1].min())
        if farthest > MAX_EXPONENT[left.itemsize]:
            return super().pair(left, right)
        exponent = _products(left, right)
        np.exp2(exponent, out=exponent)
        return exponent

    def profile(self, squared: Array) -> Array:
        return exp2_neg(squared)

    def with_slope(self, squared: Array) -> tuple[Array, Pullback]:
        K = self.profile(squared)
        slope = K / -LOG2_E
        return K, lambda M: (np.multiply(M, slope, out=slope), np.empty(0))


def shares_of(logits: Array) -> Array:
    """Positive, and of sum 1."""
    odds = np.exp(logits - logits.max())
    shares: Array = odds / odds.sum()
    return shares


def _products(left: Array, right: Array) -> Array:
    """left·rightᵀ. Where levels outnumber the rows, most columns of `left` are all 0."""
    n_rows, width = left.shape
    if width >= max(MANY_FEATURES, n_rows) and 2 * np.count_nonzero(left[:1]) < width:
        used = left.any(axis=0).nonzero()[0]
        if 3 * len(used) < 2 * width:
            left, right = left[:, used], right.T[used].T
    products: Array = left @ right.T
    return products


def _squared_distances(left: Array, right: Array) -> Array:
    """‖x‖² − 2x·z + ‖z‖² cancels for near pairs, so those are worked out from differences."""
    squared = _products(-left, right)
    doubtful = left[:, -2:-1] * (1e-7 if left.itemsize == 8 else 1e-5)
    if squared.min() <= doubtful.max():
        i, j = np.divmod(np.flatnonzero(squared <= doubtful), len(right))
        gaps = left[i, :-2] - right[j, :-2] / 2
        squared[i, j] = np.einsum("ij,ij->i", gaps, gaps)
    return squared
