"""Keys by which rows are split and sampled, and the order that groups and time put them in."""

from dataclasses import dataclass

import numpy as np

from app.learning.arrays import Array

MAX_MOMENTS = 100_000  # beyond this many distinct times, ranks between them are interpolated
GOLDEN_RATIO = (5**0.5 - 1) / 2


def mix(keys: Array, seed: int) -> Array:
    """Well-mixed 64-bit integers from 64-bit values, by the SplitMix64 finaliser."""
    mixed: Array = keys.view(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(multiplier)
    return mixed


def scramble(keys: Array, seed: int) -> Array:
    """Uniform numbers in [0, 1) that follow from 64-bit values alone."""
    uniform: Array = (mix(keys, seed) >> np.uint64(11)).view(np.int64) * 2.0**-53
    return uniform


def even_keys(n: int, seed: int) -> tuple[Array, Array]:
    """Split keys that are evenly spaced, in random order; and sample keys, even in any range."""
    ranks = np.random.default_rng(seed).permutation(n) + 0.5
    return ranks / n, np.modf(ranks * GOLDEN_RATIO)[0]


@dataclass(frozen=True)
class Units:
    """What a split never parts: groups, or else the rows of one moment. Two merge with `+`."""

    ids: Array | None  # of the groups, sorted
    times: Array  # the latest of each
    counts: Array

    @classmethod
    def of(cls, times: Array, ids: Array | None, counts: Array | None = None) -> Units:
        distinct, unit = np.unique(times if ids is None else ids, return_inverse=True)
        counts = np.bincount(unit, counts, len(distinct))
        if ids is not None:
            latest = np.full(len(distinct), -np.inf)
            np.maximum.at(latest, unit, times)
            return cls(distinct, latest, counts)
        if len(distinct) <= MAX_MOMENTS:
            return cls(None, distinct, counts)
        starts = np.linspace(0, len(distinct) - 1, MAX_MOMENTS // 2).astype(np.intp)
        return cls(None, distinct[starts], np.add.reduceat(counts, starts))

    def __add__(self, other: Units) -> Units:
        ids = None if self.ids is None or other.ids is None else np.append(self.ids, other.ids)
        return Units.of(
            np.append(self.times, other.times), ids, np.append(self.counts, other.counts)
        )

    def split_keys(self, times: Array, ids: Array | None) -> Array:
        """Each row's rank in time, as a share of the rows. A group is dated by its last row."""
        if self.ids is not None and ids is not None:
            times = self.times[np.searchsorted(self.ids, ids)]
        moments = Units.of(self.times, None, self.counts)
        shares = (np.cumsum(moments.counts) - moments.counts / 2) / moments.counts.sum()
        keys: Array = np.interp(times, moments.times, shares)
        return keys
