"""The losses. A new one is a class here and an entry in `LOSSES`; its fields are its options.

A fit minimises Σ wᵢ·loss(yᵢ, f(xᵢ)) + alpha·‖f‖². Targets and scores have outputs on their last
axis. A classifier's targets are +1 for the row's class and −1 for the others.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from app.learning.arrays import Array

Task = Literal["regression", "classification"]

MAX_LOG = 300.0  # a score is cut here before `exp`, so that its square is still finite
FEW_CLASSES = 16


@dataclass(frozen=True)
class Loss(ABC):
    name: ClassVar[str]
    tasks: ClassVar[tuple[Task, ...]] = ("regression",)
    takes_transform: ClassVar[bool] = False  # whether it can judge a transformed target
    least_target: ClassVar[float] = -np.inf
    is_smooth: ClassVar[bool] = True  # whether it has `derivatives`, for Newton's method
    couples_outputs: ClassVar[bool] = False  # whether only their differences count
    measure: ClassVar[str]  # what its mean is called

    @abstractmethod
    def value(self, Y: Array, scores: Array) -> Array:
        """By row and target; or with one column, if it judges the outputs together."""

    def derivatives(self, Y: Array, scores: Array) -> tuple[Array, Array]:
        """Half the gradient in each score, and half a positive curvature."""
        raise NotImplementedError

    def mean(self, scores: Array) -> Array:
        """The target that a score stands for."""
        return scores

    def risk(self, Y: Array, scores: Array, estimates: Array) -> Array:
        """The loss in the user's units, where `estimates` are."""
        return self.value(Y, estimates)

    def best_constant(self, Y: Array, w: Array) -> Array:
        """The score that is best for all the rows alike."""
        constant: Array = Y[0] + w @ (Y - Y[0]) / w.sum()
        return constant


@dataclass(frozen=True)
class Squared(Loss):
    """(y − f)²"""

    name, measure = "squared", "squared error"
    tasks = ("regression", "classification")
    takes_transform = True

    def value(self, Y: Array, scores: Array) -> Array:
        residuals: Array = Y - scores
        return np.square(residuals, out=residuals)

    def derivatives(self, Y: Array, scores: Array) -> tuple[Array, Array]:
        return scores - Y, np.ones_like(scores)


@dataclass(frozen=True)
class Absolute(Loss):
    """|y − f|, which fits the median."""

    name, measure = "absolute", "absolute error"
    takes_transform, is_smooth = True, False

    def value(self, Y: Array, scores: Array) -> Array:
        residuals: Array = Y - scores
        return np.abs(residuals, out=residuals)

    def best_constant(self, Y: Array, w: Array) -> Array:
        median: Array = np.quantile(Y, 0.5, axis=0, weights=w, method="inverted_cdf")
        return median


@dataclass(frozen=True)
class Huber(Loss):
    """r² up to |r| = δ, and 2δ|r| − δ² beyond, with r = y − f."""

    name, measure = "huber", "Huber loss"
    huber_delta: Array  # by target

    def value(self, Y: Array, scores: Array) -> Array:
        size = np.abs(Y - scores)
        inner = np.minimum(size, self.huber_delta)
        value: Array = inner * (2 * size - inner)
        return value

    def derivatives(self, Y: Array, scores: Array) -> tuple[Array, Array]:
        """The true curvature is 0 beyond δ. This is that of the parabola that touches there."""
        residuals = scores - Y
        curvature = self.huber_delta / np.maximum(np.abs(residuals), self.huber_delta)
        return residuals * curvature, curvature

    def best_constant(self, Y: Array, w: Array) -> Array:
        constant = Absolute().best_constant(Y, w)
        for _ in range(30):
            gradient, curvature = self.derivatives(Y, constant)
            constant = constant - w @ gradient / (w @ curvature)
        return constant


@dataclass(frozen=True)
class Deviance(Loss):
    """−2·log likelihood, less that of a perfect fit. The score is the natural parameter."""

    measure = "deviance"

    def risk(self, Y: Array, scores: Array, estimates: Array) -> Array:
        return self.value(Y, scores)


@dataclass(frozen=True)
class Poisson(Deviance):
    """2·(y·log(y/μ) − y + μ), with μ = exp(f)."""

    name, least_target = "poisson", 0.0

    def value(self, Y: Array, scores: Array) -> Array:
        log_y = np.log(np.maximum(Y, 1e-300))
        value: Array = 2 * (Y * (log_y - scores - 1) + self.mean(scores))
        return np.maximum(value, 0, out=value)

    def derivatives(self, Y: Array, scores: Array) -> tuple[Array, Array]:
        mean = self.mean(scores)
        return mean - Y, mean

    def mean(self, scores: Array) -> Array:
        mean: Array = np.exp(np.minimum(scores, MAX_LOG))
        return mean

    def best_constant(self, Y: Array, w: Array) -> Array:
        constant: Array = np.log(np.maximum(super().best_constant(Y, w), 1e-12))
        return constant


@dataclass(frozen=True)
class Logistic(Deviance):
    """−2·log p(class), with p the logistic function of one score, or the softmax of several."""

    name, tasks, couples_outputs = "logistic", ("classification",), True

    def value(self, Y: Array, scores: Array) -> Array:
        if scores.shape[-1] == 1:
            margin = Y * scores
            binary: Array = 2 * (np.log1p(np.exp(-np.abs(margin))) - np.minimum(margin, 0))
            return binary
        value: Array = -2 * (log_softmax(scores) * (Y > 0)).sum(axis=-1, keepdims=True)
        return value

    def derivatives(self, Y: Array, scores: Array) -> tuple[Array, Array]:
        mean = self.mean(scores)
        return (mean - Y) / 2, (1 - mean**2) / 4

    def mean(self, scores: Array) -> Array:
        mean: Array = (
            np.tanh(scores / 2) if scores.shape[-1] == 1 else 2 * np.exp(log_softmax(scores)) - 1
        )
        return mean

    def best_constant(self, Y: Array, w: Array) -> Array:
        share = np.clip((1 + super().best_constant(Y, w)) / 2, 1e-12, 1 - 1e-12)
        constant: Array = np.log(share / (1 - share) if len(share) == 1 else share)
        constant -= constant.mean() * (len(share) > 1)
        return constant


def log_softmax(logits: Array) -> Array:
    if logits.shape[-1] <= FEW_CLASSES and logits.ndim > 1:
        # NumPy is slow to reduce a short axis, unless each class is a row of memory.
        logits = np.ascontiguousarray(logits.swapaxes(0, -1)).swapaxes(0, -1)
    shifted: Array = logits - logits.max(axis=-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return shifted


LOSSES: dict[str, type[Loss]] = {
    loss.name: loss for loss in (Squared, Absolute, Huber, Poisson, Logistic)
}
