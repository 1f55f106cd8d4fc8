"""A request's rows, encoded and split, with what every method wants to know about them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from app.errors import Invalid, Notice
from app.learning.arrays import Array
from app.learning.data.rows import Source
from app.learning.data.statistics import ColumnStatistics
from app.learning.data.timeline import Timeline
from app.system.sweep import block_rows
from app.tables.encoding.encoder import Encoder
from app.tables.encoding.targets import Targets
from app.tables.parsing.dates import DAY
from app.tables.table import Table
from app.training.data.survey import Overview
from app.training.options import FitOptions
from app.training.policy import KEY_SAMPLE_ROWS


@dataclass(frozen=True)
class TrainingData:
    options: FitOptions
    encoder: Encoder
    targets: Targets
    rows: Source  # with targets in the user's units
    test: Source | None
    named: bool  # false for a bare matrix
    notices: list[Notice]
    n_merged: int  # copies among the training rows that became weights
    overview: Overview
    held_bytes: int  # beyond the table itself
    example: dict[str, Any] | None  # a training row

    @property
    def standardize(self) -> bool:
        return self.named if self.options.standardize is None else self.options.standardize

    @property
    def never_negative(self) -> Array:
        """By target."""
        never: Array = (self.overview.least_target >= 0) & (self.targets.classes is None)
        return never

    @cached_property
    def columns(self) -> ColumnStatistics:
        return ColumnStatistics.of(self.rows)

    @cached_property
    def scale(self) -> Array:
        """What each feature is divided by before the penalty or the kernel."""
        scale = np.ones(self.encoder.n_features)
        if self.standardize:
            scalable = np.flatnonzero(self.encoder.scalable)
            scale[scalable] = self.columns.scale[scalable]
        return scale

    @cached_property
    def ranges(self) -> Array:
        """Each dense feature's least value, and its extent (1 for a constant)."""
        extremes = self.rows.sweep(
            lambda block: np.stack([-block.X.dense.min(axis=0), block.X.dense.max(axis=0)]),
            block_rows(self.encoder.n_dense),
            np.maximum,
        )
        extent = extremes.sum(axis=0)
        return np.stack([-extremes[0], np.where(extent > 0, extent, 1)])

    @cached_property
    def timeline(self) -> Timeline | None:
        """If `order_by` is a feature that counts time: a date, or a number."""
        encoder, order_by = self.encoder, self.options.order_by
        columns = Table.from_matrix(np.empty((0, len(encoder.columns))), list(encoder.kinds))
        if order_by is None or (name := columns.find(order_by)) is None:
            return None
        position = list(encoder.kinds).index(name)
        own = encoder.scalable & (encoder.feature_columns[: encoder.n_dense] == position)
        entry = encoder.describe()[position]
        if not own.any() or entry.get("time_of_day"):
            return None
        if "cycles" not in entry:
            return Timeline.of_a_number(int(own.argmax()), self.rows.sample(KEY_SAMPLE_ROWS))
        periods = [cycle["period"] / DAY for cycle in entry["cycles"]]
        return Timeline(int(own.argmax()), np.array(periods, float))

    def names_of(self, kind: str) -> list[str]:
        return [name for name, its_kind in self.encoder.columns if its_kind == kind]


def by_column(given: float | dict[str, float] | None, names: list[str], option: str) -> Array:
    """An option's value for each column; NaN where it was left out."""
    if not isinstance(given, dict):
        return np.full(len(names), np.nan if given is None else given)
    columns = Table.from_matrix(np.empty((0, len(names))), names)
    values = {columns.require(name, option): value for name, value in given.items()}
    return np.array([values.get(name, np.nan) for name in names], float)


def by_target(given: float | dict[str, float], names: list[str], option: str) -> Array:
    """An option's value for each target."""
    if not isinstance(given, dict):
        return np.full(len(names), float(given))
    if odd := set(given) ^ set(names):
        raise Invalid(
            f"`{option}` must have one value for each target, and no other: see {min(odd)!r}."
        )
    return np.array([given[name] for name in names], float)


def as_option(values: Array, names: list[str]) -> float | dict[str, float]:
    """The other way: one number if all the targets share it."""
    listed = np.resize(values, len(names)).tolist()
    return listed[0] if len(set(listed)) == 1 else dict(zip(names, listed, strict=True))
