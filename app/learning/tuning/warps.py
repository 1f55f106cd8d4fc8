"""Monotone piecewise-linear warps of number columns: their knots, and their values by rise."""

from dataclasses import dataclass

import numpy as np

from app.learning.arrays import Array
from app.learning.tuning.evidence import rounded

SEGMENTS = 16  # enough to place a threshold; the prior keeps unneeded ones straight
RAREST_RANK = 0.01  # normal scores stop here, so that one extreme row stretches nothing
LEAST_RISE = 1e-3  # in deviations: every segment can still be stretched from its start


@dataclass(frozen=True)
class Warps:
    """A warp is given by its rise over each segment. Columns with fewer are padded at the end."""

    knots: Array  # (d, segments + 1), in the user's units
    log_linear: Array  # (d, segments): the log rises that standardise the column
    log_ranked: Array  # those that give its normal scores
    middles: Array  # (d, segments): each segment's place among its column's, in (0, 1)
    segment: Array  # (n, d): where each value lies, as an index into the flattened rises
    fraction: Array  # (n, d): how far along that segment

    @classmethod
    def of(cls, numbers: Array) -> Warps:
        """Each column must vary."""
        from scipy.special import ndtri

        n, d = numbers.shape
        knots = np.empty((d, SEGMENTS + 1))
        linear, ranked, middles = np.zeros((3, d, SEGMENTS))
        segment, fraction = np.empty((n, d), np.int32), np.empty((n, d), np.float32)
        for j in range(d):
            x = numbers[:, j].copy()
            ordered = np.sort(x)
            own = _knots(ordered)
            widths, count = np.diff(own), len(own) - 1
            knots[j, :count], knots[j, count:] = own[:-1], own[-1]
            ranks = (ordered.searchsorted(own) + ordered.searchsorted(own, "right")) / (2 * n)
            extent = own[-1] - own[0]
            linear[j, :count] = widths / extent / ((x - own[0]) / extent).std()
            ranked[j, :count] = np.diff(ndtri(ranks.clip(RAREST_RANK, 1 - RAREST_RANK)))
            middles[j, :count] = (np.arange(count) + 0.5) / count
            at = own[1:-1].searchsorted(x, "right")
            segment[:, j], fraction[:, j] = j * SEGMENTS + at, rounded((x - own[at]) / widths[at])
        log_linear, log_ranked = (rounded(np.log(r + LEAST_RISE)) for r in (linear, ranked))
        return cls(knots, log_linear, log_ranked, middles, segment, fraction)

    def __call__(self, rises: Array, rows: Array | slice) -> Array:
        """The rows' warped values, which are 0 at the first knot."""
        rises, segment = rises.astype(np.float32), self.segment[rows]
        bases = np.cumsum(rises, axis=1) - rises
        values: Array = bases.take(segment) + rises.take(segment) * self.fraction[rows]
        return values

    def pullback(self, gradient: Array, rows: Array | slice) -> Array:
        """From the gradient in the rows' warped values to that in the rises."""
        segment, shape = self.segment[rows].ravel(), self.middles.shape
        whole, partial = (
            np.bincount(segment, weights.ravel(), self.middles.size).reshape(shape)
            for weights in (gradient, gradient * self.fraction[rows])
        )
        beyond: Array = whole.sum(axis=1, keepdims=True) - np.cumsum(whole, axis=1)
        return np.add(beyond, partial, dtype=np.float64)

    def ramps(self, rises: Array) -> tuple[Array, Array, Array]:
        """Starts, widths and slopes. The outer segments run on for their own width again."""
        starts, widths = self.knots[:, :-1].copy(), np.diff(self.knots, axis=1)
        slopes = np.divide(rises, widths, out=np.zeros_like(widths), where=widths > 0)
        last = np.arange(len(widths)), np.count_nonzero(widths, axis=1) - 1
        before, after = widths[:, 0].copy(), widths[last]
        starts[:, 0] -= before
        widths[:, 0] += before
        widths[last] += after
        return starts, widths, slopes


def _knots(ordered: Array) -> Array:
    """Every distinct value, if few. Else quantiles, which lie closer in the tails."""
    rises = ordered[1:] > ordered[:-1]
    distinct = ordered[np.append(True, rises)]
    if len(distinct) <= SEGMENTS + 1:
        return np.asarray(distinct)

    def quantiles(values: Array, segments: int) -> Array:
        levels = (1 - np.cos(np.linspace(0, np.pi, segments + 1))) / 2
        return np.unique(values[np.rint(levels * (len(values) - 1)).astype(np.intp)])

    knots = quantiles(ordered, SEGMENTS)
    # Where ties took several quantiles, the spare knots go among the other values.
    return np.union1d(knots, quantiles(distinct, SEGMENTS + 2 - len(knots)))
