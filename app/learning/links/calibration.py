"""Probabilities from least-squares scores, by a small logistic fit on out-of-sample ones."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from app.learning.arrays import Array
from app.learning.links.classification import Softmax, by_class_of, class_of
from app.learning.losses import log_softmax
from app.system import progress
from app.system.sweep import block_rows, slices, sweep

ROWS_PER_WEIGHT = 30  # with fewer, a calibration would flatter the rows that it was fitted on
MAX_TEMPERATURE_SD = 100.0  # of its prior: only scores that are all but constant feel it
KNOTS = np.array([-0.9, -0.6, 0.6, 0.9])  # log odds grow fastest where a score nears ±1
SLOPE = 0.7  # the prior deviation of a log slope between them
BENT_VALUES = 40_000  # scores, which tell so few slopes well enough


@dataclass(frozen=True)
class CalibratedSoftmax(Softmax):
    """softmax(bent(scores)·weights + bias), where `bent` rises and is straight between knots.

    Least-squares scores rank well but decide badly: they miss rare classes and mask middle ones.
    """

    name, needs_calibration = "calibrated_softmax", True
    weights: Array  # a matrix, or only its diagonal
    bias: Array
    knots: Array = field(default_factory=lambda: KNOTS[:0])
    bends: Array = field(default_factory=lambda: KNOTS[:0])  # the change of slope at each

    @classmethod
    def of(cls, n_classes: int) -> Self:
        return cls(np.ones(n_classes), np.zeros(n_classes))

    def logits(self, scores: Array) -> Array:
        logits: Array = _times(by_class_of(self.bent(scores)), self.weights) + self.bias
        return logits

    def bent(self, scores: Array) -> Array:
        """scores + Σ bends·max(scores − knots, 0)"""
        piece = self.knots.searchsorted(scores)
        bent: Array = self._pieces[0][piece] * scores - self._pieces[1][piece]
        return bent

    @cached_property
    def _pieces(self) -> tuple[Array, Array]:
        return np.append(1, self.bends).cumsum(), np.append(0, self.bends * self.knots).cumsum()

    def calibrated(self, scores: Array, Y: Array, w: Array) -> Self:
        """The bends, then one temperature. Where rows suffice, each weight may then stray."""
        # The bends are kept once found, so that an update's weights pool with the old ones.
        link = self if len(self.knots) else replace(self, knots=KNOTS, bends=_bends(scores, Y, w))
        S, w = by_class_of(link.bent(scores)), w / w.mean()
        (n, k), centre = S.shape, w @ S / w.sum()
        unit = float(np.sqrt(np.square(S - centre).mean())) + 1 / MAX_TEMPERATURE_SD
        classes = class_of(Y)
        doubt = _doubt(classes, w, k)
        blocks = [
            _Block.of((S[rows] - centre) / unit, classes[rows], doubt, w[rows])
            for rows in slices(n, block_rows(k))
        ]
        bias: Array = np.log(np.sum([block.targets.sum(axis=1) for block in blocks], axis=0))
        # Left-out scores lean against their own labels, which a negative temperature would exploit.
        weights, bias = _fit(blocks, np.zeros(1), bias, MAX_TEMPERATURE_SD * unit, least=0)
        temperature, weights = float(weights[0]), np.full(k, weights[0])
        if k > 2 and temperature > 0 and n >= ROWS_PER_WEIGHT * k:
            start = np.diag(weights) if n >= ROWS_PER_WEIGHT * k * (k - 1) else weights
            weights, bias = _fit(blocks, start, bias, temperature)
        return replace(link, weights=weights / unit, bias=bias - _times(centre, weights) / unit)

    def pooled(self, other: Self, share: float) -> Self:
        mine, theirs = self.weights, other.weights
        if mine.ndim != theirs.ndim:
            mine, theirs = (np.diag(each) if each.ndim == 1 else each for each in (mine, theirs))
        bias = self.bias + share * (other.bias - self.bias)
        return replace(self, weights=mine + share * (theirs - mine), bias=bias)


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
        logits = weights.T @ S if weights.ndim == 2 else S * weights[:, None]
        logits += bias[:, None]
        logits -= logits.max(axis=0)
        gain = np.einsum("ij,ij->", self.targets, logits)
        slope = np.exp(logits, out=logits)
        total = slope.sum(axis=0)
        slope *= self.w / total
        slope -= self.targets
        by_weight = S @ slope.T if weights.ndim == 2 else np.vecdot(S, slope)
        return self.w @ np.log(total) - gain, by_weight, slope.sum(axis=1)


def _doubt(classes: Array, w: Array, n_classes: int) -> Array:
    """Platt's: a class of m rows gives up 1/(m + 2), so separable classes keep finite odds."""
    doubt: Array = 1 / (np.bincount(classes, w, n_classes) + 2)
    return doubt


def _bends(scores: Array, Y: Array, w: Array) -> Array:
    """From a logistic fit with a slope between each two knots, and a prior that they are alike."""
    from scipy.optimize import minimize

    stride = -(-scores.size // BENT_VALUES)
    scores, classes, w = scores[::stride], class_of(Y[::stride]), w[::stride] / w[::stride].mean()
    n, k, q = len(scores), max(scores.shape[1], 2), len(KNOTS) + 1
    if n < ROWS_PER_WEIGHT * (k + q):
        return np.zeros(len(KNOTS))
    ends = np.append(-np.inf, KNOTS), np.append(KNOTS, np.inf)
    ramps = np.array([by_class_of(scores.clip(*each)) for each in zip(*ends, strict=True)])
    ramps -= ramps.mean(axis=1, keepdims=True)
    block = _Block.of(by_class_of(scores), classes, _doubt(classes, w, k), w)

    def objective(point: Array) -> tuple[float, Array]:
        slopes, strays = np.exp(point[:q]), (point[:q] - point[:q].mean()) / SLOPE
        log_p = log_softmax(np.tensordot(slopes, ramps, 1) + point[q:])
        by_logit = np.exp(log_p) * w[:, None] - block.targets.T
        by_slope = slopes * np.tensordot(ramps, by_logit) + strays / SLOPE
        value = strays @ strays / 2 - np.einsum("ij,ji", log_p, block.targets)
        return value / n, np.append(by_slope, by_logit.sum(axis=0)) / n

    start = np.append(np.ones(q), np.log(block.targets.sum(axis=1)))
    bounds = [(-5, 5)] * q + [(None, None)] * k
    limits = {"maxiter": 200, "ftol": 1e-12, "gtol": 1e-7}
    logs = minimize(objective, start, (), "L-BFGS-B", True, bounds=bounds, options=limits).x[:q]
    bends: Array = np.diff(np.exp(logs - logs[0]))
    return bends


def _fit(
    blocks: list[_Block], start: Array, bias: Array, prior_sd: float, least: float | None = None
) -> tuple[Array, Array]:
    """The weights, of the shape of `start` and with a normal prior about it, and the bias.

    `least` bounds each weight's change from below.
    """
    from scipy.optimize import minimize

    n = sum(len(block.w) for block in blocks)
    axes = np.eye(len(start))
    if start.ndim == 2:  # The classes' scores are nearly collinear, which slows the search tenfold.
        scatter = sum(block.scores * block.w @ block.scores.T for block in blocks)
        curvatures, axes = np.linalg.eigh(scatter / n)
        axes /= np.sqrt(np.abs(curvatures) + len(bias) / (n * prior_sd**2))

    def unpacked(point: Array) -> tuple[Array, Array]:
        return start + axes @ point[: start.size].reshape(start.shape), point[start.size :]

    def objective(point: Array) -> tuple[float, Array]:
        progress.advance()
        weights, bias = unpacked(point)
        step = partial(_Block.log_loss, weights=weights, bias=bias)
        value, by_weight, by_bias = sweep(step, blocks)
        strays = (weights - start) / prior_sd
        by_weight = by_weight.reshape(*start.shape, -1).sum(axis=-1) + strays / prior_sd
        return (value + np.vdot(strays, strays) / 2) / n, np.append(axes.T @ by_weight, by_bias) / n

    bounds = [(least, None)] * start.size + [(None, None)] * len(bias)
    limits = {"maxiter": 200, "ftol": 1e-11, "gtol": 1e-7}
    first = np.append(np.zeros(start.size), bias)
    return unpacked(
        minimize(objective, first, (), "L-BFGS-B", True, bounds=bounds, options=limits).x
    )
