"""From a table in memory to the rows that a solver sweeps."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.errors import Invalid, Notice
from app.learning import lots
from app.learning.arrays import Array
from app.learning.columns import ColumnStatistics, middle
from app.learning.features import Features
from app.learning.risk import Scoring
from app.learning.rows import Rows, Source, Span
from app.learning.sweep import block_rows
from app.tables.encoder import Encoder
from app.tables.table import Dataset
from app.tables.targets import Targets
from app.training.options import FitOptions
from app.training.precomputed import with_positions, without_positions
from app.training.roles import (
    Roles,
    Usable,
    features_of,
    labels_of,
    require_rows,
    unlabelled_notices,
    weighted,
)

# Past this, a copy among the training rows moves a linear model's validation by under 0.2%.
AMPLE_ROWS, AMPLE_ROWS_PER_FEATURE = 50_000, 1000


@dataclass(frozen=True)
class Prepared:
    encoder: Encoder
    targets: Targets
    rows: Source
    test: Source | None
    standardize: bool
    notices: list[Notice]
    n_merged: int = 0  # copies among the training rows that became weights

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

    def scoring(self, options: FitOptions) -> Scoring:
        n_classes = len(self.targets.classes or [])
        scoring = Scoring(
            options.loss == "absolute", options.target_transform, n_classes, np.zeros(1)
        )
        return replace(scoring, origin=scoring.to_user(middle(self.rows.pilot.Y)))


def prepare(data: Dataset, options: FitOptions) -> Prepared:
    roles = Roles.of(data, options)
    labels = labels_of(weighted(data, roles.weight)[0])
    require_rows(labels.n_rows)
    targets = checked(Targets.fit(labels, roles.targets, options.task), options)
    usable = Usable.of(data, roles.weight, targets, options.target_transform)
    table = usable.table
    require_rows(table.n_rows)

    def encoded(fitted_on: Array | None) -> tuple[Encoder, Features]:
        seen, w = (
            (table, usable.w) if fitted_on is None else (table.take(fitted_on), usable.w[fitted_on])
        )
        encoder = Encoder.fit(seen, roles.features, options.types or {}, w)
        X = features_of(encoder.encode(table), encoder.n_dense)
        return encoder, with_positions(
            X, usable.positions, data.X.n_rows
        ) if options.kernel == "precomputed" else X

    encoder, X = encoded(None)
    rows, stands_for = placed(X, usable.Y, usable.w, _given_lots(usable, roles, options), options)
    test, in_test = None, np.zeros(len(stands_for), bool)
    if options.test_size:
        in_test = test_span(options).holds(rows.lot)[stands_for]
        if in_test.all() or not in_test.any():
            raise Invalid(
                f"`test_size` {options.test_size:g} of these {table.n_rows:,} rows leaves none to "
                f"{'fit' if in_test.all() else 'test'} on. Change it, or send more rows or groups."
            )
        if table.named:  # means and levels, too, are learned from the training rows alone
            encoder, X = encoded(np.flatnonzero(~in_test))
            rows = replace(rows, X=X[np.unique(stands_for, return_index=True)[1]])
        rows, test = rows.select(~test_span(options)), rows.select(test_span(options))
    n_merged = int((~in_test).sum()) - len(rows)
    notices = [*data.X.notices, *unlabelled_notices(usable.n_unlabelled), *encoder.notices]
    standardize = standardizes(options, table.named)
    return Prepared(encoder, targets, rows, test, standardize, notices, n_merged)


def placed(
    X: Features, Y: Array, w: Array, lot: Array | None, options: FitOptions
) -> tuple[Rows, Array]:
    """Gives rows their lots and draws. Also returns, for each, the row that now stands for it."""
    n, is_split = len(Y), options.cv != "none" or options.test_size > 0
    is_linear = options.methods == ["ridge"]
    ample = n > max(AMPLE_ROWS, AMPLE_ROWS_PER_FEATURE * X.width) and not options.basis
    samples = options.solver in ("sgd", "nystrom") or (
        not is_linear and options.kernel != "precomputed"
    )
    needs_order = is_split or samples
    needs_order |= bool(options.early_stopping)
    draw = lots.shuffled(n, options.seed) if needs_order else np.broadcast_to(0.5, n)
    rows = Rows(X, Y, w, draw if lot is None else lot, draw)
    if not needs_order or (is_linear and ample):
        return rows, np.arange(n)
    if options.kernel == "precomputed":  # its last column tells even copies apart
        merged, stands_for = _by_content(without_positions(rows), lot, options)
        return replace(merged, X=X[np.unique(stands_for, return_index=True)[1]]), stands_for
    return _by_content(rows, lot, options)


def _by_content(rows: Rows, lot: Array | None, options: FitOptions) -> tuple[Rows, Array]:
    return lots.place_by_content(rows, ColumnStatistics.of(rows), options.seed, lot is not None)


def _given_lots(usable: Usable, roles: Roles, options: FitOptions) -> Array | None:
    keys = usable.table.group_keys(roles.groups) if roles.groups else None
    if not roles.order_by:
        return None if keys is None else lots.group_lots(keys, options.seed)
    times = usable.table.ordinals(roles.order_by)
    return lots.ordered_lots(times if keys is None else lots.latest_in_group(times, keys))


def test_span(options: FitOptions) -> Span:
    return Span(1 - options.test_size, 1)


def standardizes(options: FitOptions, named: bool) -> bool:
    by_default = named and options.kernel != "precomputed"
    return by_default if options.standardize is None else options.standardize


def checked(targets: Targets, options: FitOptions) -> Targets:
    """Refuses the options that only the kind of target rules out."""
    targets.require_two_classes()
    for option, is_set in (
        ("`loss` absolute", options.loss == "absolute"),
        ("`target_transform`", options.target_transform),
        ("An `alpha` map", isinstance(options.alpha, dict)),
    ):
        if is_set and targets.classes:
            raise Invalid(f"{option} does not apply to classification. Leave it out.")
    return targets
