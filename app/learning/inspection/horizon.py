"""How a forecast's errors grow with the time since the last row that it learned from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.data.timeline import usual_step
from app.learning.functions.base import Function
from app.learning.inspection.novelty import Novelty
from app.learning.kernels.base import Kernel
from app.learning.linalg.cholesky import shifted_until_definite
from app.learning.linalg.triangular import inverse_cholesky

GIVEN_ROWS = 800  # the nearest to the last row, on which the variance is conditioned
FARTHEST = 10.0  # spans of the training rows. By then nothing is known
MEMORY = 0.12  # spans, in which the size of past errors ceases to count
FEW_STEPS = 1.3  # Student's t over the normal, at 90%, for the few drifts that validation saw
INTERCEPT_VARIANCE = 10.0  # as good as free, beside a kernel of 1


@dataclass(frozen=True)
class Horizon(Novelty):
    """The Gaussian process's predictive deviation, over that of one step ahead. Time is z₀."""

    origins: Array  # the last moment of each fit that was validated, and then of the final one
    horizons: Array
    deviations: Array
    one_step: Array  # by target: that deviation itself
    feature: int  # of time

    @classmethod
    def of(
        cls, kernel: Kernel, Z: Array, Y: Array, noise: float, origins: Array, feature: int
    ) -> Self:
        last, step = Z[Z[:, 0].argmax()], usual_step(Z[:, 0])
        given = np.argsort(np.linalg.norm(Z - last, axis=1))[:GIVEN_ROWS]
        by_time = np.argsort(Z[given, 0], kind="stable")
        given = given[by_time]
        Z, Y = Z[given], Y[given] - Y[given].mean(axis=0)
        # Whole steps, since a season is known only at the points of it that were seen.
        horizons = step * np.unique(np.rint(np.geomspace(1, max(FARTHEST / step, 1), 100)))
        ahead = last + horizons[:, None] * (np.arange(len(last)) == 0)
        A, B = kernel(Z, Z) + INTERCEPT_VARIANCE, kernel(Z, ahead) + INTERCEPT_VARIANCE
        whitener = shifted_until_definite(
            lambda shift: inverse_cholesky(A + (noise + shift) * np.eye(len(A))), 1e-10
        )
        unknown = 1 + INTERCEPT_VARIANCE - np.square(whitener @ B).sum(axis=0)
        # The least from there on, since some steps end where no row lies, as on a weekend.
        deviations = np.sqrt(np.minimum.accumulate(unknown.clip(0)[::-1])[::-1] + noise + 1e-10)
        # Each row's error given the earlier ones. The latest tell most of those to come.
        recency = np.exp((Z[:, 0] - last[0]) / MEMORY)
        amplitude = np.sqrt(np.average(np.square(whitener @ Y), axis=0, weights=recency))
        origins, first = np.append(np.sort(origins), last[0]), deviations[0]
        return cls(origins, horizons, deviations / first, amplitude * first, feature)

    def measure(self, function: Function, Z: Features, unseen: bool) -> tuple[Array, Array]:
        times, origin, doubt = Z.dense[:, 0], self.origins[-1], FEW_STEPS
        if unseen:
            step = np.maximum(np.searchsorted(self.origins[:-1], times) - 1, 0)
            origin, doubt = self.origins[step], 1.0
        deviations = np.interp(times - origin, self.horizons, self.deviations)
        # The share of the variance that is drift, which all the rows of a step have in common.
        return function(Z), np.sqrt(1 + doubt**2 * (deviations**2 - 1))

    def widened(self, scale: Array, distance: Array, usual: float, spread: Array) -> Array:
        wider: Array = scale * distance
        return wider

    def accounts_for(self, features: Array) -> Array:
        return np.equal(features, self.feature)

    def least_deviation(self) -> Array:
        return self.one_step
