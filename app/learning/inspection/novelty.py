"""How unlike the training rows a row is, and how much wider that makes its errors."""

from dataclasses import dataclass

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.data.sweep import each, slices
from app.learning.functions.base import DecisionFunction, Function
from app.learning.inspection.horizon import Horizon

MAX_COVARIANCE_WIDTH = 200
COVARIANCE_ROWS = 2000
GAPS_PER_FEATURE = 3
LEAST_GAP = 0.5  # deviations. Narrower ones lie between the values of any sample
FARTHEST = 3.0  # deviations. No depth into a gap counts for more


@dataclass(frozen=True)
class Mahalanobis:
    """The distance of z from the mean of the training rows, in units of their spread."""

    mean: Array
    whitener: Array  # a matrix, or for many features its diagonal
    n_rows: int

    @classmethod
    def of(cls, Z: Array, n_rows: int) -> "Mahalanobis":
        mean, deviation = Z.mean(axis=0), Z.std(axis=0)
        varies = deviation > 1e-15 * abs(mean)
        scale = np.divide(1, deviation, out=np.zeros_like(mean), where=varies)
        if len(mean) > min(MAX_COVARIANCE_WIDTH, len(Z) / 3):
            return cls(mean, scale, n_rows)
        Z = (Z - mean) * scale
        values, V = np.linalg.eigh(Z.T @ Z / len(Z))
        return cls(mean, scale[:, None] * V / np.sqrt(np.abs(values) + 1e-3), n_rows)

    def distance(self, function: Function, Z: Features, unseen: bool) -> Array:
        centred = Z.dense[:, : len(self.mean)] - self.mean
        white = centred @ self.whitener if self.whitener.ndim == 2 else centred * self.whitener
        distance: Array = np.sqrt(np.einsum("ij,ij->i", white, white))
        return distance

    def widened(self, scale: Array, distance: Array, usual: float, spread: Array) -> Array:
        beyond = np.maximum(distance / usual - 1, 0)
        factor = np.sqrt(1 + distance**2 / max(self.n_rows, usual**2) + beyond**2)
        wider: Array = scale * factor[:, None]
        return wider


@dataclass(frozen=True)
class NearestCentre:
    """√(1 − k²) to the nearest centre: a Gaussian process's deviation, given that row alone."""

    def distance(self, function: Function, Z: Features, unseen: bool) -> Array:
        nearest = function.nearness(Z, unseen)
        assert nearest is not None
        distance: Array = np.sqrt(np.maximum(1 - nearest**2, 1e-12))
        return distance

    def widened(self, scale: Array, distance: Array, usual: float, spread: Array) -> Array:
        """Far from every centre the model knows nothing, and errs as the target varies."""
        unknown = np.maximum(distance**2 - usual**2, 0) / max(1 - usual**2, 1e-3)
        wider: Array = np.sqrt(scale**2 + unknown[:, None] * spread**2)
        return wider


Novelty = Mahalanobis | NearestCentre | Horizon


def novelty_for(decide: DecisionFunction, X: Features, n_rows: int) -> Novelty:
    if decide.function.nearness(decide.input_map(X[:1])) is not None:
        return NearestCentre()
    return Mahalanobis.of(decide.input_map(X[:COVARIANCE_ROWS]).dense, n_rows)


def distances(novelty: Novelty, decide: DecisionFunction, X: Features, unseen: bool) -> Array:
    """With `unseen`, as if the rows themselves had not been trained on."""
    distance = np.empty(len(X))

    def fill(rows: slice) -> None:
        distance[rows] = novelty.distance(decide.function, decide.input_map(X[rows]), unseen)

    each(fill, slices(len(X), decide.block_rows(X)))
    return distance


@dataclass(frozen=True)
class Gaps:
    """Where each number feature has no training value: beyond both ends, and in its widest holes.

    A kernel levels off there, so its own distance may not show how little it knows.
    """

    features: Array
    starts: Array  # (features, gaps), with 0 to 0 where there are fewer
    ends: Array
    deviations: Array

    @classmethod
    def of(cls, X: Features, features: Array) -> "Gaps":
        values = np.sort(X.dense[:, features].T, axis=1)
        deviations = values.std(axis=1) + 1e-300
        widths = np.diff(values, axis=1, append=values[:, -1:])
        widest = np.argsort(-widths, axis=1, kind="stable")[:, :GAPS_PER_FEATURE]
        starts, widths = (np.take_along_axis(A, widest, axis=1) for A in (values, widths))
        ends = starts + widths * (widths > LEAST_GAP * deviations[:, None])
        far = np.full((len(features), 1), 1e300)
        starts, ends = (
            np.hstack([-far, values[:, -1:], starts]),
            np.hstack([values[:, :1], far, ends]),
        )
        return cls(features, starts, ends, deviations)

    def squared_depths(self, X: Features) -> Array:
        """(n, features), in squared deviations."""
        values, depth = X.dense[:, self.features], np.zeros((len(X), len(self.features)))
        for starts, ends in zip(self.starts.T, self.ends.T, strict=True):
            np.maximum(depth, np.minimum(values - starts, ends - values), out=depth)
        depths: Array = np.square(FARTHEST * np.tanh(depth / self.deviations / FARTHEST))
        return depths
