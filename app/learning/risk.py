"""Empirical risk as sums that add across blocks, for many alphas and shards of rows at once."""

from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np

from app.learning.arrays import Array, require_finite
from app.learning.data.rows import Rows, Source
from app.learning.functions import Function, evaluate
from app.model.record import Metrics

Transform = Literal["log", "log1p"]

LARGEST_CONFUSION = 40_000  # cells, over all alphas


@dataclass(frozen=True)
class Errors:
    """Weighted sums in the user's units. Axes: shard of rows, alpha, target."""

    count: Array  # (S,)
    weight: Array  # (S,)
    y: Array  # (S, t), about the scoring's origin
    y_squared: Array
    squared: Array  # (S, A, t)
    absolute: Array
    fit_loss: Array  # on the scale that is fitted
    wrong: Array  # (S, A, 1) for a classifier, else (S, A, 0)
    confusion: Array  # (S, A, classes²), or (S, A, 0)

    def __add__(self, other: "Errors") -> "Errors":
        return Errors(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def beside(self, other: "Errors") -> "Errors":
        """The same rows, at more alphas."""
        mine = self._by_alpha()
        return replace(self, **{k: np.hstack([v, getattr(other, k)]) for k, v in mine.items()})

    def at(self, alpha: Array, shards: Array) -> "Errors":
        """Only those shards, each at its own alphas (S, t). A classifier's targets share theirs."""
        chosen = {}
        for name, value in vars(self).items():
            if value.ndim == 3:
                own = alpha if value.shape[2] == alpha.shape[1] else alpha[:, :1]
                value = np.take_along_axis(value, own[:, None], axis=1)
            chosen[name] = np.where(shards, value.T, 0).T
        return Errors(**chosen)

    @property
    def variance(self) -> Array:
        mean = self.y.sum(axis=0) / self.weight.sum()
        variance: Array = np.maximum(self.y_squared.sum(axis=0) / self.weight.sum() - mean**2, 0)
        return variance

    def metrics(self) -> Metrics:
        """At the first alpha."""
        weight = self.weight.sum()
        mse = require_finite(self.squared[:, 0].sum(axis=0) / weight)
        varies = require_finite(self.variance) > 0
        classes = round(self.confusion.shape[2] ** 0.5)
        confusion = self.confusion[:, 0].sum(axis=0).reshape(classes, classes)
        return Metrics(
            mse=mse.mean(),
            rmse=np.sqrt(mse.mean()),
            mae=self.absolute[:, 0].sum(axis=0).mean() / weight,
            r2=1 - (mse[varies] / self.variance[varies]).mean() if varies.any() else None,
            error_rate=self.wrong[:, 0].sum() / weight if self.wrong.size else None,
            confusion_matrix=confusion.tolist() or None,
        )

    def _by_alpha(self) -> dict[str, Array]:
        return {name: value for name, value in vars(self).items() if value.ndim == 3}


@dataclass(frozen=True)
class Scoring:
    """How residuals on the fitted scale become losses in the user's units."""

    absolute: bool
    transform: Transform | None
    n_classes: int  # 0 for regression
    origin: Array  # a typical target, subtracted before targets are squared

    def to_user(self, Y: Array) -> Array:
        return Y if not self.transform else np.exp(Y) if self.transform == "log" else np.expm1(Y)

    def user_residuals(self, Y: Array, residuals: Array) -> Array:
        if not self.transform:
            return residuals
        # A wild alpha must not overflow and spoil the sums of the others.
        gaps: Array = self.to_user(Y) - self.to_user(np.minimum(Y - residuals, 300))
        return gaps

    def loss(self, residuals: Array) -> Array:
        return np.abs(residuals) if self.absolute else np.square(residuals)

    def risk(self, metrics: Metrics) -> float:
        return metrics.mae or 0.0 if self.absolute else metrics.mse

    def risks(self, errors: Errors) -> Array:
        """By alpha."""
        losses = errors.absolute if self.absolute else errors.squared
        risks: Array = losses.sum(axis=0).mean(axis=1) / errors.weight.sum()
        return risks

    def errors(self, Y: Array, w: Array, residuals: Array, shards: Array | None = None) -> Errors:
        """`residuals` is (n, A, t); `shards` is (S, n), true where a row is in a shard."""
        n, A, _ = residuals.shape
        weights = w[None] if shards is None else shards * w

        def total(values: Array) -> Array:
            return (weights @ values.reshape(n, -1)).reshape(len(weights), A, -1)

        in_user_units = self.user_residuals(Y[:, None], residuals)
        squared, absolute = total(np.square(in_user_units)), total(np.abs(in_user_units))
        fit_loss = absolute if self.absolute else squared
        if self.transform:
            fit_loss = total(self.loss(residuals))
        wrong = confusion = np.empty((len(weights), A, 0))
        if self.n_classes:
            true, guessed = class_of(Y)[:, None], class_of(Y[:, None] - residuals)
            wrong = total((true != guessed).astype(float))
            if (cells := A * self.n_classes**2) <= LARGEST_CONFUSION or A == 1:
                cell = (np.arange(A) * self.n_classes + true) * self.n_classes + guessed
                counts = [np.bincount(cell.ravel(), row.repeat(A), cells) for row in weights]
                confusion = np.reshape(counts, (len(weights), A, -1))
        y = self.to_user(Y) - self.origin
        count = np.array([n]) if shards is None else shards.sum(axis=1)
        sums = count, weights.sum(axis=1), weights @ y, weights @ np.square(y)
        return Errors(*sums, squared, absolute, fit_loss, wrong, confusion)

    def errors_of(self, function: Function, rows: Source) -> Errors:
        """Of each of the function's alphas on the rows."""

        def step(block: Rows) -> Errors:
            residuals = residuals_of(function, block)
            return self.errors(block.Y, block.w, residuals)

        return rows.sweep(step, function.block_rows(rows.pilot.X))


def residuals_of(function: Function, block: Rows) -> Array:
    """(n, A, t)"""
    n, t = block.Y.shape
    return block.Y[:, None] - evaluate(function, block.X).reshape(n, -1, t)


def class_of(scores: Array) -> Array:
    """The index of the winning class, from ±1 scores on the last axis."""
    return scores.argmax(axis=-1) if scores.shape[-1] > 1 else (scores[..., 0] > 0).astype(np.intp)


def best_constant_absolute_risk(Y: Array, w: Array) -> float:
    """The mean absolute error about each target's weighted median."""
    medians = np.quantile(Y, 0.5, axis=0, weights=w, method="inverted_cdf")
    return float((w @ np.abs(Y - medians)).mean() / w.sum())
