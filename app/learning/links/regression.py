"""Links for numbers: none, the exponential, and the way back from a Box–Cox transform."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from app.learning.arrays import Array
from app.learning.links.base import Link
from app.learning.losses import MAX_LOG, Poisson

SMEARING_POINTS = 16  # the power is at least 0, so its inverse is smooth enough for few


@dataclass(frozen=True)
class Identity(Link):
    """max(score, floor)"""

    name = "identity"
    floor: Array | None = None  # by target

    def __call__(self, scores: Array) -> Array:
        return scores if self.floor is None else np.maximum(scores, self.floor)

    @property
    def is_fixed(self) -> bool:
        return self.floor is None

    def inverse_transform(self, values: Array) -> Array:
        return self(values)

    def without_floor(self) -> Self:
        return replace(self, floor=None)


@dataclass(frozen=True)
class Exponential(Link):
    """exp(score), for a loss that is given the target as it is."""

    name = "exponential"

    def __call__(self, scores: Array) -> Array:
        return Poisson().mean(scores)

    @property
    def is_fixed(self) -> bool:
        return True

    def inverse_transform(self, values: Array) -> Array:
        bounded: Array = np.maximum(values, 0)
        return bounded


@dataclass(frozen=True)
class BoxCox(Link):
    """Fits g(y) = ((y + shift)^power − 1)/power, which at power 0 is log(y + shift).

    g⁻¹(score) estimates the median. The mean is gain × the average of g⁻¹(score + offset), where
    the offsets stand for the out-of-sample residuals (Duan's smearing), and no less than `floor`.
    """

    name, needs_calibration = "box_cox", True
    power: Array  # each of these by target
    shift: Array
    floor: Array
    offsets: Array  # (points, t)
    gain: Array
    gives_mean: bool = False  # else the median, as the absolute loss asks

    @classmethod
    def of(cls, power: Array, shift: Array, floor: Array, gives_mean: bool) -> Self:
        return cls(power, shift, floor, np.zeros((1, len(power))), np.ones(len(power)), gives_mean)

    def __call__(self, scores: Array) -> Array:
        spread = self._unshifted(scores[..., None, :] + self.offsets)
        mean = np.add.reduce(spread, axis=-2) * (self.gain / len(self.offsets))
        values: Array = np.maximum(mean - self.shift, self.floor)
        return values

    def transform(self, Y: Array) -> Array:
        logs = np.log(Y + self.shift)
        targets: Array = np.where(self.power > 0, np.expm1(self.power * logs) / self._divisor, logs)
        return targets

    def inverse_transform(self, values: Array) -> Array:
        inverse: Array = np.maximum(self._unshifted(values) - self.shift, self.floor)
        return inverse

    def calibrated(self, scores: Array, Y: Array, w: Array) -> Self:
        """The gain makes predictions add up to the targets, also where residuals are not alike."""
        if not self.gives_mean:
            return self
        targets = self.transform(Y)
        # One wild score must not set the level of all the others.
        scores = np.clip(scores, targets.min(axis=0), targets.max(axis=0))
        offsets = self.offsets  # The logarithm's smearing is only a factor.
        if self.power.any():
            shares = (np.arange(SMEARING_POINTS) + 0.5) / SMEARING_POINTS
            offsets = np.quantile(targets - scores, shares, 0, weights=w, method="inverted_cdf")
        link = replace(self, offsets=offsets)
        for _ in range(4):  # More than once only because of the floor.
            gain = link.gain * (w @ (Y + self.shift)) / (w @ (link(scores) + self.shift))
            link = replace(link, gain=gain)
        return link

    def pooled(self, other: Self, share: float) -> Self:
        offsets, gain = self.offsets + share * (other.offsets - self.offsets), self.gain
        return replace(self, offsets=offsets, gain=gain + share * (other.gain - gain))

    def without_floor(self) -> Self:
        return replace(self, floor=self.floor if self.power.any() else -self.shift)

    @property
    def _divisor(self) -> Array:
        return np.where(self.power > 0, self.power, 1)

    def _unshifted(self, values: Array) -> Array:
        if self.power.any():
            logs = np.log1p(np.maximum(self.power * values, -1 + 1e-16)) / self._divisor
            values = logs if self.power.all() else np.where(self.power > 0, logs, values)
        unshifted: Array = np.exp(np.minimum(values, MAX_LOG))
        return unshifted
