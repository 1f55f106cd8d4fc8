"""How a forecast's errors grow with the time since the last row that it learned from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.functions.base import Function
from app.learning.kernels.base import Kernel

GIVEN_ROWS = 800  # the nearest to the last row, on which the variance is conditioned
FARTHEST = 10.0  # spans of the training rows. By then nothing is known
FEW_STEPS = 1.3  # Student's t over the normal, at 90%, for the few drifts that validation saw
INTERCEPT_VARIANCE = 10.0  # as good as free, beside a kernel of 1


@dataclass(frozen=True)
class Horizon:
    """The Gaussian process's predictive deviation, over that of one step ahead. Time is z₀."""

    origins: Array  # the last moment of each fit that was validated, and then of the final one
    horizons: Array
    deviations: Array

    @classmethod
    def of(
        cls, kernel: Kernel, Z: Array, Y: Array, noise: float, origins: Array
    ) -> tuple[Self, Array]:
        """Also returns, by target, the deviation that the process expects one step ahead."""
        last, moments = Z[Z[:, 0].argmax()], np.unique(Z[:, 0])
        given = np.argsort(np.linalg.norm(Z - last, axis=1))[:GIVEN_ROWS]
        Z, Y = Z[given], Y[given] - Y[given].mean(axis=0)
        # Whole steps, since a season is known only at the points of it that were seen.
        step = float(np.median(np.diff(moments))) if len(moments) > 1 else 1.0
        horizons = step * np.unique(np.rint(np.geomspace(1, max(FARTHEST / step, 1), 100)))
        ahead = last + horizons[:, None] * (np.arange(len(last)) == 0)
        A, B = kernel(Z, Z) + INTERCEPT_VARIANCE, kernel(Z, ahead) + INTERCEPT_VARIANCE
        A.flat[:: len(A) + 1] += noise + 1e-10
        unknown = 1 + INTERCEPT_VARIANCE - np.vecdot(B.T, np.linalg.solve(A, B).T)
        deviations = np.maximum.accumulate(np.sqrt(np.maximum(unknown, 0) + noise + 1e-10))
        amplitude = np.sqrt(np.abs(np.vecdot(Y.T, np.linalg.solve(A, Y).T)) / len(Y))
        horizon = cls(np.append(np.sort(origins), last[0]), horizons, deviations / deviations[0])
        return horizon, amplitude * deviations[0]

    def distance(self, function: Function, Z: Features, unseen: bool) -> Array:
        times, origin, doubt = Z.dense[:, 0], self.origins[-1], FEW_STEPS
        if unseen:
            step = np.maximum(np.searchsorted(self.origins[:-1], times) - 1, 0)
            origin, doubt = self.origins[step], 1.0
        deviations = np.interp(times - origin, self.horizons, self.deviations)
        # The share of the variance that is drift, which all the rows of a step have in common.
        distance: Array = np.sqrt(1 + doubt**2 * (deviations**2 - 1))
        return distance

    def widened(self, scale: Array, distance: Array, usual: float, spread: Array) -> Array:
        wider: Array = scale * distance[:, None]
        return wider
