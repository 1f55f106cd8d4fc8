"""A fitted model: cells ─ encoder ─▶ features ─ input map ─▶ z ─ function ─▶ score ─ link."""

import math
import weakref
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from app.errors import Invalid, Notice
from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.functions.base import DecisionFunction, Function, by_target
from app.learning.input_maps.base import InputMap
from app.learning.inspection.background import Background
from app.learning.inspection.intervals import Intervals
from app.learning.inspection.std_errors import std_errors
from app.learning.links.base import Link
from app.learning.links.classification import Softmax
from app.learning.links.regression import Identity
from app.learning.losses import Loss
from app.learning.solvers.linear.qr import SufficientStatistics
from app.model.contributions import Explainer
from app.model.outputs import Output, OutputOptions, applicable
from app.model.record import Diagnostics, FitRecord
from app.model.reference import Reference
from app.tables.encoding.encoder import Encoded, Encoder
from app.tables.encoding.targets import Targets
from app.tables.parsing.cells import counted
from app.tables.table import Table

NO_OPTIONS = OutputOptions()
ALL = slice(None)
FEW_VALUES = 64


@dataclass(slots=True)
class Scored:
    """Rows on their way through a model: what every output is made from."""

    model: Model
    options: OutputOptions
    table: Table
    encoded: Encoded
    scores: Array
    values: Array  # means in the user's units, or the probability of each class
    bounds: Array  # (n, levels, t): the ends of the interval, then the quantiles

    @property
    def chosen(self) -> Array:
        """The position of each row's class."""
        return chosen_classes(self.values, self.options.threshold)

    @property
    def unusual(self) -> Array:
        found = self.encoded.unusual
        return np.zeros(len(self.scores), bool) if found is None else found

    @property
    def base(self) -> Array:
        """(n, targets). A classifier's is that of each row's class."""
        base = self.model.explainer.base
        if self.model.targets.classes is None:
            return np.tile(base, (len(self.values), 1))
        return base[self.chosen, None]

    @property
    def contributions(self) -> Array:
        """(n, columns, targets). A classifier's are to the probability of each row's class."""
        explainer, blocks = self.model.explainer, []
        for rows, dense, sparse in self.encoded.blocks():
            chosen = None if self.model.targets.classes is None else self.chosen[rows]
            blocks.append(explainer(Features(dense, sparse), self.values[rows], chosen))
        found = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        _least(found, self.table)
        return found


@dataclass(slots=True)
class Prediction:
    outputs: list[tuple[Output, Any]]
    scores: Array
    warnings: list[Notice]
    n_unusual: int


@dataclass(frozen=True)
class Model:
    encoder: Encoder
    targets: Targets
    input_map: InputMap
    function: Function
    link: Link
    loss: Loss
    intervals: Intervals | None
    statistics: SufficientStatistics | None  # from which it can take more rows
    record: FitRecord
    diagnostics: Diagnostics
    never_negative: bool = False  # whether no training target was
    background: Background | None = None  # training rows: only the API key may learn of them
    fingerprint: Array | None = None  # of the training rows, for an update to carry on

    @cached_property
    def decision_function(self) -> DecisionFunction:
        return DecisionFunction(self.input_map, self.function)

    @cached_property
    def work_per_row(self) -> int:
        return self.input_map.work_per_row + self.function.work_per_row + self.encoder.n_features

    @cached_property
    def has_probabilities(self) -> bool:
        return isinstance(self.link, Softmax)

    @property
    def has_labels_only(self) -> bool:
        return bool(self.targets.classes) and not self.has_probabilities

    @cached_property
    def reference(self) -> Reference:
        return Reference(weakref.proxy(self))  # A cycle would outlive its place in the cache.

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.reference)

    @property
    def can_explain(self) -> bool:
        return self.explainer.refusal is None

    @cached_property
    def _plain(self) -> list[Output]:
        return applicable(self, NO_OPTIONS)

    def work(self, n_rows: int, options: OutputOptions) -> int:
        """About how many arithmetic operations a request takes. Refuses one past the limit."""
        return self.explainer.work(n_rows) if options.explain else n_rows * self.work_per_row

    @np.errstate(all="ignore")  # overflow is caught in the results
    def predict(self, table: Table, options: OutputOptions = NO_OPTIONS) -> Prediction:
        outputs = applicable(self, options) if options.are_given else self._plain
        if options.explain:
            self.explainer.work(table.n_rows)
        encoded = self.encoder.encode(table, shortcut=not options.explain)
        warnings = table.notices + encoded.notices
        if encoded.is_large:
            blocks = [self._score(*block, encoded.unknown, options) for block in encoded.blocks()]
            scores, bounds = (np.concatenate(part) for part in zip(*blocks, strict=True))
        else:
            scores, bounds = self._score(
                ALL, encoded.dense, encoded.sparse, encoded.unknown, options
            )
        values = self.link(scores)
        if _least(scores if self.targets.classes else values, table) < 0 and self.never_negative:
            warnings.append(negative_notice(values))
        if bounds is not scores:
            _least(bounds, table)
        scored = Scored(self, options, table, encoded, scores, values, bounds)
        n_unusual = 0 if encoded.unusual is None else int(np.count_nonzero(encoded.unusual))
        results = [(each, each.compute(scored)) for each in outputs]
        return Prediction(results, scores, warnings, n_unusual)

    def export(self) -> dict[str, Any]:
        """All that is needed to evaluate the model elsewhere, in the user's units."""
        transform = self.record.params.get("target_transform")
        return {
            "encoding": self.encoder.describe(),
            "targets": self.targets.names,
            "classes": self.targets.classes,
            "target_transform": None if transform == "none" else transform,
            "link": self.link.export(),
            **self.function.export(self.input_map, self.encoder.feature_names),
            **self._std_errors,
        }

    @cached_property
    def _std_errors(self) -> dict[str, Any]:
        if (kept := self.statistics) is None:
            return {}
        rss, metrics = kept.factor.rss(self.function.coefficients), self.record.metrics
        measured = metrics.of_each_target if metrics else []
        if len(measured) == len(rss) and isinstance(self.link, Identity) and self.link.is_fixed:
            # The factor's sum is a difference, which loses digits where the fit is near perfect.
            rss = kept.factor.weight * np.array([each.mse for each in measured])
        n_rows, has_intercept = self.record.n_samples, self.record.params["fit_intercept"]
        found = std_errors(kept, self.input_map, rss, n_rows, has_intercept)
        values = (None, None) if found is None else map(by_target, found)
        return dict(zip(("std_errors", "intercept_std_error"), values, strict=True))

    def _score(
        self,
        rows: slice,
        dense: Array,
        sparse: Any,
        unknown: dict[int, Array],
        options: OutputOptions,
    ) -> tuple[Array, Array]:
        """The scores of a block of the rows, and their bounds if any are asked for."""
        X = Features(dense, sparse)
        if not (options.interval or options.quantiles):
            scores = self.decision_function(X)
            return scores, scores
        tail = (1 - (options.interval or 0)) / 2
        levels = [tail, 1 - tail] * bool(options.interval) + (options.quantiles or [])
        # A logarithm is asked for so that the score is the median. It stays so.
        is_median = self.record.params.get("target_transform") in ("log", "log1p")
        if self.intervals is not None:
            scores, distance = self.intervals.novelty(self.decision_function, X)
            unknown = {column: cells[rows] for column, cells in unknown.items()}
            estimates = self.loss.mean(scores)
            offsets = self.intervals.offsets(X, estimates, distance, unknown, levels)
        elif is_median and set(levels) == {0.5}:
            scores = estimates = self.decision_function(X)
            offsets = np.zeros((len(X), len(levels), 1))
        else:
            raise Invalid(
                "`interval` and `quantiles` need out-of-sample residuals, and this model has none, "
                "as after `cv` none. Fit it again on all the rows, with validation."
            )
        if is_median:
            side = np.sign(np.subtract(levels, 0.5))[:, None]
            offsets = side * np.maximum(side * offsets, 0)
        return scores, self.link.inverse_transform(estimates[:, None] + offsets)


def chosen_classes(probabilities: Array, threshold: float | None) -> Array:
    """The position of each row's class: the likeliest, or from `threshold` on the second of two."""
    if threshold is None:
        likeliest: Array = probabilities.argmax(1)
        return likeliest
    return 1 * (probabilities[:, 1] >= threshold)


def negative_notice(values: Array) -> Notice:
    count = int(np.count_nonzero((values < 0).any(axis=1)))
    return Notice(
        "negative_predictions",
        f"The prediction is below 0 for {count:,} of {counted(len(values), 'row')}, though no "
        "training target was. Fit with `loss` poisson or `method` auto, or set `nonnegative`.",
    )


def _least(values: Array, table: Table) -> float:
    """Refuses values that are not finite. A few values are far quicker in plain Python."""
    if 0 < values.size <= FEW_VALUES and math.isfinite(sum(few := values.ravel().tolist())):
        return float(min(few))
    low, high = values.min(initial=0), values.max(initial=0)
    if not -np.inf < low <= high < np.inf:
        row = int(np.nonzero(~np.isfinite(values))[0][0])
        raise Invalid(
            f"The prediction for {table.place(row)} overflows float64: its values are far beyond "
            "the training data's. Check their units."
        )
    return float(low)
