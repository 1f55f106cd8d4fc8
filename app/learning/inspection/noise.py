"""A model of how large a row's error is apt to be."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.learning.arrays import Array

MAX_TERMS = 8
ROWS_PER_TERM = 20
LEAST_EVIDENCE = 2.7  # a covariate's correlation with the errors' size, in standard errors
LARGEST_SURPRISE = 8  # an error counts as no more than this many times its expected size
LEAST_DISTANCE = 1e-6
RANGE_ROWS = 400  # a covariate's range is that of so many rows, less the two outermost at each end


@dataclass(frozen=True)
class NoiseModel:
    """log E|error| as a sum of a few covariates and their squares, level beyond their range."""

    covariates: Array  # positions among [prediction, log distance, dense features]
    low: Array
    high: Array
    beta: Array  # constant, then each covariate, then each square

    def scale(self, prediction: Array, distance: Array, dense: Array) -> Array:
        own = (prediction, _log(distance))
        columns = [own[j] if j < 2 else dense[:, j - 2] for j in self.covariates.tolist()]
        if not columns:
            return np.full(len(prediction), math.exp(self.beta[0]))
        U = _to_unit_range(np.column_stack(columns), self.low, self.high)
        scale: Array = np.exp(_terms(U) @ self.beta)
        return scale

    def scale_of_row(self, prediction: float, distance: float, dense: Array) -> float:
        """The same for one row, in plain Python, which is ten times as quick."""
        own, (log, terms) = (prediction, math.log(distance + LEAST_DISTANCE)), self._plain
        for j, low, high, linear, square in terms:
            value = own[j] if j < 2 else dense.item(j - 2)
            value = low if value < low else high if value > high else value
            unit = (2 * value - low - high) / (high - low or 1)
            log += unit * (linear + square * unit)
        return math.exp(log)

    @cached_property
    def _plain(self) -> tuple[float, list[tuple[int, float, float, float, float]]]:
        columns = (self.covariates, self.low, self.high, *self.beta[1:].reshape(2, -1))
        return float(self.beta[0]), list(zip(*(each.tolist() for each in columns), strict=True))

    def averaged(self, other: NoiseModel) -> NoiseModel:
        """The geometric mean of the two scales."""
        linear, squares = np.hstack([self.beta[1:].reshape(2, -1), other.beta[1:].reshape(2, -1)])
        return NoiseModel(
            np.append(self.covariates, other.covariates),
            np.append(self.low, other.low),
            np.append(self.high, other.high),
            np.concatenate([[self.beta[0] + other.beta[0]], linear, squares]) / 2,
        )


def fit_noise(
    errors: Array,
    w: Array,
    predictions: Array,
    distance: Array,
    dense: Array,
    features: Array,
    independent_share: float,
) -> list[NoiseModel]:
    """One for each target. A covariate enters only if the size of the errors clearly follows it."""
    (n, t), w = errors.shape, w / w.mean()
    n_effective = independent_share * n / np.square(w).mean()
    values = np.column_stack([predictions, _log(distance), dense[:, features]])
    ordered = np.sort(values[:RANGE_ROWS], axis=0)
    low, high = ordered[len(ordered) // 200], ordered[-1 - len(ordered) // 200]
    rare = low == high  # as the indicator of a few empty cells is
    low[rare], high[rare] = values[:, rare].min(axis=0), values[:, rare].max(axis=0)
    U = _to_unit_range(values, low, high)
    ranks = np.argsort(np.argsort(errors, axis=0), axis=0) / n
    ranks = (ranks - w @ ranks / n) / (np.sqrt(w @ np.square(ranks - w @ ranks / n) / n) + 1e-9)
    centred = U - w @ U / n
    evidence = np.maximum(*(_correlations(V, ranks, w) for V in (centred, np.square(centred))))
    positions, models = np.concatenate([[0, 1], features + 2]), []
    for k in range(t):
        own = np.append(k, np.arange(t, len(low)))
        strength = evidence[k, own] * math.sqrt(n_effective)
        strength[0] *= 2  # Errors so often grow with the prediction that a hint of it is enough.
        count = min((strength > LEAST_EVIDENCE).sum(), MAX_TERMS, int(n_effective) // ROWS_PER_TERM)
        best = np.argsort(-strength)[:count]
        beta = _gamma_regression(U[:, own[best]], errors[:, k], w)
        models.append(NoiseModel(positions[best], low[own[best]], high[own[best]], beta))
    return models


def independent_share(errors: Array, split_key: Array) -> float:
    """How much a row tells, where neighbours in time or in a group err alike: (1 − r)/(1 + r).

    r is the correlation of one row's errors with the next one's, less what chance would give.
    """
    signs = np.sign(errors[np.argsort(split_key)])
    signs -= signs.mean(axis=0)
    r = float(np.vdot(signs[1:], signs[:-1]) / (np.vdot(signs, signs) + 1e-9))
    r = math.sin(math.pi / 2 * r) if r * math.sqrt(len(signs)) > LEAST_EVIDENCE else 0
    return (1 - r) / (1 + r)


def _gamma_regression(U: Array, errors: Array, w: Array) -> Array:
    """With a log link and a unit ridge, by Fisher scoring, whose weights are constant."""
    size, beta = float(w @ errors / len(w)) or 1e-300, np.zeros(1 + 2 * U.shape[1])
    if U.shape[1]:
        T, penalty = _terms(U), np.append(0, np.ones(2 * U.shape[1]))
        weighted = T.T * w
        inverse = np.linalg.inv(weighted @ T + np.diag(penalty))
        for _ in range(8):
            surprise = np.minimum(errors / size / np.exp(T @ beta), LARGEST_SURPRISE) - 1
            beta += inverse @ (weighted @ surprise - penalty * beta)
    beta[0] += math.log(size)
    return beta


def _correlations(V: Array, standardised: Array, w: Array) -> Array:
    """(targets, covariates), as sizes."""
    deviations = np.sqrt(np.maximum(w @ np.square(V) / len(w) - np.square(w @ V / len(w)), 0))
    correlations: Array = np.abs((standardised.T * w) @ V) / len(w) / (deviations + 1e-6)
    return correlations


def _log(distance: Array) -> Array:
    log: Array = np.log(distance + LEAST_DISTANCE)
    return log


def _to_unit_range(values: Array, low: Array, high: Array) -> Array:
    extent = np.where(high > low, high - low, 1)
    unit: Array = (2 * np.minimum(np.maximum(values, low), high) - low - high) / extent
    return unit


def _terms(U: Array) -> Array:
    return np.column_stack([np.ones(len(U)), U, U**2])
