"""Links for classes: probabilities from one score for each class, or from one for two."""

from dataclasses import dataclass

import numpy as np

from app.learning.arrays import Array
from app.learning.links.base import Link
from app.learning.losses import log_softmax


@dataclass(frozen=True)
class Classifier(Link):
    """Gives 1 to the class of highest score: a link without probabilities."""

    name = "highest_score"

    def __call__(self, scores: Array) -> Array:
        by_class = by_class_of(scores)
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
        return by_class_of(scores)


def class_of(Y: Array) -> Array:
    """The index of each row's class, from its ±1 targets."""
    return Y.argmax(axis=-1) if Y.shape[-1] > 1 else (Y[..., 0] > 0).astype(np.intp)


def by_class_of(scores: Array) -> Array:
    if scores.shape[-1] > 1:
        return scores
    return np.concatenate([scores * -0.5, scores * 0.5], axis=-1)
