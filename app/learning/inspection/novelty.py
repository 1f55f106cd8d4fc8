"""How unlike the training rows a row is, and how much wider that makes its errors."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.functions.base import DecisionFunction, Function
from app.system.sweep import block_rows, each, slices

MAX_COVARIANCE_WIDTH = 200
COVARIANCE_ROWS = 2000
GAPS_PER_FEATURE = 3
LEAST_GAP = 0.5  # deviations. Narrower ones lie between the values of any sample
FARTHEST = 3.0  # deviations. No depth into a gap counts for more


class Novelty(ABC):
    """A distance from the training rows, and how errors grow with it."""

    @abstractmethod
    def measure(self, function: Function, Z: Features, unseen: bool) -> tuple[Array, Array]:
        """The scores of a block of mapped rows, and their distances."""

    @abstractmethod
    def widened(self, scale: Array, distance: Array, usual: float, spread: Array) -> Array:
        """`scale` is (n, t). `distance` is (n, 1), or one number for one row."""

    def accounts_for(self, features: Array) -> Array:
        """Whether it already tells how far each of these lies from its training values."""
        return np.zeros(len(features), bool)

    def least_deviation(self) -> Array | None:
        """By target, what the model itself expects of its errors at distance 1."""
        return None

    def __call__(
        self, decide: DecisionFunction, X: Features, unseen: bool = False
    ) -> tuple[Array, Array]:
        """Scores and distances. With `unseen`, as if the rows had not been trained on."""
        if len(X) == 1:
            return self.measure(decide.function, decide.input_map(X), unseen)
        scores, distance = np.empty((len(X), decide.function.n_outputs)), np.empty(len(X))

        def fill(rows: slice) -> None:
            Z = decide.input_map(X[rows])
            scores[rows], distance[rows] = self.measure(decide.function, Z, unseen)

        if len(X):
            each(fill, slices(len(X), decide.block_rows(X)))
        return scores, distance


@dataclass(frozen=True)
class Mahalanobis(Novelty):
    """The distance of z from the mean of the training rows, in units of their spread."""

    mean: Array
    whitener: Array  # a matrix, or for many features its diagonal
    n_rows: int

    @classmethod
    def of(cls, Z: Array, n_rows: int) -> Mahalanobis:
        mean, deviation = Z.mean(axis=0), Z.std(axis=0)
        varies = deviation > 1e-15 * abs(mean)
        scale = np.divide(1, deviation, out=np.zeros_like(mean), where=varies)
        if len(mean) > min(MAX_COVARIANCE_WIDTH, len(Z) / 3):
            return cls(mean, scale, n_rows)
        Z = (Z - mean) * scale
        values, V = np.linalg.eigh(Z.T @ Z / len(Z))
        return cls(mean, scale[:, None] * V / np.sqrt(np.abs(values) + 1e-3), n_rows)

    def measure(self, function: Function, Z: Features, unseen: bool) -> tuple[Array, Array]:
        centred = Z.dense[:, : len(self.mean)] - self.mean
        white = centred @ self.whitener if self.whitener.ndim == 2 else centred * self.whitener
        return function(Z), np.sqrt(np.vecdot(white, white))

    def widened(self, scale: Array, distance: Array, usual: float, spread: Array) -> Array:
        beyond = np.maximum(distance / usual - 1, 0)
        wider: Array = scale * (1 + distance**2 / max(self.n_rows, usual**2) + beyond**2) ** 0.5
        return wider


@dataclass(frozen=True)
class NearestCentre(Novelty):
    """√(1 − k²) to the nearest centre: a Gaussian process's deviation, given that row alone."""

    def measure(self, function: Function, Z: Features, unseen: bool) -> tuple[Array, Array]:
        scores, nearest = function.with_nearness(Z, unseen)
        assert nearest is not None
        return scores, np.sqrt(np.maximum(1 - nearest * nearest, 1e-12))

    def widened(self, scale: Array, distance: Array, usual: float, spread: Array) -> Array:
        """Far from every centre the model knows nothing, and errs as the target varies."""
        unknown = np.maximum(distance**2 - usual**2, 0) / max(1 - usual**2, 1e-3)
        wider: Array = np.hypot(scale, unknown**0.5 * spread)
        return wider


def novelty_for(decide: DecisionFunction, X: Features, n_rows: int) -> Novelty:
    if decide.function.with_nearness(decide.input_map(X[:1]))[1] is not None:
        return NearestCentre()
    return Mahalanobis.of(decide.input_map(X[:COVARIANCE_ROWS]).dense, n_rows)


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
    def of(cls, X: Features, features: Array) -> Gaps:
        values = np.sort(X.dense[:, features].T, axis=1)
        deviations = values.std(axis=1) + 1e-300
        widths = np.diff(values, axis=1, append=values[:, -1:])
        widest = np.argsort(-widths, axis=1, kind="stable")[:, :GAPS_PER_FEATURE]
        starts, widths = (np.take_along_axis(A, widest, axis=1) for A in (values, widths))
        is_wide = widths > LEAST_GAP * deviations[:, None]
        ends = starts + widths * is_wide
        far = np.full((len(features), 1), 1e300)
        starts, ends = (
            np.hstack([-far, values[:, -1:], starts]),
            np.hstack([values[:, :1], far, ends]),
        )
        return cls(features, starts, ends, deviations)

    def squared_depths(self, X: Features) -> Array | None:
        """(n, features), in squared deviations; None if no value lies in a gap."""
        (starts, ends), depth = self._edges, X.dense.take(self.features, axis=1)
        for rows in slices(len(X), block_rows(starts.size)):
            values = depth[rows]
            inside: Array = np.minimum(values - starts, ends - values)
            np.maximum.reduce(inside, out=values, initial=0)
        if not np.count_nonzero(depth):
            return None
        depths: Array = np.square(FARTHEST * np.tanh(depth / self.deviations / FARTHEST))
        return depths

    @cached_property
    def _edges(self) -> tuple[Array, Array]:
        return self.starts.T[:, None].copy(), self.ends.T[:, None].copy()
