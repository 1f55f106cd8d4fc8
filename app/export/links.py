"""From scores to means in the user's units, or to a value for each class."""

from collections.abc import Callable
from typing import Any

import numpy as np

from app.export.graph import Tensor, in_blocks, op, side_by_side, where
from app.learning.links.calibration import CalibratedSoftmax
from app.learning.links.classification import Classifier, Softmax
from app.learning.links.regression import BoxCox, Exponential, Identity
from app.learning.losses import MAX_LOG


def _identity(link: Identity, scores: Tensor, _: int) -> Tensor:
    return scores if link.floor is None else op("Max", scores, link.floor.astype(float))


def _box_cox(link: BoxCox, scores: Tensor, _: int) -> Tensor:
    power = link.power.astype(float)

    def smeared(rows: Tensor) -> Tensor:
        logs = scores.take(rows).unsqueeze(1) + link.offsets
        if power.any():
            powered = _log1p(op("Max", logs * power, -1 + 1e-16)) / np.where(power > 0, power, 1)
            logs = op("Where", power > 0, powered, logs)
        return _exp(logs).sum(axis=1)

    means = in_blocks(scores, link.offsets.size, smeared) * (link.gain / len(link.offsets))
    return op("Max", means - link.shift.astype(float), link.floor.astype(float))


def _calibrated_softmax(link: CalibratedSoftmax, scores: Tensor, n_scores: int) -> Tensor:
    hinges = zip(link.knots.tolist(), link.bends.tolist(), strict=True)
    bent = op("Sum", scores, *(op("Max", scores - knot, 0.0) * bend for knot, bend in hinges))
    by_class = _by_class(bent, n_scores)
    logits = by_class @ link.weights if link.weights.ndim == 2 else by_class * link.weights
    return op("Softmax", logits + link.bias)


def _by_class(scores: Tensor, n_scores: int) -> Tensor:
    return scores if n_scores > 1 else side_by_side(scores * -0.5, scores * 0.5)


def _exp(logs: Tensor) -> Tensor:
    return op("Exp", op("Min", logs, MAX_LOG))


def _log1p(x: Tensor) -> Tensor:
    """ONNX has none. The ratio undoes the rounding of 1 + x, which a small power would magnify."""
    rounded = x + 1.0
    return where(rounded.equals(1.0), x, op("Log", rounded) * (x / (rounded - 1.0)))


# Each takes the link, the scores, and how many of them a row has.
LINKS: dict[type, Callable[[Any, Tensor, int], Tensor]] = {
    Identity: _identity,
    Exponential: lambda _link, scores, _: _exp(scores),
    BoxCox: _box_cox,
    Classifier: lambda _, scores, n_scores: _by_class(scores, n_scores),
    Softmax: lambda _, scores, n_scores: op("Softmax", _by_class(scores, n_scores)),
    CalibratedSoftmax: _calibrated_softmax,
}
