"""Which feature is time, and what repeating the past would have predicted."""

from dataclasses import dataclass

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import Rows


@dataclass(frozen=True)
class Timeline:
    feature: int  # a dense one
    periods: Array  # of its seasons, in its units, longest first

    def of(self, rows: Rows) -> Array:
        return rows.X.dense[:, self.feature]

    def repeated(self, known: Rows, later: Rows, period: float | None) -> Array:
        """The mean target at the last known moment, or at the same point of the last season."""
        moments, moment_of = np.unique(self.of(known), return_inverse=True)
        sums = np.zeros((len(moments), known.Y.shape[1]))
        np.add.at(sums, moment_of, known.Y * known.w[:, None])
        wanted = self.of(later)
        if period:
            slack = float(np.diff(moments).min(initial=period)) / 2  # Months are of uneven length.
            wanted = wanted - period * np.ceil(np.maximum(wanted - moments[-1] - slack, 0) / period)
        nearest = np.searchsorted((moments[1:] + moments[:-1]) / 2, wanted)
        means: Array = sums / np.bincount(moment_of, known.w)[:, None]
        return means[nearest]


def usual_step(times: Array) -> float:
    """From one moment to the next: the mean of the steps near the median, as months are uneven."""
    if not len(steps := np.diff(np.unique(times))):
        return 1.0
    median = np.quantile(steps, 0.5, method="lower")
    return float(steps[np.abs(steps - median) <= 0.12 * median].mean())
