"""What a prediction can hold. A new output is an entry in `OUTPUTS`, and its option beside it.

Every reply format, and the OpenAPI document, iterates over that table.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from app.errors import Invalid
from app.model.output_options import OutputOptions
from app.model.record import Label

if TYPE_CHECKING:
    from app.model.model import Model, Scored

Numbers = list[float] | list[list[float]]
Axes = list[Sequence[Any]]


@dataclass(frozen=True)
class Output:
    name: str  # of a JSON key and of a tensor
    column: str  # of a table, before a suffix for each axis
    description: str
    schema: Any
    applies: Callable[[Model, OutputOptions], object]
    axes: Callable[[Model, OutputOptions], Axes]  # the labels along each axis after the rows
    compute: Callable[[Scored], Any]  # an array of that shape, or a list of labels
    labels_key: str | None = None  # under which a JSON reply lists the labels of its last axis


def applicable(model: Model, options: OutputOptions) -> list[Output]:
    """Refuses an option that this model cannot answer."""
    if model.targets.classes is None:
        if options.threshold is not None:
            raise Invalid("`threshold` applies to a classifier of two classes. Leave it out.")
    elif options.interval or options.quantiles:
        option = "interval" if options.interval else "quantiles"
        raise Invalid(f"`{option}` does not apply to a classifier. Use its `probabilities`.")
    elif options.threshold is not None:
        if len(model.targets.classes) > 2:
            raise Invalid("`threshold` needs two classes. With more, compare the `probabilities`.")
        if not model.has_probabilities:
            raise Invalid("`threshold` needs probabilities, which this model lacks. Fit it again.")
    return [output for output in OUTPUTS if output.applies(model, options)]


def width(model: Model, options: OutputOptions) -> int:
    """How many values a reply holds for each row."""
    return sum(math.prod(map(len, o.axes(model, options))) for o in applicable(model, options))


def _targets(model: Model, _: OutputOptions) -> Axes:
    return [model.targets.names] if len(model.targets.names) > 1 else []


def _scores(model: Model, _: OutputOptions) -> Axes:
    classes = model.targets.classes or []
    return [classes] if len(classes) > 2 else []


def _flat(values: Any) -> Any:
    return np.ascontiguousarray(values[..., 0] if values.shape[-1] == 1 else values)


def _predictions(scored: Scored) -> Any:
    classes, threshold = scored.model.targets.classes, scored.options.threshold
    if classes is None:
        return _flat(scored.values)
    chosen = scored.values.argmax(axis=1) if threshold is None else scored.values[:, 1] >= threshold
    return [classes[index] for index in chosen.tolist()]


def _unusual(scored: Scored) -> Any:
    return np.zeros(len(scored.scores), bool) if scored.unusual is None else scored.unusual


OUTPUTS = [
    Output(
        "predictions",
        "prediction",
        "One per row: a number, a list for several targets, or a label.",
        list[Label] | list[list[float]],
        lambda _model, _options: True,
        _targets,
        _predictions,
    ),
    Output(
        "scores",
        "score",
        "A classifier's scores before they become probabilities; one per row for two classes.",
        Numbers,
        lambda model, _: model.targets.classes,
        _scores,
        lambda scored: _flat(scored.scores),
    ),
    Output(
        "lower",
        "lower",
        "The lower end of the `interval`.",
        Numbers,
        lambda _, options: options.interval,
        _targets,
        lambda scored: _flat(np.minimum(scored.bounds[:, 0], scored.values)),
    ),
    Output(
        "upper",
        "upper",
        "The upper end of the `interval`.",
        Numbers,
        lambda _, options: options.interval,
        _targets,
        lambda scored: _flat(np.maximum(scored.bounds[:, 1], scored.values)),
    ),
    Output(
        "quantiles",
        "quantile",
        "Per row, a value for each level; for several targets, a list of values.",
        list[list[float]] | list[list[list[float]]],
        lambda _, options: options.quantiles,
        lambda model, options: [options.quantiles or [], *_targets(model, options)],
        lambda scored: _flat(scored.bounds[:, -len(scored.options.quantiles or []) :]),
    ),
    Output(
        "unusual",
        "unusual",
        "Whether a number or date lies well outside the training range, a level is unseen, or a "
        "cell is empty that never was.",
        list[bool],
        lambda _, options: options.unusual,
        lambda _model, _options: [],
        _unusual,
    ),
    Output(
        "probabilities",
        "probability",
        "Per row, the probability of each of `classes`.",
        list[list[float]],
        lambda model, _: model.has_probabilities,
        lambda model, _: [model.targets.classes or []],
        lambda scored: scored.values,
        labels_key="classes",
    ),
]
