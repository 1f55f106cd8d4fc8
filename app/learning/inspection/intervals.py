"""Prediction intervals: a model of each row's error scale, calibrated by conformal quantiles.

The scale follows the prediction and the features where out-of-sample errors do, and grows
with a row's distance from the training data. Residuals over their scale give the quantile.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.data.rows import Rows
from app.learning.data.sweep import each, slices
from app.learning.functions import TILE, Function, KernelFunction, PrimalFunction
from app.learning.kernels import Stationary

MOST_ROWS = 5000
MOST_TERMS = 12
ROWS_PER_TERM = 30
EVIDENCE = 3.0  # a term's correlation with the error size, in standard errors, to be let in
WIDEST_COVARIANCE = 200


@dataclass(frozen=True)
class Leverage:
    """Remoteness for linear models: the Mahalanobis distance of φ(x) from the training rows."""

    mean: Array
    whitener: Array  # a matrix, or for many features its diagonal
    n_rows: int

    @classmethod
    def of(cls, function: Function, X: Features, n_rows: int) -> "Leverage":
        dense = _linear_features(function, X[:2000])
        mean, deviation = dense.mean(axis=0), dense.std(axis=0)
        scale = np.divide(
            1, deviation, out=np.zeros_like(mean), where=deviation > 1e-15 * abs(mean)
        )
        if len(mean) > min(WIDEST_COVARIANCE, len(dense) / 3):
            return cls(mean, scale, n_rows)
        Z = (dense - mean) * scale
        values, V = np.linalg.eigh(Z.T @ Z / len(Z))
        return cls(mean, scale[:, None] * V / np.sqrt(np.abs(values) + 1e-3), n_rows)

    def distance(self, function: Function, X: Features, unseen: bool) -> Array:
        centred = _linear_features(function, X)[:, : len(self.mean)] - self.mean
        white = centred @ self.whitener if self.whitener.ndim == 2 else centred * self.whitener
        distance: Array = np.sqrt(np.einsum("ij,ij->i", white, white))
        return distance

    def widened(self, scale: Array, distance: Array, usual: float, spread: Array) -> Array:
        beyond = np.maximum(distance / usual - 1, 0)
        wider: Array = (
            scale * np.sqrt(1 + distance**2 / max(self.n_rows, usual**2) + beyond**2)[:, None]
        )
        return wider


@dataclass(frozen=True)
class Isolation:
    """Remoteness for stationary kernels: √(1 − k²) to the nearest centre."""

    def distance(self, function: Function, X: Features, unseen: bool) -> Array:
        """With `unseen`, as if the rows themselves were not among the centres."""
        assert isinstance(function, KernelFunction)
        left, nearest = function.space.left(X), np.zeros(len(X))
        for centres in slices(len(function.centres), TILE * max(TILE // len(X), 1)):
            K = function.space.kernel.pair(left, function.right[centres])
            if unseen and K.max() >= 1:
                K[K >= 1] = 0
            np.maximum(nearest, K.max(axis=1), out=nearest)
        return np.sqrt(np.maximum(1 - nearest**2, 1e-12))

    def widened(self, scale: Array, distance: Array, usual: float, spread: Array) -> Array:
        """Far from every centre the model knows nothing, and errs as the target varies."""
        unknown = np.maximum(distance**2 - usual**2, 0) / max(1 - usual**2, 1e-3)
        wider: Array = np.sqrt(scale**2 + unknown[:, None] * spread**2)
        return wider


@dataclass(frozen=True)
class NoiseModel:
    """log E|error| as a sum of a few clues and their squares, level beyond their seen range."""

    clues: Array  # positions among [prediction, log distance, dense features]
    low: Array
    high: Array
    beta: Array  # constant, then each clue, then each square

    @classmethod
    def fit(cls, clues: Array, errors: Array) -> "NoiseModel":
        n, size = len(errors), float(errors.mean()) or 1e-300
        ordered = np.sort(clues[:400], axis=0)
        low, high = ordered[len(ordered) // 200], ordered[-1 - len(ordered) // 200]
        U = _to_unit_range(clues, low, high)
        ranks = np.argsort(np.argsort(errors)) / n - 0.5
        strength = np.maximum(_evidence(U, ranks), _evidence((U - U.mean(axis=0)) ** 2, ranks))
        strength[0] *= 2  # errors so often grow with the prediction that a hint of it is enough
        count = min((strength > EVIDENCE).sum(), MOST_TERMS, n // ROWS_PER_TERM)
        chosen = np.argsort(-strength)[:count]
        # A gamma regression with a log link, by Fisher scoring: its weights are constant.
        T = _terms(U[:, chosen])
        penalty = np.append(0, np.full(2 * count, 1.0))
        inverse, beta = np.linalg.inv(T.T @ T + np.diag(penalty)), np.zeros(len(penalty))
        for _ in range(8 if count else 0):
            surprise = np.minimum(errors / size / np.exp(T @ beta), 8) - 1
            beta += inverse @ (T.T @ surprise - penalty * beta)
        beta[0] += math.log(size)
        return cls(chosen, low[chosen], high[chosen], beta)

    def scale(self, clues: Array) -> Array:
        U = _to_unit_range(clues[:, self.clues], self.low, self.high)
        scale: Array = np.exp(_terms(U) @ self.beta)
        return scale


@dataclass(frozen=True)
class Intervals:
    remoteness: Leverage | Isolation
    usual_distance: float
    noise: list[NoiseModel]  # by target
    spread: Array  # each target's mean absolute deviation
    scores: Array  # (n, t): |residual|/scale, sorted

    @classmethod
    def calibrate(
        cls, function: Function, rows: Rows, residuals: Array, n_rows: int
    ) -> "Intervals":
        """From out-of-sample residuals on the fitted scale."""
        some = np.argsort(rows.draw)[:MOST_ROWS]
        rows, errors, predictions = rows[some], np.abs(residuals[some]), (rows.Y - residuals)[some]
        local = isinstance(function, KernelFunction) and isinstance(
            function.space.kernel, Stationary
        )
        remoteness = Isolation() if local else Leverage.of(function, rows.X, n_rows)
        distance = _distances(remoteness, function, rows.X, unseen=True)
        noise = [
            NoiseModel.fit(_clues(prediction, distance, rows.X), error)
            for prediction, error in zip(predictions.T, errors.T, strict=True)
        ]
        spread = np.abs(rows.Y - rows.Y.mean(axis=0)).mean(axis=0)
        usual = float(np.sort(distance)[-1 - len(distance) // 50]) or 1.0
        shape = cls(remoteness, usual, noise, spread, np.empty(0))
        scores = np.sort(errors / shape._scale(predictions, distance, rows.X), axis=0)
        return cls(remoteness, usual, noise, spread, scores)

    def half_width(
        self, function: Function, X: Features, predictions: Array, level: float
    ) -> Array:
        distance = _distances(self.remoteness, function, X, unseen=False)
        n = len(self.scores)
        rank = math.ceil((n + 1) * level)
        # Past what n residuals can vouch for, the tail is taken to be normal.
        stretch = 1.0 if rank <= n else _normal_quantile(level) / _normal_quantile(n / (n + 1))
        width: Array = (
            self.scores[min(rank, n) - 1] * stretch * self._scale(predictions, distance, X)
        )
        return width

    def _scale(self, predictions: Array, distance: Array, X: Features) -> Array:
        scales = [
            noise.scale(_clues(prediction, distance, X))
            for noise, prediction in zip(self.noise, predictions.T, strict=True)
        ]
        scale = np.maximum(np.column_stack(scales), 1e-150)
        return self.remoteness.widened(scale, distance, self.usual_distance, self.spread)


def _distances(
    remoteness: Leverage | Isolation, function: Function, X: Features, unseen: bool
) -> Array:
    distance = np.empty(len(X))

    def fill(rows: slice) -> None:
        distance[rows] = remoteness.distance(function, X[rows], unseen)

    each(fill, slices(len(X), function.block_rows(X)))
    return distance


def _linear_features(function: Function, X: Features) -> Array:
    return function.basis(X).dense if isinstance(function, PrimalFunction) else X.dense


def _clues(prediction: Array, distance: Array, X: Features) -> Array:
    return np.column_stack([prediction, np.log(distance + 1e-6), X.dense[:, :64]])


def _to_unit_range(values: Array, low: Array, high: Array) -> Array:
    unit: Array = (2 * np.clip(values, low, high) - low - high) / np.where(
        high > low, high - low, 1
    )
    return unit


def _terms(U: Array) -> Array:
    return np.column_stack([np.ones(len(U)), U, U**2])


def _evidence(U: Array, ranks: Array) -> Array:
    """Each column's correlation with centred uniform ranks, times √n."""
    centred = U - U.mean(axis=0)
    norms = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    evidence: Array = np.abs(ranks @ centred) * math.sqrt(12) / (norms + 1e-6)
    return evidence


def _normal_quantile(level: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2)
