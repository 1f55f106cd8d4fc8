"""Matérn's kernels of half-integer smoothness, and blends of them."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from app.learning.arrays import Array
from app.learning.kernels.base import LOG2_E, MAX_EXPONENT, listed
from app.learning.kernels.stationary import Pullback, Radial, shares_of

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
        s = _bounded_root(squared)
        if len(self.polynomial) == 1:
            return np.exp(np.negative(s, out=s), out=s)
        values = _horner(self.polynomial, s)
        values /= np.exp(s, out=s)
        return values

    def with_slope(self, squared: Array) -> tuple[Array, Pullback]:
        """The kernel and its slope are both sums of sᵏ·exp(−s), which one product each adds up."""
        s, p = _bounded_root(squared).ravel(), np.array(self.polynomial, squared.dtype)
        powers = np.empty((len(p), len(s)), s.dtype)
        np.exp(np.negative(s, out=powers[0]), out=powers[0])
        for k in range(1, len(p)):
            np.multiply(powers[k - 1], s, out=powers[k])

        def pullback(M: Array) -> tuple[Array, Array]:
            """The slope in s² is (p′ − p)·exp(−s)/2s."""
            halves = (np.append(p[1:] * range(1, len(p)), 0) - p) / 2
            pulls = halves.astype(s.dtype) @ powers
            s[s < KINK] = np.inf
            pulls /= s
            pulls *= M.ravel()
            return pulls.reshape(M.shape), self._shape_gradient(powers, M.ravel())

        return (p @ powers).reshape(squared.shape), pullback

    def _shape_gradient(self, powers: Array, M: Array) -> Array:
        return np.empty(0)


@listed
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
        return replace(self, shares=shares_of(shape))

    def _shape_gradient(self, powers: Array, M: Array) -> Array:
        by_share = MATERN_POLYNOMIALS[:, 1:] @ (powers[1:] @ M)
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


def _bounded_root(squared: Array) -> Array:
    """s, in place, and short enough that exp(−s) does not turn subnormal."""
    s, longest = np.sqrt(squared, out=squared), MAX_EXPONENT[squared.itemsize] / LOG2_E
    if s.max() > longest:
        np.minimum(s, longest, out=s)
    return s
