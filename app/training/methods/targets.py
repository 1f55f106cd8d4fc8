"""The loss and the links that a request's options and targets call for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from app.learning.arrays import Array
from app.learning.links.calibration import CalibratedSoftmax
from app.learning.links.classification import Softmax
from app.learning.links.regression import BoxCox, Exponential, Identity
from app.learning.losses import LOSSES, Huber, Loss, Squared
from app.learning.selection.candidate import Variant
from app.training.data.training_data import TrainingData, by_target

ZERO_SHIFT = 0.1  # of the mean: added to a target that reaches 0, so that it has a logarithm
POWERS_TRIED = (0.0, 0.25, 0.5, 0.75, 1.0)


def loss_of(data: TrainingData, name: str | None = None) -> Loss:
    """A Huber loss whose delta is left open gets it from `with_tuned_loss`."""
    options = data.options
    if (name := name or options.loss or "squared") != "huber":
        return LOSSES[name]()
    return Huber(by_target(options.huber_delta or np.inf, data.targets.names, "huber_delta"))


def variants_of(data: TrainingData, loss: Loss, powers: Sequence[float] = ()) -> list[Variant]:
    """`powers` are the likelihood's. Unless one is asked for, validation tries them and none."""
    options, named = data.options, dict[str, object](loss=loss.name)
    if classes := data.targets.classes:
        is_logistic = loss.name == "logistic"
        return [Variant(Softmax() if is_logistic else CalibratedSoftmax.of(len(classes)), named)]
    if loss.name == "poisson":
        return [Variant(Exponential(), named)]
    transform, t = options.target_transform, len(data.targets.names)
    floor = np.where(data.never_negative, 0.0, -np.inf)
    is_floored = options.keeps_sign and bool(data.never_negative.any())
    if is_floored or options.nonnegative is not None:
        named["nonnegative"] = is_floored
    if transform in ("log", "log1p"):
        shift = np.full(t, float(transform == "log1p"))
        link = BoxCox.of(np.zeros(t), shift, np.maximum(floor, -shift), loss.name == "squared")
        return [Variant(link, named)]
    plain = Variant(Identity(floor if is_floored else None), named)
    if transform == "power":
        given = () if options.target_power is None else [options.target_power]
        return [_power(data, loss, each, named) for each in given or powers or POWERS_TRIED]
    if transform is None and options.learns_input_map:
        plain = replace(plain, params=named | {"target_transform": "none"})
        return [plain, *(_power(data, loss, each, named) for each in powers)]
    return [plain]


def power_shift(data: TrainingData) -> Array | None:
    """By target; None if a Box–Cox transform does not apply."""
    seen = data.overview
    if not data.never_negative.all():
        return None
    mean = seen.target_mean
    return np.where(seen.least_target > 0, 0, np.where(mean > 0, ZERO_SHIFT * mean, 1))


def _power(data: TrainingData, loss: Loss, power: float, named: dict[str, object]) -> Variant:
    shift = power_shift(data)
    assert shift is not None
    link = BoxCox.of(np.full(len(shift), power), shift, 0 * shift, isinstance(loss, Squared))
    return Variant(link, named | {"target_transform": "power", "target_power": power})
