"""Kernels that depend on where two rows lie, and not only on their difference."""

from dataclasses import dataclass

import numpy as np

from app.errors import Invalid
from app.learning.arrays import Array
from app.learning.kernels.base import LOG2_E, Kernel, exp2_neg, listed


@listed
@dataclass(frozen=True)
class Linear(Kernel):
    """x·z"""

    name = "linear"
    shiftable = True

    def pair(self, left: Array, right: Array) -> Array:
        values: Array = left @ right.T
        return values


@listed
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


@listed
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
        harmonic *= 4
        distance = np.add.outer(left[:, -1], right[:, -1], out=term)
        distance -= harmonic
        distance *= self.gamma * LOG2_E
        return exp2_neg(distance)


@listed
@dataclass(frozen=True)
class Precomputed(Kernel):
    """The user's own values: a row holds its kernel value with each row that was sent."""

    name = "precomputed"

    def centres(self, Z: Array, index: Array) -> Array:
        return index[:, None].astype(float)

    def pair(self, left: Array, right: Array) -> Array:
        return left.take(right[:, 0].astype(np.intp), axis=1)
