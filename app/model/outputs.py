"""What a prediction can hold. A new output is an entry in `OUTPUTS`, and its option a field here.

Every reply format, and the OpenAPI document, iterates over that table. The command line reads
the options and starts without NumPy, so this module uses only the methods of arrays.
"""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from app.errors import Forbidden, Invalid

if TYPE_CHECKING:
    from app.model.model import Model, Scored

Numbers = list[float] | list[list[float]]
Axes = list[Sequence[Any]]
Share = Annotated[float, Field(gt=0, lt=1)]
Shares = Annotated[
    list[Share],
    Field(min_length=1, max_length=99),
    BeforeValidator(lambda given: given if isinstance(given, list) else [given]),
]


class OutputOptions(BaseModel):
    interval: Share | None = Field(
        default=None, description="Adds `lower` and `upper`, which cover this share of rows."
    )
    quantiles: Shares | None = Field(
        default=None, description="Adds `quantiles` at these levels; 0.5 is the median."
    )
    threshold: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="Of two classes, answer the second when its probability is at least this.",
    )
    unusual: bool | None = Field(
        default=None, description="Adds `unusual`: whether each row is unlike the training rows."
    )

    explain: bool | None = Field(
        default=None,
        description="Adds `base`, and the `contributions` of the columns. It needs the API key.",
    )

    def require_api_key(self, predicts_only: bool) -> None:
        """Refuses the key that can only predict an option that tells of the training rows."""
        if self.explain and predicts_only:
            raise Forbidden(
                "`explain` reveals training data, and this key can only predict. Use the API key."
            )

    @property
    def are_given(self) -> bool:
        return not self.__pydantic_fields_set__.isdisjoint(_NAMES)


_NAMES = frozenset(OutputOptions.model_fields)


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
    as_json: Callable[[Model, Any], Any] = lambda _model, values: values
    bulk: Callable[[Model], int] = lambda _: 1  # the memory of one value, over a plain number's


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
        if model.has_labels_only:
            raise Invalid("`threshold` needs probabilities, which this model lacks. Fit it again.")
    return [output for output in OUTPUTS if output.applies(model, options)]


def width(model: Model, options: OutputOptions) -> int:
    """How many values a reply holds for each row, counted in plain numbers."""
    outputs = applicable(model, options)
    return sum(o.bulk(model) * math.prod(map(len, o.axes(model, options))) for o in outputs)


def _targets(model: Model, _: OutputOptions) -> Axes:
    return [model.targets.names] if len(model.targets.names) > 1 else []


def _scores(model: Model, _: OutputOptions) -> Axes:
    classes = model.targets.classes or []
    return [classes] if len(classes) > 2 else []


def _flat(values: Any) -> Any:
    flat = values[..., 0] if values.shape[-1] == 1 else values
    return flat if flat.flags.c_contiguous else flat.copy()


def _predictions(scored: Scored) -> Any:
    classes = scored.model.targets.classes
    if classes is None:
        return _flat(scored.values)
    return [classes[index] for index in scored.chosen.tolist()]


def _by_column(model: Model, contributions: Any) -> list[dict[str, Any]]:
    return [dict(zip(model.encoder.kinds, row, strict=True)) for row in contributions.tolist()]


def _bulk_with_a_name(model: Model) -> int:
    """An entry of a map in Python, and then its name as text, twice."""
    names = model.encoder.kinds
    return 4 + len(json.dumps([*names])) // (16 * max(len(names), 1))


OUTPUTS = [
    Output(
        "predictions",
        "prediction",
        "One per row: a number, a list for several targets, or a label.",
        list[bool | int | float | str] | list[list[float]],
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
        lambda scored: _flat(scored.bounds[:, 0].clip(max=scored.values)),
    ),
    Output(
        "upper",
        "upper",
        "The upper end of the `interval`.",
        Numbers,
        lambda _, options: options.interval,
        _targets,
        lambda scored: _flat(scored.bounds[:, 1].clip(min=scored.values)),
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
        lambda scored: scored.unusual,
    ),
    Output(
        "base",
        "base",
        "The mean prediction of the training rows, from which `contributions` count; a list for "
        "several targets. For a classifier, per row, the mean probability of its predicted class.",
        float | list[float],
        lambda _, options: options.explain,
        _targets,
        lambda scored: _flat(scored.base),
        as_json=lambda model, base: base if model.targets.classes else base[0].tolist(),
    ),
    Output(
        "contributions",
        "contribution",
        "Per row, what each column adds to `base`; for several targets, a list.",
        list[dict[str, float]] | list[dict[str, list[float]]],
        lambda _, options: options.explain,
        lambda model, options: [[*model.encoder.kinds], *_targets(model, options)],
        lambda scored: _flat(scored.contributions),
        as_json=_by_column,
        bulk=_bulk_with_a_name,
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
