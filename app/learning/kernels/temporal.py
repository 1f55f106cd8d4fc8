"""The kernel of a forecast: a sum of trends, random walks and seasons."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from app.learning.arrays import Array
from app.learning.kernels.stationary import Pullback, Stationary
from app.system.sweep import slices

CACHED_VALUES = 1 << 16  # of terms, worked out at once
LEAST_EXPONENT = -60.0  # keeps a term from turning subnormal, in float32 too


@dataclass(frozen=True)
class Temporal(Stationary):
    """Σₜ (shares₀ₜ + shares₁ₜ·others(the rest of z))·termₜ, where Δ = |z₀ − z₀′| is time and

        termₜ = (1 + slopesₜ·Δ)·exp(−ratesₜ·Δ + Σₚ sharpnessₜₚ·(cos(2πΔ/periodsₚ) − 1))

    Its shares are learned with an input map and are no option, so it is not in `KERNELS`.
    """

    name, power = "temporal", 2
    others: Stationary
    shares: Array  # (2, terms): never negative, and of sum 1 once they are tuned
    rates: Array
    slopes: Array  # each is 0 or its rate: Matérn ½ or 1½
    periods: Array
    sharpness: Array  # (terms, periods)

    @property
    def usual_alpha(self) -> float:
        """Small, since a trend varies far more over its whole range than within the rows."""
        return 2e-4

    @property
    def shape(self) -> Array:
        """Each term's log variance; the log odds of its own part; and the shape of `others`."""
        shared, own = self.shares
        return np.concatenate([np.log(shared + own), np.log(own / shared), self.others.shape])

    def with_shape(self, shape: Array) -> Self:
        variance, odds = np.exp(shape[: self.shares.size]).reshape(2, -1)
        shares = np.stack([variance, variance * odds]) / (1 + odds)
        return replace(self, others=self.others.with_shape(shape[shares.size :]), shares=shares)

    def export(self) -> dict[str, Any]:
        return super().export() | {"others": self.others.export()}

    def left(self, Z: Array) -> Array:
        return np.column_stack([self._clock(Z), self.others.left(Z[:, 1:])])

    def right(self, Z: Array) -> Array:
        return np.column_stack([self._clock(Z), self.others.right(Z[:, 1:])])

    def pair(self, left: Array, right: Array) -> Array:
        width = 1 + 2 * len(self.periods)
        if self._is_time_alone:
            values = np.zeros((len(left), len(right)), left.dtype)
        else:
            values = self.others.pair(left[:, width:], right[:, width:])
        for rows, terms in self._terms(left[:, :width], right[:, :width]):
            shared, own = (self.shares @ terms).reshape(2, -1, len(right))
            values[rows] = shared + own * values[rows]
        return values

    def with_gradient(self, Z: Array) -> tuple[Array, Pullback]:
        """Time is not tuned, so it gets no gradient."""
        clock = self._clock(Z.astype(np.float64))
        blocks = list(self._terms(clock, clock))
        sums = np.hstack([self.shares @ terms for _, terms in blocks], dtype=Z.dtype)
        shared, own = sums.reshape(2, len(Z), len(Z))
        alike, through_others = self.others.with_gradient(Z[:, 1:])

        def pullback(M: Array) -> tuple[Array, Array]:
            both = np.stack([M, M * alike], dtype=np.float64)
            by_share = np.sum([both[:, rows].reshape(2, -1) @ T.T for rows, T in blocks], axis=0)
            by_variance = (self.shares * by_share).sum(axis=0)
            by_odds = (
                self.shares.prod(axis=0) / self.shares.sum(axis=0) * (by_share[1] - by_share[0])
            )
            by_z, by_others = through_others(M * own)
            return np.insert(by_z, 0, 0, axis=1), np.concatenate([by_variance, by_odds, by_others])

        return shared + own * alike, pullback

    def _clock(self, Z: Array) -> Array:
        """Time, and then the cosine and sine of its phase in each period."""
        phases = np.exp(2j * np.pi * Z[:, :1].astype(np.float64) / self.periods)
        return np.hstack([Z[:, :1], phases.view(np.float64)], dtype=Z.dtype)

    @cached_property
    def _is_time_alone(self) -> bool:
        return not self.shares[1].any()

    @cached_property
    def _exponents(self) -> Array:
        return np.column_stack([-self.rates, self.sharpness])

    def _terms(self, left: Array, right: Array) -> Iterator[tuple[slice, Array]]:
        """Some rows of the left clocks at a time, and (terms, their pairs with the right ones)."""
        for rows in slices(len(left), max(CACHED_VALUES // (len(self.rates) * len(right)), 1)):
            some = left[rows].astype(np.float64)
            apart = np.empty((1 + len(self.periods), len(some), len(right)))
            np.abs(some[:, :1] - right[:, 0], out=apart[0])
            for k, cosine in enumerate(apart[1:]):
                waves = slice(1 + 2 * k, 3 + 2 * k)
                products: Array = some[:, waves] @ right[:, waves].T
                np.subtract(products, 1, out=cosine)
            terms = self._exponents @ apart.reshape(len(apart), -1)
            np.exp(np.maximum(terms, LEAST_EXPONENT, out=terms), out=terms)
            for term in np.flatnonzero(self.slopes):
                terms[term] *= 1 + self.slopes[term] * apart[0].ravel()
            yield rows, terms
