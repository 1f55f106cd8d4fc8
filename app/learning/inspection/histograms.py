"""How some series of values were spread in training, and whether new rows are spread otherwise.

Both sides are samples, so each test is of two samples: a small training set raises no more false
alarms than a large one.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from app.learning.arrays import Array, norm
from app.system.sweep import block_rows, slices

_DECILES, _DISTINCT_SHARES = np.arange(1, 10) / 10, np.array([0.2, 0.5, 0.8])
N_BINS = len(_DECILES) + len(_DISTINCT_SHARES) + 1
FALSE_ALARMS = 0.05  # for all the series together
# Enough rows make any difference significant. Smaller ones than these are not called drift.
LEAST_PSI, LEAST_OUTSIDE, LEAST_FACTOR = 0.1, 0.005, 3
_LEAST_SHARE = 1e-4  # the usual stand-in for an empty bin in a PSI

# Each run of neighbouring bins, by its edges: first those that start at the lowest bin.
_STARTS, _ENDS = np.triu_indices(N_BINS + 1, 1)


@dataclass(frozen=True)
class Mass:
    """The sum and the Euclidean norm of some weights. Two merge with `+`."""

    total: float = 0.0
    norm: float = 0.0

    @classmethod
    def of(cls, w: Array) -> Self:
        return cls(float(w.sum()), norm(w))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.total + other.total, math.hypot(self.norm, other.norm))

    def n_effective(self, n_groups: int | None = None) -> float:
        """Kish's: so many rows of equal weight would tell as much. A group counts as one row."""
        return min((self.total / self.norm) ** 2, n_groups or math.inf)


@dataclass(frozen=True)
class Tally:
    """The weight of new rows in the bins of `Histograms`. Two merge with `+`."""

    # (3, k, N_BINS), up to each cut and in all: with the cuts lowered by the slack, as is, raised.
    below: Array
    outside: Array  # (k,)
    magnitudes: Array  # (3, k): the sums of 1, log|x| and its square, over the values other than 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.add, vars(self).values(), vars(other).values(), strict=True))


@dataclass(frozen=True)
class Reading:
    """Some rows' values of k series."""

    values: Array  # (n, k), NaN where empty
    w: Array
    outside: Array | float = 0.0  # the weight beyond the known range or levels


@dataclass(frozen=True)
class Histograms:
    cuts: Array  # (k, N_BINS - 1), rising
    below: Array  # (k, N_BINS): the share up to each cut, and in all. The rest is empty
    outside: Array  # (k,) the share that is expected outside
    slack: Array  # (k,) how far values may move without it counting
    magnitudes: Array  # as in `Tally`, over the weight
    n_effective: float

    @classmethod
    def of(
        cls,
        reading: Reading,
        n_effective: float,
        slack: Array | float = 0.0,
        cuts: Array | None = None,
    ) -> Self:
        cuts = _cuts(reading.values) if cuts is None else cuts
        zeros, weight = np.zeros(len(cuts)), reading.w.sum()
        below = _weight_below(reading, cuts[None])[0] / weight
        outside, magnitudes = zeros + reading.outside / weight, _magnitudes(reading) / weight
        return cls(cuts, below, outside, zeros + slack, magnitudes, n_effective)

    def __len__(self) -> int:
        return len(self.cuts)

    @np.errstate(over="ignore")
    def tally(self, reading: Reading) -> Tally:
        shifts = np.array([-1, 0, 1] if self.slack.any() else [0])[:, None, None]
        below = _weight_below(reading, self.cuts + shifts * self.slack[:, None])
        return Tally(
            np.broadcast_to(below, (3, *self.below.shape)),
            np.zeros(len(self)) + reading.outside,
            _magnitudes(reading),
        )

    def psi(self, tally: Tally, weight: float) -> Array:
        """The population stability index, with a term for rows outside beyond those expected."""
        old, new = (
            np.diff(below, prepend=0, append=1) for below in (self.below, tally.below[1] / weight)
        )
        outside = np.maximum(tally.outside / weight, self.outside)
        old, new = (
            np.maximum(np.column_stack(shares), _LEAST_SHARE)
            for shares in ((old, self.outside), (new, outside))
        )
        psi: Array = ((new - old) * np.log(new / old)).sum(axis=1)
        return psi

    def drifted(self, tally: Tally, weight: float, n_effective: float, n_series: int) -> Array:
        """By series. `n_series` counts all that share the allowance of false alarms.

        A quarter of it each goes to the tails of the bins (shifts and empty cells), to runs of
        inner bins (spread and single levels), to rows outside, and to a change of scale.
        """
        level, n = FALSE_ALARMS / 4 / n_series, n_effective
        drifted: Array = (
            self._is_moved(tally, weight, n, level)
            | self._is_outside(tally.outside / weight, n, level)
            | self._is_rescaled(tally.magnitudes / weight, n, level)
        )
        return drifted

    def _is_moved(self, tally: Tally, weight: float, n: float, level: float) -> Array:
        old, lowered, raised = (
            np.pad(below, [(0, 0), (1, 0)]) for below in (self.below, *tally.below[::2] / weight)
        )
        expected = old[:, _ENDS] - old[:, _STARTS]
        least, most = lowered[:, _ENDS] - raised[:, _STARTS], raised[:, _ENDS] - lowered[:, _STARTS]
        evidence = _evidence(expected, self.n_effective, np.clip(expected, least, most), n)
        tails, runs = evidence[:, :N_BINS], evidence[:, N_BINS:]
        is_significant = _is_significant(tails, level) | _is_significant(runs, level)
        found: Array = is_significant & (self.psi(tally, weight) >= LEAST_PSI)
        return found

    def _is_outside(self, share: Array, n: float, level: float) -> Array:
        """Training has few such rows or none, so this takes Chernoff's bound, not the normal."""
        evidence = _evidence(self.outside, self.n_effective, share, n)
        found: Array = (evidence > -math.log(level)) & (share >= self.outside + LEAST_OUTSIDE)
        return found

    def _is_rescaled(self, magnitudes: Array, n: float, level: float) -> Array:
        """A t-test of the logarithms. Zeros are zeros in any unit, and would dilute the rest."""
        from scipy.special import stdtrit

        n_old, n_new = self.n_effective * self.magnitudes[0], n * magnitudes[0]
        mean, square = self.magnitudes[1:] / self.magnitudes[0]
        shift = np.abs(magnitudes[1] / magnitudes[0] - mean)
        # At least 1, for a column whose rare values training happened not to see.
        variance = np.maximum((square - mean**2) * n_old / (n_old - 1), 1)
        needed = -stdtrit(n_old - 1, level / 2) * np.sqrt(variance * (1 / n_old + 1 / n_new))
        found: Array = (shift > np.maximum(needed, math.log(LEAST_FACTOR))) & (self.slack == 0)
        return found


def _magnitudes(reading: Reading) -> Array:
    logs = np.log(np.abs(reading.values))
    is_counted = np.isfinite(logs)
    logs[~is_counted] = 0
    return np.stack([reading.w @ each for each in (is_counted, logs, logs**2)])


def _cuts(values: Array) -> Array:
    """Midway between two values, so that rounding moves no tie across a cut.

    Most are at the deciles of the rows. The rest are among the distinct values, since the deciles
    of a column that is mostly 0 tell nothing of the others.
    """
    ordered = np.sort(np.pad(values.T, [(0, 0), (0, 1)], constant_values=np.nan))
    starts = np.arange(len(ordered) + 1)[:, None] * ordered.shape[1]
    flat, n_filled = ordered.ravel(), np.count_nonzero(ordered == ordered, axis=1, keepdims=True)
    rises = np.append(np.flatnonzero(flat[1:] > flat[:-1]), 0)  # the last is for constants
    edges = np.searchsorted(rises[:-1], starts)
    first, end = edges[:-1], edges[1:]
    deciles = np.searchsorted(rises[:-1], starts[:-1] + _rank(n_filled, _DECILES))
    chosen = np.hstack([deciles, first + _rank(end - first + 1, _DISTINCT_SHARES)])
    at = rises[np.sort(np.minimum(chosen, end - 1))]
    middles: Array = np.where(end > first, flat[at] / 2 + flat[at + 1] / 2, np.finfo(float).max)
    return middles


def _rank(n: Array, shares: Array) -> Array:
    """Of the value, among `n` in order, by which each share is reached."""
    ranks: Array = (n * (shares - 1e-9)).astype(np.intp)
    return ranks


def _weight_below(reading: Reading, cuts: Array) -> Array:
    """For each of several sets of cuts."""
    edges = np.pad(cuts, [(0, 0), (0, 0), (0, 1)], constant_values=np.inf)
    columns, below = np.ascontiguousarray(reading.values.T), np.empty(edges.shape)
    for some in slices(len(columns), block_rows(len(reading.w), at_least=1)):
        for own, out in zip(edges[:, some], below[:, some], strict=True):
            # Each value counts the edges that it does not pass, and an empty cell counts none.
            counts = (columns[some, None] <= own[..., None]).view(np.uint8).sum(1, np.uint8)
            bins = counts + (N_BINS + 1) * np.arange(len(own))[:, None]
            weights = np.bincount(bins.ravel(), np.tile(reading.w, len(own)), own.size + len(own))
            out[:] = weights.reshape(len(own), -1)[:, :0:-1].cumsum(axis=1)
    return below


def _evidence(old: Array, n_old: float, new: Array, n_new: float) -> Array:
    """The log likelihood ratio for two shares against one: half the G statistic."""
    common = (n_old * old + n_new * new) / (n_old + n_new)
    evidence: Array = n_old * _divergence(old, common) + n_new * _divergence(new, common)
    return evidence


def _divergence(p: Array, q: Array) -> Array:
    p, q = np.clip(p, 1e-15, 1 - 1e-15), np.clip(q, 1e-15, 1 - 1e-15)
    divergence: Array = p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))
    return divergence


def _is_significant(evidence: Array, level: float) -> Array:
    """Whether any of a series' tests is, under Bonferroni's correction."""
    z = NormalDist().inv_cdf(level / evidence.shape[1] / 2)
    found: Array = evidence.max(axis=1) > z**2 / 2
    return found
