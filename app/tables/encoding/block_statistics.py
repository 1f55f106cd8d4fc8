"""Means, ranges and quantiles of a block of number columns, which merge across partitions."""

from dataclasses import dataclass, field, replace

import numpy as np

from app.tables.encoding.profile import Profile, Sample, Tails
from app.tables.encoding.sentinels import (
    SUSPECTS,
    Substitutes,
    could_be_sentinel,
    float32_twin,
    is_sentinel,
)
from app.tables.parsing.cells import Floats


@dataclass(frozen=True)
class BlockStatistics:
    """Of the filled cells. Possible sentinels are kept apart until all the rows are seen."""

    means: Floats  # (k,), 0 where a column has no weight
    weights: Floats  # (k,)
    counts: Floats  # (k,)
    n_rows: int
    total_weight: float
    tails: Tails
    sample: Sample
    # The count and the weight of each, by position and value.
    suspects: dict[tuple[int, float], Floats] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        block: Floats,
        has_empty: bool,
        weights: Floats | None,
        find_sentinels: bool = False,
        with_means: bool = True,
    ) -> BlockStatistics:
        """Overwrites the empty cells of `block`."""
        tails, sample = Tails.of(block), Sample.of(block, weights)
        n, width = block.shape
        total = float(n if weights is None else weights.sum())
        means, filled, counts = np.zeros(width), np.full(width, total), np.full(width, float(n))
        if not with_means:
            return cls(means, filled, counts, n, total, tails, sample)
        shares = np.full(n, 1 / max(n, 1)) if weights is None else weights / total
        weights = np.broadcast_to(1.0, n) if weights is None else weights
        suspects: dict[tuple[int, float], Floats] = {}
        if find_sentinels and (positions := _with_suspects(tails, sample)):
            block, has_empty = block if has_empty else block.copy("K"), True
            for position in positions:
                rows = np.flatnonzero(np.isin(block[:, position], SUSPECTS))
                values, codes = np.unique(block[rows, position], return_inverse=True)
                sums = np.column_stack([np.bincount(codes), np.bincount(codes, weights[rows])])
                suspects |= {
                    (position, v): its for v, its in zip(values.tolist(), sums, strict=True)
                }
                block[rows, position] = np.nan
            tails = Tails.of(block)
        if has_empty:
            empty = np.isnan(block)
            gappy = np.flatnonzero(empty.any(axis=0))
            counts[gappy] -= empty[:, gappy].sum(axis=0)
            filled[gappy] = weights @ ~empty[:, gappy]
            block[empty] = 0.0
        # Shares rather than weights, so that the sum cannot overflow.
        # One column at a time, so that its rounding does not depend on its neighbours.
        means = _ratio(np.vecdot(block.T, shares), _ratio(filled, total))
        return cls(means, filled, counts, n, total, tails, sample, suspects)

    def __add__(self, other: BlockStatistics) -> BlockStatistics:
        weights = self.weights + other.weights
        share = _ratio(other.weights, weights)
        return BlockStatistics(
            (1 - share) * self.means + share * other.means,
            weights,
            self.counts + other.counts,
            self.n_rows + other.n_rows,
            self.total_weight + other.total_weight,
            self.tails + other.tails,
            self.sample + other.sample,
            self.suspects
            | {key: self.suspects.get(key, 0) + n for key, n in other.suspects.items()},
        )

    @property
    def n_empty(self) -> Floats:
        return self.n_rows - self.counts

    def resolved(self) -> tuple[BlockStatistics, Substitutes]:
        """With the suspects that are ordinary values put back; and what stands for what."""
        seen = replace(self, suspects={})
        substitutes: Substitutes = {}
        # The nearest first, since each that is put back widens the range.
        for position, value in sorted(self.suspects, key=lambda key: (abs(key[1]), key)):
            count, weight = self.suspects[position, value]
            if count > 1 and is_sentinel(
                value, seen.tails.low[position], seen.tails.high[position]
            ):
                substitutes.setdefault(position, {})[value] = None
            else:
                seen = seen._with(position, value, count, weight)
        if substitutes:
            rows = seen.sample.rows.copy()
            for position, values in substitutes.items():
                rows[np.isin(rows[:, position], list(values)), position] = np.nan
            seen = replace(seen, sample=replace(seen.sample, rows=rows))
        for position, (twin, value) in float32_twin(seen.tails.low, seen.tails.high).items():
            substitutes.setdefault(position, {})[twin] = value
            seen = replace(seen, means=_set(seen.means, position, value))
        return seen, substitutes

    def profile(self, kept: np.ndarray | slice = slice(None)) -> Profile:
        """Of the `kept` columns, which have filled cells."""
        tails, quantiles = Tails(self.tails.values[:, kept]), self.sample.quantiles()[kept]
        quantiles = np.fmax(quantiles, tails.low[:, None])  # the sample may miss a rare column
        quantiles[:, 0], quantiles[:, -1] = tails.low, tails.high
        share = np.maximum(1 - self.weights / self.total_weight, np.finfo(float).tiny)
        empty = np.where(self.n_empty > 0, share, 0)[kept]
        return Profile(quantiles, tails.limits(self.counts[kept]), empty)

    def _with(self, position: int, value: float, count: float, weight: float) -> BlockStatistics:
        tails = self.tails.values.copy()
        copies = Tails.of(np.full((min(int(count), tails.shape[2]), 1), value))
        tails[:, [position]] = (Tails(tails[:, [position]]) + copies).values
        mean, total = self.means[position], self.weights[position] + weight
        share = weight / total
        return replace(
            self,
            means=_set(self.means, position, (1 - share) * mean + share * value),
            weights=_set(self.weights, position, total),
            counts=_set(self.counts, position, self.counts[position] + count),
            tails=Tails(tails),
        )


def _with_suspects(tails: Tails, sample: Sample) -> list[int]:
    """The columns that end in a suspect which their other values do not clear."""
    ends, found = np.stack([tails.low, tails.high]), []
    is_suspect = SUSPECTS.take(np.searchsorted(SUSPECTS, ends), mode="clip") == ends
    for position in np.flatnonzero(is_suspect.any(axis=0)).tolist():
        values = sample.rows[:, position]
        others = values[~np.isin(values, SUSPECTS) & ~np.isnan(values)]
        low, high = others.min(initial=np.inf), others.max(initial=-np.inf)
        suspects = ends[is_suspect[:, position], position]
        if any(could_be_sentinel(value, low, high) for value in suspects):
            found.append(position)
    return found


def _set(values: Floats, position: int, value: float) -> Floats:
    values = values.copy()
    values[position] = value
    return values


def _ratio(top: Floats, bottom: Floats | float) -> Floats:
    ratio: Floats = np.divide(top, bottom, out=np.zeros_like(top), where=np.greater(bottom, 0))
    return ratio
