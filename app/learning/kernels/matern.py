"""Matérn's kernels of half-integer smoothness, and blends of them."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from app.learning.arrays import Array
from app.learning.kernels.base import LOG2_E, MAX_EXPONENT
from app.learning.kernels.stationary import Pullback, Radial

KINK = 1e-4  # rows nearer than this coincide, and Matérn ½ has no slope there
# Row k: the coefficients of the polynomial p for which p(s)·exp(−s) is Matérn's ν = k + ½.
MATERN_POLYNOMIALS = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1 / 3, 0], [1, 1, 2 / 5, 1 / 15]])


@dataclass(frozen=True)
class _MaternForm(Radial):
    """p(s)·exp(−s), for a polynomial p and s = √(stretch·r²)."""

    @property
    @abstractmethod
    def polynomial(self) -> list[float]:
        """The coefficients of p, lowest first."""

    def profile(self, squared: Array) -> Array:
        s = np.sqrt(squared, out=squared)
        if len(self.polynomial) == 1:
            return _decayed(s, out=s)
        values = _horner(self.polynomial, s)
        values *= _decayed(s, out=s)
        return values

    def with_slope(self, squared: Array) -> tuple[Array, Pullback]:
        s = np.sqrt(squared, out=squared)
        decay, p = _decayed(s), [*self.polynomial, 0.0]
        K = _horner(p[: max(len(p) - 1, 2)], s)
        K *= decay

        def pullback(M: Array) -> tuple[Array, Array]:
            """The slope in s² is (p′ − p)·exp(−s)/2s."""
            M *= decay
            by_shape = self._shape_gradient(M, s)
            halves = [((k + 1) * p[k + 1] - p[k]) / 2 for k in range(len(p) - 1)]
            M *= _horner(halves if len(halves) > 1 else [*halves, 0.0], s)
            s[s < KINK] = np.inf
            return np.divide(M, s, out=M), by_shape

        return K, pullback

    def _shape_gradient(self, decayed: Array, s: Array) -> Array:
        return np.empty(0)


@dataclass(frozen=True)
class Matern(_MaternForm):
    """exp(−s) times 1, 1 + s or 1 + s + s²/3 for ν = ½, 1½, 2½, with s = 2√(ν·r²)"""

    name = "matern"
    nu: float

    @property
    def stretch(self) -> float:
        return 4 * self.nu

    @cached_property
    def polynomial(self) -> list[float]:
        return [float(c) for c in MATERN_POLYNOMIALS[int(self.nu)] if c]


@dataclass(frozen=True)
class MaternBlend(_MaternForm):
    """Σₖ sharesₖ·pₖ(r)·exp(−r): Matérn's ν = ½, 1½, 2½ and 3½, at one rate of decay.

    Its shares are learned with an input map and are no option, so it is not in `KERNELS`.
    """

    name = "matern_blend"
    shares: Array  # positive, of sum 1

    @property
    def stretch(self) -> float:
        return 1.0

    @cached_property
    def polynomial(self) -> list[float]:
        return [float(c) for c in self.shares @ MATERN_POLYNOMIALS]

    @property
    def shape(self) -> Array:
        logits: Array = np.log(self.shares)
        return logits

    def with_shape(self, shape: Array) -> Self:
        odds = np.exp(shape - shape.max())
        return replace(self, shares=odds / odds.sum())

    def _shape_gradient(self, decayed: Array, s: Array) -> Array:
        term, by_power = decayed.copy(), []
        for _ in self.polynomial[1:]:
            by_power.append(np.vdot(term, s))
            term *= s
        by_share = MATERN_POLYNOMIALS[:, 1:] @ by_power
        gradient: Array = self.shares * (by_share - self.shares @ by_share)
        return gradient


def _horner(coefficients: list[float], s: Array) -> Array:
    """A polynomial of degree 1 or more, in a new array."""
    values = s * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        values += coefficient
        values *= s
    values += coefficients[0]
    return values


def _decayed(s: Array, out: Array | None = None) -> Array:
    """exp(−s), kept from turning subnormal."""
    exponent: Array = np.negative(s, out=out)
    least = -MAX_EXPONENT[s.itemsize] / LOG2_E
    if exponent.min() < least:
        exponent.clip(least, out=exponent)
    np.exp(exponent, out=exponent)
    return exponent
