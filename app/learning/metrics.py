"""How far predictions are from targets: by row, and as sums that add across blocks of rows."""

from dataclasses import dataclass

import numpy as np

from app.learning.arrays import Array
from app.learning.links.base import Link
from app.learning.links.classification import Classifier, Softmax, class_of
from app.learning.losses import Loss

LEAST_PROBABILITY = 1e-15  # so that one row cannot make a log loss infinite


class Sums(dict[str, Array]):
    """Weighted sums over rows, by name. The first axis of each is the shard of rows."""

    def __add__(self, other: Sums) -> Sums:
        return Sums({name: value + other[name] for name, value in self.items()})

    def mean(self, name: str) -> Array:
        mean: Array = self[name].sum(axis=0) / self["weight"].sum()
        return mean

    def of_shards(self, chosen: Array) -> Sums:
        return Sums({name: np.where(chosen, value.T, 0).T for name, value in self.items()})

    @property
    def n_rows(self) -> int:
        return int(self["count"].sum())

    @property
    def variance(self) -> Array:
        """Of each target."""
        variance: Array = np.maximum(self.mean("y_squared") - self.mean("y") ** 2, 0)
        return variance


def summed(by_row: dict[str, Array], w: Array, shards: Array | None = None) -> Sums:
    """`shards` is (S, n), true where a row is in a shard."""
    weights = w[None] if shards is None else shards * w
    count = np.array([len(w)]) if shards is None else np.count_nonzero(shards, axis=1)
    sums = Sums(count=count, weight=weights.sum(axis=1))
    by_array: dict[int, Array] = {}  # The risk is mostly one of the other arrays.
    for name, values in by_row.items():
        if id(values) not in by_array:
            by_array[id(values)] = weights @ values.reshape(len(w), -1)
        sums[name] = by_array[id(values)].reshape(-1, *values.shape[1:])
    return sums


@dataclass(frozen=True)
class Scorer:
    """Judges scores against targets, both in the user's units."""

    loss: Loss
    link: Link

    def estimates(self, scores: Array) -> Array:
        """Of the targets. A classifier's are on the scale of its ±1 codes."""
        return self.loss.mean(scores) if isinstance(self.link, Classifier) else self.link(scores)

    def risk(self, Y: Array, scores: Array) -> Array:
        return self.loss.risk(Y, scores, self.estimates(scores))

    def errors(self, Y: Array, scores: Array) -> dict[str, Array]:
        """By row and target. `risk` is the loss."""
        estimates = self.estimates(scores)
        residuals = Y - estimates
        errors = {"squared": np.square(residuals), "absolute": np.abs(residuals, out=residuals)}
        known = errors.get(self.loss.name)
        errors["risk"] = self.loss.risk(Y, scores, estimates) if known is None else known
        return errors

    def by_row(self, Y: Array, scores: Array, origin: Array) -> dict[str, Array]:
        """All that is summed. `origin` is a typical target, subtracted before any is squared."""
        values = self.errors(Y, scores) | moments(Y, origin)
        if isinstance(self.link, Softmax):
            values["log_loss"] = log_losses(Y, self.link(scores))
        return values


def moments(Y: Array, origin: Array) -> dict[str, Array]:
    centred = Y - origin
    return {"y": centred, "y_squared": np.square(centred)}


def log_losses(Y: Array, probabilities: Array) -> Array:
    """By row, in nats."""
    own = probabilities[np.arange(len(Y)), class_of(Y)]
    losses: Array = -np.log(np.maximum(own, LEAST_PROBABILITY))
    return losses


def confusion_matrix(true: Array, predicted: Array, w: Array, n_classes: int) -> Array:
    cells = np.bincount(true * n_classes + predicted, w, n_classes**2)
    return cells.reshape(n_classes, n_classes)


def area_under_roc(true: Array, probabilities: Array, w: Array) -> float | None:
    """The mean over the classes present of each against the rest; None with only one present."""
    present = np.flatnonzero(np.bincount(true))
    if len(present) < 2:
        return None
    areas = []
    for label in present[1:] if probabilities.shape[1] == 2 else present:
        _, rank = np.unique(probabilities[:, label], return_inverse=True)
        inside, outside = (np.bincount(rank, w * side) for side in (true == label, true != label))
        below = np.cumsum(outside) - outside / 2  # a tie counts half
        areas.append(inside @ below / (inside.sum() * outside.sum()))
    return float(np.mean(areas))
