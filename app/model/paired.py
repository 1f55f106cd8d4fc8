"""The losses of several models on the same rows: their means, and whether they differ."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from app.learning.arrays import Array, norm

Verdict = Literal["better", "worse", "unclear"]

CONFIDENCE = 0.95
MAX_UNITS = 2**18  # Beyond this, neighbours are merged, so that memory is bounded.


@dataclass(frozen=True)
class Estimate:
    risk: float
    std_error: float | None  # None from one unit


@dataclass(frozen=True)
class Losses:
    """Sums over units of rows. Units are taken to be independent; the rows of one need not be."""

    keys: Array  # sorted and distinct
    sums: Array  # (units, 1 + models): the weight, then each model's weighted loss

    @classmethod
    def of(cls, keys: Array, w: Array, losses: Array) -> Self:
        """Rows that share a key are one unit. `losses` is (rows, models)."""
        return cls._merged(keys, np.column_stack([w, w[:, None] * losses]))

    def __add__(self, other: Self) -> Self:
        return self._merged(np.append(self.keys, other.keys), np.vstack([self.sums, other.sums]))

    def __len__(self) -> int:
        return len(self.keys)

    def in_runs(self, count: int) -> Self:
        """With neighbouring units merged into at most so many, of about equal weight."""
        middles = self._shares.cumsum() - self._shares / 2
        _, starts = np.unique((middles * count).astype(np.intp), return_index=True)
        return type(self)(self.keys[starts], np.add.reduceat(self.sums, starts))

    def mean(self, model: int) -> Estimate:
        return self._estimate(self.sums[:, 1 + model])[0]

    def against_first(self, model: int, resolution: float) -> tuple[Estimate, Verdict]:
        """A paired t-test. A difference of at most `resolution` is rounding."""
        from scipy.special import stdtrit

        difference, deviations = self._estimate(self.sums[:, 1 + model] - self.sums[:, 1])
        gap, error, weights = difference.risk, difference.std_error, self._shares
        if error is None or abs(gap) <= resolution:
            return difference, "unclear"
        if error > 0:
            freedom = max(1 / (weights @ weights) - 1, 1)
            t, scaled = gap / error, deviations / error
            skew = scaled @ np.square(scaled)
            # Losses are skewed, which makes t too bold on one side. Hall's cubic undoes that.
            unskewed = t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6
            if min(abs(t), abs(unskewed)) <= stdtrit(freedom, (1 + CONFIDENCE) / 2):
                return difference, "unclear"
        return difference, "better" if gap < 0 else "worse"

    @property
    def _shares(self) -> Array:
        shares: Array = self.sums[:, 0] / self.sums[:, 0].sum()
        return shares

    def _estimate(self, totals: Array) -> tuple[Estimate, Array]:
        """And each unit's part in the error of the mean."""
        parts, n = totals / self.sums[:, 0].sum(), len(self)
        deviations = parts - self._shares * parts.sum()
        error = norm(deviations) * (n / (n - 1)) ** 0.5 if n > 1 else None
        return Estimate(float(parts.sum()), error), deviations

    @classmethod
    def _merged(cls, keys: Array, sums: Array) -> Self:
        if not (keys[1:] > keys[:-1]).all():
            order = np.argsort(keys, kind="stable")
            keys, starts = np.unique(keys[order], return_index=True)
            sums = np.add.reduceat(sums[order], starts)
        merged = cls(keys, sums)
        return merged.in_runs(MAX_UNITS // 2) if len(merged) > MAX_UNITS else merged
