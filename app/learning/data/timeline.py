"""Which feature is time, and what repeating the past would have predicted."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import Rows

MOST_MOMENTS = 3000  # the latest, in which a season is looked for
LONGEST_SEASON, FEWEST_SEASONS = 200, 3  # its steps, and how often it must have come round
CLEAR_EVIDENCE = 10.0  # a gain in the Bayesian information criterion


@dataclass(frozen=True)
class Timeline:
    feature: int  # a dense one
    periods: Array  # of its seasons, in its units, longest first

    @classmethod
    def of_a_number(cls, feature: int, rows: Rows) -> Self:
        """It has no calendar. Its season is the count of steps that best explains the changes."""
        moments, means = cls(feature, np.empty(0))._by_moment(rows)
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

    def repeated(self, known: Rows, later: Rows, period: float | None) -> Array:
        """The mean target at the last known moment, or at the same point of the last season."""
        (moments, means), wanted = self._by_moment(known), self.of(later)
        if period:
            slack = float(np.diff(moments).min(initial=period)) / 2  # Months are of uneven length.
            wanted = wanted - period * np.ceil(np.maximum(wanted - moments[-1] - slack, 0) / period)
        nearest = np.searchsorted((moments[1:] + moments[:-1]) / 2, wanted)
        return means[nearest]

    def _by_moment(self, rows: Rows) -> tuple[Array, Array]:
        """The distinct times, and the mean targets at each."""
        moments, moment_of = np.unique(self.of(rows), return_inverse=True)
        sums = np.zeros((len(moments), rows.Y.shape[1]))
        np.add.at(sums, moment_of, rows.Y * rows.w[:, None])
        return moments, sums / np.bincount(moment_of, rows.w)[:, None]


def usual_step(times: Array) -> float:
    """From one moment to the next: the mean of the steps near the median, as months are uneven."""
    if not len(steps := np.diff(np.unique(times))):
        return 1.0
    median = np.quantile(steps, 0.5, method="lower")
    return float(steps[np.abs(steps - median) <= 0.12 * median].mean())
