"""Columns that give one feature each: numbers, taken all at once, and booleans."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from app.tables.column import Column, cached
from app.tables.parsing.cells import TRUTH, Floats, key_of


@dataclass(frozen=True)
class Means:
    """Weighted means of some columns over their filled cells; two merge with `+`."""

    means: Floats  # (k,), 0 where a column has no weight
    weights: Floats  # (k,) of the filled cells
    n_empty: Floats  # (k,)

    @classmethod
    def of(cls, block: Floats, has_empty: bool, weights: Floats) -> Means:
        """Overwrites the empty cells of `block`."""
        total = weights.sum()
        n_empty = np.zeros(block.shape[1])
        filled = np.full(block.shape[1], total)
        if has_empty:
            empty = np.isnan(block)
            gappy = np.flatnonzero(empty.any(axis=0))
            n_empty[gappy] = empty[:, gappy].sum(axis=0)
            filled[gappy] = weights @ ~empty[:, gappy]
            block[empty] = 0.0
        # Shares rather than weights, so that the sum cannot overflow.
        # One column at a time, so that its rounding does not depend on its neighbours.
        sums = np.vecdot(block.T, _ratio(weights, total))
        return cls(_ratio(sums, _ratio(filled, total)), filled, n_empty)

    def __add__(self, other: Means) -> Means:
        weights = self.weights + other.weights
        share = _ratio(other.weights, weights)
        means = (1 - share) * self.means + share * other.means
        return Means(means, weights, self.n_empty + other.n_empty)


@cached
def read_booleans(column: Column) -> Floats:
    """1 and 0, NaN where empty."""
    values, codes = column.distinct
    truths = np.array([TRUTH.get(key, -1.0) if key else np.nan for key in map(key_of, values)])
    if (truths < 0).any():
        raise column.error_at(
            (truths < 0)[codes],
            "is not true or false like the rest. Correct it, or fit with the column as a "
            "category in `types`.",
        )
    return truths[codes]


def _ratio(top: Floats, bottom: Floats | float) -> Floats:
    ratio: Floats = np.divide(top, bottom, out=np.zeros_like(top), where=np.greater(bottom, 0))
    return ratio
