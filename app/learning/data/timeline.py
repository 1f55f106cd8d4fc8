"""Which feature is time, and what repeating the past would have predicted."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import Rows

MOST_MOMENTS = 3000  # the latest, in which a season is looked for
LONGEST_SEASON, FEWEST_SEASONS = 200, 3  # its steps, and how often it must have come round
DISTINCT = 0.9  # the share of the rows that must have a moment to themselves, in their series
MOST_CATEGORIES = 6  # that are tried as the names of series
CLEAR_EVIDENCE = 10.0  # a gain in the Bayesian information criterion


@dataclass(frozen=True)
class Timeline:
    feature: int  # a dense one
    periods: Array  # of its seasons, in its units, longest first

    @classmethod
    def of_a_number(cls, feature: int, rows: Rows) -> Self:
        """It has no calendar. Its season is the count of steps that best explains the changes."""
        moments, means = _means_by(rows.X.dense[:, feature], rows)
        moments, means = moments[-MOST_MOMENTS:], means[-MOST_MOMENTS:, 0]
        step = usual_step(moments)
        places = np.rint((moments - moments[0]) / step)
        is_next = np.diff(places) == 1
        places, changes = places[1:][is_next], np.diff(means)[is_next]
        if (n := len(changes)) < 2 * FEWEST_SEASONS or not np.ptp(changes) > 1e-9 * np.ptp(means):
            return cls(feature, np.empty(0))
        changes = (changes - changes.mean()) / np.ptp(changes)
        gains = {0: CLEAR_EVIDENCE}
        for count in range(2, min((n + 1) // FEWEST_SEASONS, LONGEST_SEASON) + 1):
            phase = (places % count).astype(np.intp)
            explained = (np.bincount(phase, changes) ** 2 / np.bincount(phase).clip(1)).sum()
            left = max(1 - explained / (changes @ changes), 1e-9)
            gains[count] = -n * np.log(left) - (count - 1) * np.log(n)
        best = max(gains, key=gains.__getitem__)
        return cls(feature, np.array([best * step] if best else [], float))

    def of(self, rows: Rows) -> Array:
        return rows.X.dense[:, self.feature]

    def ahead(self, known: Rows, later: Rows) -> Array:
        """(n, 1): how far each later row lies past the last known one."""
        lead: Array = self.of(later)[:, None] - self.of(known).max()
        return lead

    def series_among(self, rows: Rows, categories: Sequence[Array]) -> Array | None:
        """Of these masks of features, that of one or two which with time tell the rows apart."""
        moments, moment_of = np.unique(self.of(rows), return_inverse=True)
        if len(moments) > DISTINCT * len(rows):
            return None
        few = categories[:MOST_CATEGORIES]
        for mask in (*few, *(a | b for a, b in combinations(few, 2))):
            names, name_of = np.unique(_names(rows, mask), return_inverse=True)
            n_pairs = len(np.unique(name_of * len(moments) + moment_of))
            if n_pairs > DISTINCT * len(rows) and FEWEST_SEASONS * len(names) <= len(rows):
                return mask
        return None

    def repeated(
        self, known: Rows, later: Rows, period: float | None, series: Array | None = None
    ) -> Array:
        """The mean target at the last known moment, or at the same point of the last season.

        Within each series, if `series` masks the features that name it. A new one gets all's mean.
        """
        moments, moment_of = np.unique(self.of(known), return_inverse=True)
        names, name_of = np.unique(_names(known, series), return_inverse=True)
        cells, means = _means_by(name_of * len(moments) + moment_of, known)
        asked = _names(later, series)
        own = names.searchsorted(asked).clip(max=len(names) - 1)
        start, end = (cells.searchsorted((own + k) * len(moments)) for k in (0, 1))
        wanted, last = self.of(later), moments[cells[end - 1] % len(moments)]
        if period:
            slack = float(np.diff(moments).min(initial=period)) / 2  # Months are of uneven length.
            wanted = wanted - period * np.ceil(np.maximum(wanted - last - slack, 0) / period)
        nearest = np.searchsorted((moments[1:] + moments[:-1]) / 2, wanted)
        latest = cells.searchsorted(own * len(moments) + nearest, "right") - 1
        guesses: Array = means[np.maximum(latest, start)]
        if len(new := np.flatnonzero(names[own] != asked)):
            guesses[new] = self.repeated(known, later[new], period)
        return guesses


def _means_by(keys: Array, rows: Rows) -> tuple[Array, Array]:
    """The distinct keys, and the mean targets at each."""
    distinct, key_of = np.unique(keys, return_inverse=True)
    sums = np.zeros((len(distinct), rows.Y.shape[1]))
    np.add.at(sums, key_of, rows.Y * rows.w[:, None])
    return distinct, sums / np.bincount(key_of, rows.w)[:, None]


def _names(rows: Rows, mask: Array | None) -> Array:
    """A number for each row, the same for rows that agree in the masked indicators."""
    if mask is None:
        return np.zeros(len(rows))
    codes = np.random.default_rng(0).integers(2**48, size=len(mask)) * mask
    names: Array = (rows.X @ codes[:, None].astype(float))[:, 0]
    return names


def usual_step(times: Array) -> float:
    """From one moment to the next: the mean of the steps near the median, as months are uneven."""
    if not len(steps := np.diff(np.unique(times))):
        return 1.0
    median = np.quantile(steps, 0.5, method="lower")
    return float(steps[np.abs(steps - median) <= 0.12 * median].mean())
