"""The input map of a forecast: time, in spans of the training rows, and then a learned map."""

from dataclasses import replace

import numpy as np

from app.learning.arrays import Array
from app.learning.input_maps.learned import LearnedMap
from app.learning.tuning.evidence import FINE_BITS, rounded
from app.learning.tuning.map_families import LearnedFamily, Pullback
from app.learning.tuning.variational import Values


class TimeFamily:
    def __init__(self, others: LearnedFamily, feature: int, times: Array) -> None:
        """`others` has not seen the features of time, of which `feature` holds the `times`."""
        self._others, self.priors = others, others.priors
        self._feature, self._last, self.span = feature, times.max(), float(np.ptp(times)) or 1.0
        self._times = rounded((times - self._last) / self.span, FINE_BITS).astype(np.float32)

    def __call__(self, values: Values, rows: Array | slice) -> tuple[Array, Pullback]:
        Z, pullback = self._others(values, rows)
        return np.column_stack([self._times[rows], Z]), lambda G: pullback(G[:, 1:])

    def map(self, values: Values) -> LearnedMap:
        others = self._others.map(values)
        by_time = (np.arange(len(others.linear)) == self._feature) / self.span
        return replace(
            others,
            warped=np.insert(others.warped, 0, 0, axis=1),
            linear=np.column_stack([by_time, others.linear]),
            origin=np.append(self._last / self.span, others.origin),
        )
