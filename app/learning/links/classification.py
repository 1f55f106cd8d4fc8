"""Links for classes: probabilities from one score for each class, or from one for two."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from app.learning import progress
from app.learning.arrays import Array
from app.learning.data.sweep import block_rows, slices, sweep
from app.learning.links.base import Link
from app.learning.losses import log_softmax

ROWS_PER_WEIGHT = 30  # with fewer, a calibration would flatter the rows that it was fitted on
MAX_TEMPERATURE_SD = 100.0  # of its prior: only scores that are all but constant feel it


@dataclass(frozen=True)
class Classifier(Link):
    """Gives 1 to the class of highest score: a link without probabilities."""

    name = "highest_score"

    def __call__(self, scores: Array) -> Array:
        by_class = _by_class(scores)
        chosen: Array = by_class.argmax(axis=-1)[..., None] == np.arange(by_class.shape[-1])
        return chosen.astype(float)


@dataclass(frozen=True)
class Softmax(Classifier):
    """softmax(scores). One score s stands for the two scores −s/2 and s/2."""

    name = "softmax"

    def __call__(self, scores: Array) -> Array:
        probabilities: Array = np.exp(log_softmax(self.logits(scores)), order="C")
        return probabilities

    def logits(self, scores: Array) -> Array:
        return _by_class(scores)


@dataclass(frozen=True)
class CalibratedSoftmax(Softmax):
    """softmax(scores·weights + bias): a multinomial logistic fit on out-of-sample scores.

    Least-squares scores rank well but decide badly: they miss rare classes and mask middle ones.
    """

    name, needs_calibration = "calibrated_softmax", True
    weights: Array  # a matrix, or only its diagonal
    bias: Array

    @classmethod
    def of(cls, n_classes: int) -> Self:
        return cls(np.ones(n_classes), np.zeros(n_classes))

    def logits(self, scores: Array) -> Array:
        logits: Array = _times(_by_class(scores), self.weights) + self.bias
        return logits

    def calibrated(self, scores: Array, Y: Array, w: Array) -> Self:
        """One temperature first. Where rows suffice, each weight may then stray by as much."""
        S, w = _by_class(scores), w / w.mean()
        (n, k), centre = S.shape, w @ S / w.sum()
        unit = float(np.sqrt(np.square(S - centre).mean())) + 1 / MAX_TEMPERATURE_SD
        classes = class_of(Y)
        # Platt's: a class of m rows gives up 1/(m + 2), so separable classes keep finite odds.
        doubt = 1 / (np.bincount(classes, w, k) + 2)
        blocks = [
            _Block.of((S[rows] - centre) / unit, classes[rows], doubt, w[rows])
            for rows in slices(n, block_rows(k))
        ]
        bias = np.log(sum(block.targets.sum(axis=1) for block in blocks))
        # Left-out scores lean against their own labels, which a negative temperature would exploit.
        weights, bias = _fit(blocks, np.zeros(1), bias, MAX_TEMPERATURE_SD * unit, least=0)
        temperature, weights = float(weights[0]), np.full(k, weights[0])
        if k > 2 and temperature > 0 and n >= ROWS_PER_WEIGHT * k:
            start = np.diag(weights) if n >= ROWS_PER_WEIGHT * k * (k - 1) else weights
            weights, bias = _fit(blocks, start, bias, temperature)
        return type(self)(weights / unit, bias - _times(centre, weights) / unit)

    def pooled(self, other: Self, share: float) -> Self:
        mine, theirs = self.weights, other.weights
        if mine.ndim != theirs.ndim:
            mine, theirs = (np.diag(each) if each.ndim == 1 else each for each in (mine, theirs))
        return type(self)(
            mine + share * (theirs - mine), self.bias + share * (other.bias - self.bias)
        )


def class_of(Y: Array) -> Array:
    """The index of each row's class, from its ±1 targets."""
    return Y.argmax(axis=-1) if Y.shape[-1] > 1 else (Y[..., 0] > 0).astype(np.intp)


def _by_class(scores: Array) -> Array:
    if scores.shape[-1] > 1:
        return scores
    return np.concatenate([scores * -0.5, scores * 0.5], axis=-1)


def _times(scores: Array, weights: Array) -> Array:
    return scores @ weights if weights.ndim == 2 else scores * weights


@dataclass(frozen=True)
class _Block:
    """Rows to calibrate on. Classes come first, so that sums over them add whole rows of memory."""

    scores: Array
    targets: Array  # probabilities, times the row's weight
    w: Array

    @classmethod
    def of(cls, scores: Array, classes: Array, doubt: Array, w: Array) -> Self:
        k, own = len(doubt), doubt[classes]
        targets = np.where(np.arange(k)[:, None] == classes, 1 - own, own / (k - 1))
        return cls(np.ascontiguousarray(scores.T), targets * w, w)

    def log_loss(self, weights: Array, bias: Array) -> tuple[float, Array, Array]:
        """And its gradient in the weights and in the bias."""
        S = self.scores
        log_p = log_softmax(_times(S.T, weights) + bias).T
        slope = np.exp(log_p) * self.w - self.targets
        by_weight = S @ slope.T if weights.ndim == 2 else np.vecdot(S, slope)
        return -np.einsum("ij,ij->", self.targets, log_p), by_weight, slope.sum(axis=1)


def _fit(
    blocks: list[_Block], start: Array, bias: Array, prior_sd: float, least: float | None = None
) -> tuple[Array, Array]:
    """The weights, of the shape of `start` and with a normal prior about it, and the bias."""
    from scipy.optimize import minimize

    n = sum(len(block.w) for block in blocks)

    def objective(point: Array) -> tuple[float, Array]:
        progress.advance()
        weights, bias = point[: start.size].reshape(start.shape), point[start.size :]
        step = partial(_Block.log_loss, weights=weights, bias=bias)
        value, by_weight, by_bias = sweep(step, blocks)
        strays = (weights - start).ravel() / prior_sd
        by_weight = by_weight.reshape(start.size, -1).sum(axis=1) + strays / prior_sd
        return (value + strays @ strays / 2) / n, np.append(by_weight, by_bias) / n

    bounds = [(least, None)] * start.size + [(None, None)] * len(bias)
    limits = {"maxiter": 200, "ftol": 1e-11, "gtol": 1e-7}
    point = minimize(
        objective, np.append(start, bias), (), "L-BFGS-B", True, bounds=bounds, options=limits
    ).x
    return point[: start.size].reshape(start.shape), point[start.size :]
