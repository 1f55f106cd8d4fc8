"""A request's rows, encoded and split, with what every method wants to know about them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.errors import Notice
from app.learning.arrays import Array
from app.learning.data.rows import Source
from app.learning.data.statistics import ColumnStatistics, middle
from app.learning.data.sweep import block_rows
from app.learning.risk import Scoring
from app.tables.encoding.encoder import Encoder
from app.tables.encoding.targets import Targets
from app.training.options import FitOptions


@dataclass(frozen=True)
class Prepared:
    options: FitOptions
    encoder: Encoder
    targets: Targets
    rows: Source
    test: Source | None
    named: bool  # false for a bare matrix
    notices: list[Notice]
    n_merged: int = 0  # copies among the training rows that became weights

    @property
    def standardize(self) -> bool:
        by_default = self.named and self.options.kernel != "precomputed"
        return by_default if self.options.standardize is None else self.options.standardize

    @cached_property
    def columns(self) -> ColumnStatistics:
        return ColumnStatistics.of(self.rows)

    @cached_property
    def unit(self) -> Array:
        """What each feature is divided by before the penalty or the kernel."""
        unit = np.ones(self.encoder.n_features)
        if self.standardize:
            scalable = np.flatnonzero(self.encoder.scalable)
            unit[scalable] = self.columns.unit[scalable]
        return unit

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
    def scoring(self) -> Scoring:
        absolute, n_classes = self.options.loss == "absolute", len(self.targets.classes or [])
        scoring = Scoring(absolute, self.options.target_transform, n_classes, np.zeros(1))
        return replace(scoring, origin=scoring.to_user(middle(self.rows.pilot.Y)))

    def names_of(self, kind: str) -> list[str]:
        return [name for name, its_kind in self.encoder.columns if its_kind == kind]

    def noting(self, code: str, message: str) -> "Prepared":
        return replace(self, notices=[*self.notices, Notice(code, message)])
