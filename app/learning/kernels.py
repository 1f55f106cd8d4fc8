"""The kernels. A new one is a class here and an entry in `KERNELS`; its fields are its options.

A kernel is evaluated in two steps, so that what depends on one row alone is done once:
`left` and `right` prepare rows, and `pair` turns a block of each into kernel values.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np

from app.errors import Invalid
from app.learning.arrays import Array

LOG2_E = math.log2(math.e)  # NumPy's exp2 is much faster than its exp
# By a float's size: kernel values stay above 2 to the minus this, and so do not turn subnormal.
MAX_EXPONENT = {4: 60, 8: 400}

Pullback = Callable[[Array], Array]


@dataclass(frozen=True)
class Kernel(ABC):
    name: ClassVar[str]
    # Whether moving the origin leaves a model with an intercept unchanged.
    shiftable: ClassVar[bool] = False

    @classmethod
    def options(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @classmethod
    def typical_gamma(cls, Z: Array) -> float:
        """Where a search for gamma starts."""
        return 1 / max(float(np.square(Z).sum(axis=1).mean()), 1e-300)

    def centres(self, Z: Array, index: Array) -> Array:
        """What a model must keep of its training rows, which were sent at these positions."""
        return Z

    def left(self, Z: Array) -> Array:
        return Z

    def right(self, Z: Array) -> Array:
        return self.left(Z)

    @abstractmethod
    def pair(self, left: Array, right: Array) -> Array:
        """A new (len(left), len(right)) array of kernel values."""

    def __call__(self, A: Array, B: Array) -> Array:
        return self.pair(self.left(A), self.right(B))


@dataclass(frozen=True)
class Linear(Kernel):
    """x·z"""

    name = "linear"
    shiftable = True

    def pair(self, left: Array, right: Array) -> Array:
        return left @ right.T


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(γ·x·z + coef0)^degree"""

    name = "polynomial"
    gamma: float
    degree: int = 3
    coef0: float = 1.0

    def left(self, Z: Array) -> Array:
        return np.column_stack([self.gamma * Z, np.full(len(Z), self.coef0)])

    def right(self, Z: Array) -> Array:
        return np.column_stack([Z, np.ones(len(Z))])

    def pair(self, left: Array, right: Array) -> Array:
        base = left @ right.T
        power: Array = base.copy()
        for _ in range(self.degree - 1):
            power *= base
        return power


@dataclass(frozen=True)
class Chi2(Kernel):
    """exp(−γ·Σ (xⱼ−zⱼ)²/(xⱼ+zⱼ)), for histograms"""

    name = "chi2"
    gamma: float

    @classmethod
    def typical_gamma(cls, Z: Array) -> float:
        return 1 / max(float(np.abs(Z - Z.mean(axis=0)).sum(axis=1).mean()), 1e-300)

    def left(self, Z: Array) -> Array:
        if (Z < 0).any():
            feature = int(np.nonzero(Z < 0)[1][0])
            raise Invalid(
                f"The chi2 kernel compares histograms, but feature {feature + 1} has a negative "
                "value. Send counts or shares, or choose another kernel."
            )
        return np.column_stack([1 / (Z + 1e-30), Z.sum(axis=1)])

    def pair(self, left: Array, right: Array) -> Array:
        # (x−z)²/(x+z) = x + z − 4/(1/x + 1/z): one division a term, and none by zero.
        harmonic = np.zeros((len(left), len(right)), left.dtype)
        term = np.empty_like(harmonic)
        for x, z in zip(left.T[:-1].copy(), right.T[:-1].copy(), strict=True):
            harmonic += np.reciprocal(np.add.outer(x, z, out=term), out=term)
        distance = np.add.outer(left[:, -1], right[:, -1]) - 4 * harmonic
        return _exp2_neg(self.gamma * LOG2_E * distance)


@dataclass(frozen=True)
class Precomputed(Kernel):
    """The user's own values: a row holds its kernel value with each row that was sent."""

    name = "precomputed"

    def centres(self, Z: Array, index: Array) -> Array:
        return index[:, None].astype(float)

    def pair(self, left: Array, right: Array) -> Array:
        return left.take(right[:, 0].astype(np.intp), axis=1)


@dataclass(frozen=True)
class Stationary(Kernel):
    """A kernel of x − z alone, equal to 1 at x = z, whose gamma may differ by feature."""

    shiftable = True
    gamma: float | Array
    # γ times a column's unit to this power is free of units.
    power: ClassVar[int]

    @abstractmethod
    def with_gradient(self, Z: Array) -> tuple[Array, Pullback]:
        """K among the rows Z, and the map from a symmetric M to ∂Σ(M∘K)/∂log γⱼ."""


@dataclass(frozen=True)
class Laplacian(Stationary):
    """exp(−Σ γⱼ|xⱼ−zⱼ|)"""

    name = "laplacian"
    power = 1

    def left(self, Z: Array) -> Array:
        return Z * (self.gamma * LOG2_E)

    def pair(self, left: Array, right: Array) -> Array:
        from scipy.spatial.distance import cdist

        return _exp2_neg(cdist(left, right, "cityblock").astype(left.dtype, copy=False))

    def with_gradient(self, Z: Array) -> tuple[Array, Pullback]:
        K = self(Z, Z)

        def pullback(M: Array) -> Array:
            M = M * K
            sums = [np.vdot(M, np.abs(np.subtract.outer(z, z))) for z in Z.T.copy()]
            gradient: Array = -np.array(sums) * self.gamma
            return gradient

        return K.copy(), pullback


@dataclass(frozen=True)
class Radial(Stationary):
    """A function of r² = Σ γⱼ(xⱼ−zⱼ)². One matrix product gives a block of −stretch·r²."""

    power = 2

    @property
    @abstractmethod
    def stretch(self) -> float: ...

    @abstractmethod
    def profile(self, squared: Array) -> Array:
        """Kernel values from stretch·r², which it may overwrite."""

    @abstractmethod
    def slope(self, squared: Array, K: Array) -> Array:
        """The derivative of `profile`, given its argument and its values."""

    def left(self, Z: Array) -> Array:
        Z = Z * np.sqrt(self.gamma * self.stretch)
        return np.column_stack([Z, np.einsum("ij,ij->i", Z, Z), np.ones(len(Z))])

    def right(self, Z: Array) -> Array:
        Z = Z * np.sqrt(self.gamma * self.stretch)
        return np.column_stack([2 * Z, -np.ones(len(Z)), -np.einsum("ij,ij->i", Z, Z)])

    def pair(self, left: Array, right: Array) -> Array:
        return self.profile(_squared_distances(left, right))

    def with_gradient(self, Z: Array) -> tuple[Array, Pullback]:
        left = self.left(Z - Z.mean(axis=0))
        squared = _squared_distances(left, self.right(Z - Z.mean(axis=0)))
        K = self.profile(squared.copy())
        slope = self.slope(squared, K)
        np.fill_diagonal(slope, 0)

        def pullback(M: Array) -> Array:
            sums = (M * slope) @ left
            stretched = left[:, :-2]
            gradient: Array = sums[:, -1] @ stretched**2 - (stretched * sums[:, :-2]).sum(axis=0)
            return 2 * gradient

        return K, pullback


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
        exponent: Array = left @ right.T
        np.exp2(exponent, out=exponent)
        return exponent

    def profile(self, squared: Array) -> Array:
        return _exp2_neg(squared)

    def slope(self, squared: Array, K: Array) -> Array:
        return K / -LOG2_E


@dataclass(frozen=True)
class Matern(Radial):
    """exp(−s) times 1, 1 + s or 1 + s + s²/3 for ν = ½, 1½, 2½, with s = 2√(ν·r²)"""

    name = "matern"
    nu: float

    @property
    def stretch(self) -> float:
        return 4 * self.nu * LOG2_E**2

    def profile(self, squared: Array) -> Array:
        if self.nu == 0.5:
            return _exp2_neg(np.sqrt(squared, out=squared))
        root = np.sqrt(squared)
        if self.nu == 1.5:
            factor = np.multiply(root, 1 / LOG2_E, out=squared)
        else:
            factor = np.multiply(squared, 1 / (3 * LOG2_E), out=squared)
            factor += root
            factor *= 1 / LOG2_E
        factor += 1
        factor *= _exp2_neg(root)
        values: Array = factor
        return values

    def slope(self, squared: Array, K: Array) -> Array:
        s = np.sqrt(squared) / LOG2_E
        if self.nu == 0.5:
            ratio = (s > 1e-7) / (s + 1e-300)  # the kink at 0 has no slope
        elif self.nu == 1.5:
            ratio = 1 / (1 + s)
        else:
            ratio = (1 + s) / (3 + s * (3 + s))
        slope: Array = ratio * K
        slope *= -0.5 / LOG2_E**2
        return slope


def _squared_distances(left: Array, right: Array) -> Array:
    """‖x‖² − 2x·z + ‖z‖² cancels for near pairs, so those are worked out from differences."""
    squared: Array = -left @ right.T
    doubtful = left[:, -2:-1] * (1e-7 if left.itemsize == 8 else 1e-5)
    if squared.min() <= doubtful.max():
        i, j = np.divmod(np.flatnonzero(squared <= doubtful), len(right))
        gaps = left[i, :-2] - right[j, :-2] / 2
        squared[i, j] = np.einsum("ij,ij->i", gaps, gaps)
    return squared


def _exp2_neg(times: Array) -> Array:
    """2^−times, in place."""
    most = MAX_EXPONENT[times.itemsize]
    if times.max() > most:
        times.clip(-most, most, out=times)
    return np.exp2(np.negative(times, out=times), out=times)


KERNELS: dict[str, type[Kernel]] = {
    kernel.name: kernel
    for kernel in (Linear, Polynomial, Rbf, Laplacian, Matern, Chi2, Precomputed)
}
