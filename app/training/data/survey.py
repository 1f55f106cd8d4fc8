"""The first pass over the rows: all that must be known of them before any can be encoded."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from app.errors import Notice
from app.learning.arrays import Array
from app.learning.data.split_keys import Units, scramble
from app.model.fingerprint import Fingerprint
from app.tables.encoding.encoder import EncoderStatistics, Schema, survey
from app.tables.encoding.targets import Targets
from app.tables.table import Reader, Table
from app.training.data.roles import ColumnRoles, LabelledRows


@dataclass(frozen=True)
class Ordering:
    """Where `order_by` and `groups` put each row. Groups alone stand in random order."""

    groups: str | None
    order_by: str | None
    reader: Reader | None  # of the `order_by` column, settled on the first part
    seed: int

    @classmethod
    def of(cls, table: Table, roles: ColumnRoles, seed: int) -> Ordering:
        reader = table.order_reader(roles.order_by) if roles.order_by else None
        return cls(roles.groups, roles.order_by, reader, seed)

    def __call__(self, table: Table) -> tuple[Array, Array | None] | None:
        """The rows' times and the ids of their groups; None if neither option is set."""
        ids = table.group_keys(self.groups) if self.groups else None
        if self.order_by:
            return table.ordinals(self.order_by, self.reader), ids
        return None if ids is None else (scramble(ids, self.seed), None)


@dataclass(frozen=True)
class Overview:
    """Those of two parts merge with `+`."""

    columns: EncoderStatistics
    targets: Targets
    units: Units | None
    least_target: Array
    target_sum: Array  # weighted
    weight: float
    n_rows: int
    n_unlabelled: int
    n_sent: list[int]  # by part
    notices: list[Notice]
    fingerprint: Fingerprint

    @classmethod
    def of(cls, schema: Schema, ordering: Ordering, read: Callable[[], LabelledRows]) -> Overview:
        rows = read()
        order, is_regression = ordering(rows.table), rows.targets.classes is None
        Y = rows.Y if is_regression else rows.Y[:, :1]
        return cls(
            survey(schema, rows.table, rows.w),
            rows.targets,
            order and Units.of(*order),
            Y.min(axis=0, initial=np.inf),
            rows.w @ Y,
            float(rows.w.sum()),
            len(rows.w),
            rows.n_unlabelled,
            [rows.n_sent],
            rows.notices,
            Fingerprint.of(schema, rows.table, rows.targets, rows.Y, rows.w),
        )

    @property
    def target_mean(self) -> Array:
        return self.target_sum / self.weight

    def __add__(self, other: Overview) -> Overview:
        return Overview(
            self.columns + other.columns,
            self.targets + other.targets,
            self.units and other.units and self.units + other.units,
            np.minimum(self.least_target, other.least_target),
            self.target_sum + other.target_sum,
            self.weight + other.weight,
            self.n_rows + other.n_rows,
            self.n_unlabelled + other.n_unlabelled,
            self.n_sent + other.n_sent,
            self.notices + other.notices,
            self.fingerprint + other.fingerprint,
        )
