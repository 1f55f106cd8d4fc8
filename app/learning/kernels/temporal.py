"""The kernel of a forecast: a sum of trends, random walks and seasons."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from app.learning.arrays import Array
from app.learning.kernels.stationary import Pullback, Stationary

# Each term's usual variance, for a target of variance 1, and its range in spans of the training
# rows. A range of many spans makes a straight line of a trend, and a random walk of a level.
TRENDS = (1000.0, 20.0), (0.1, 0.3)
LEVELS = (1.0, 20.0), (0.005, 0.02)
NOISE = 0.01
# A season's usual variance and its sharpness: a broad wave, and one that tells months apart.
SEASONS = (0.1, 1.0), (0.1, 12.0)
DRIFTING_SHARE, DRIFT_PERIODS = 0.2, 20.0  # of a season, the part that changes, and how slowly
OWN_SHARE = 0.1  # of a term, the part that differs with the other columns


@dataclass(frozen=True)
class Temporal(Stationary):
    """Σₖ (shares₀ₖ + shares₁ₖ·others(the rest of z))·termₖ(Δ), where Δ = |z₀ − z₀′| is time.

    Its shares are learned with an input map and are no option, so it is not in `KERNELS`.
    """

    name, power = "temporal", 2
    shape_deviation = 1.2  # A series is short, and tells its terms apart poorly.
    others: Stationary
    periods: Array  # of the seasons
    shares: Array  # (2, terms): positive, of sum 1
    trend_ranges: Array
    level_ranges: Array
    sharpness: Array
    drift_periods: float

    @classmethod
    def of(cls, others: Stationary, periods: Array) -> Self:
        """Where a search starts."""
        seasons = [v * part for v, _ in SEASONS for part in (1, DRIFTING_SHARE)] * len(periods)
        usual = np.array([1.0, *(variance for variance, _ in TRENDS + LEVELS), *seasons])
        shares = np.stack([usual, OWN_SHARE * usual])
        shares[:, 0] = shares[::-1, 0]  # The intercept has the constant; the columns' effect stays.
        trends, levels, sharpness = (np.array([r for _, r in k]) for k in (TRENDS, LEVELS, SEASONS))
        shares /= shares.sum()
        return cls(1.0, others, periods, shares, trends, levels, sharpness, DRIFT_PERIODS)

    @property
    def usual_alpha(self) -> float:
        return NOISE * float(self.shares[0, 1]) / TRENDS[0][0]

    @property
    def shape(self) -> Array:
        return np.append(np.log(self.shares), self.others.shape)

    def with_shape(self, shape: Array) -> Self:
        logits, rest = np.split(shape, [self.shares.size])
        odds = np.exp(logits - logits.max()).reshape(self.shares.shape)
        return replace(self, others=self.others.with_shape(rest), shares=odds / odds.sum())

    def export(self) -> dict[str, Any]:
        return super().export() | {"others": self.others.export()}

    def left(self, Z: Array) -> Array:
        return np.column_stack([Z[:, 0], self.others.left(Z[:, 1:])])

    def right(self, Z: Array) -> Array:
        return np.column_stack([Z[:, 0], self.others.right(Z[:, 1:])])

    def pair(self, left: Array, right: Array) -> Array:
        shared, own = np.zeros((2, len(left), len(right)), left.dtype)
        terms = self._terms(left[:, 0], right[:, 0])
        for term, (of_shared, of_own) in zip(terms, self.shares.T.tolist(), strict=True):
            shared += of_shared * term
            own += of_own * term
        values: Array = shared + own * self.others.pair(left[:, 1:], right[:, 1:])
        return values

    def with_gradient(self, Z: Array) -> tuple[Array, Pullback]:
        """Time is not tuned, so it gets no gradient."""
        terms = np.stack(list(self._terms(Z[:, 0], Z[:, 0]))).reshape(-1, len(Z) ** 2)
        shared, own = (self.shares.astype(Z.dtype) @ terms).reshape(2, len(Z), len(Z))
        alike, through_others = self.others.with_gradient(Z[:, 1:])

        def pullback(M: Array) -> tuple[Array, Array]:
            by_share = np.stack([terms @ M.ravel(), terms @ (M * alike).ravel()])
            by_shape = self.shares * (by_share - np.vdot(self.shares, by_share))
            by_z, by_others = through_others(M * own)
            return np.insert(by_z, 0, 0, axis=1), np.append(by_shape, by_others)

        return shared + own * alike, pullback

    def _terms(self, first: Array, second: Array) -> Iterator[Array]:
        apart = np.abs(np.subtract.outer(first, second))

        def decay(reach: float) -> Array:
            values: Array = np.exp(-np.minimum(apart / reach, 40))  # never subnormal
            return values

        yield np.ones_like(apart)
        yield from ((1 + apart / reach) * decay(reach) for reach in self.trend_ranges.tolist())
        yield from (decay(reach) for reach in self.level_ranges.tolist())
        for period in self.periods.tolist():
            a, b = (2 * np.pi / period * times for times in (first, second))
            cosine = np.outer(np.cos(a), np.cos(b)) + np.outer(np.sin(a), np.sin(b))
            drift = decay(self.drift_periods * period)
            for sharpness in self.sharpness.tolist():
                yield (season := np.exp(sharpness * (cosine - 1)))
                yield season * drift
