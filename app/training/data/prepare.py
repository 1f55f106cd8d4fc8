"""From a table in memory to the rows that a solver sweeps."""

from dataclasses import replace

import numpy as np

from app.errors import Invalid
from app.learning.arrays import Array
from app.learning.data import split_keys
from app.learning.data.features import Features
from app.learning.data.rows import Rows, Span
from app.learning.data.statistics import ColumnStatistics
from app.tables.encoding.encoder import Encoder
from app.tables.encoding.targets import Targets
from app.tables.table import Dataset, Table
from app.training.data.roles import (
    Roles,
    Usable,
    features_of,
    labels_of,
    require_rows,
    unlabelled_notices,
    weighted,
)
from app.training.data.training_data import Prepared
from app.training.methods.precomputed import with_positions, without_positions
from app.training.options import FitOptions

# Past this, a copy among the training rows moves a linear model's validation by under 0.2%.
AMPLE_ROWS, AMPLE_ROWS_PER_FEATURE = 50_000, 1000


def prepare(data: Dataset, options: FitOptions) -> Prepared:
    roles = Roles.of(data, options)
    labels = labels_of(weighted(data, roles.weight)[0])
    require_rows(labels.n_rows)
    targets = checked(Targets.fit(labels, roles.targets, roles.task), options)
    usable = Usable.of(data, roles.weight, targets, options.target_transform)
    table = usable.table
    require_rows(table.n_rows)

    def encoded(seen: Table, w: Array) -> tuple[Encoder, Features]:
        encoder = Encoder.fit(seen, roles.features, options.types or {}, w)
        X = features_of(encoder.encode(table), encoder.n_dense)
        if options.kernel == "precomputed":
            X = with_positions(X, usable.positions, data.X.n_rows)
        return encoder, X

    encoder, X = encoded(table, usable.w)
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
            encoder, X = encoded(table.take(np.flatnonzero(~in_test)), usable.w[~in_test])
            rows = replace(rows, X=X[np.unique(stands_for, return_index=True)[1]])
        rows, test = rows.select(~test_span(options)), rows.select(test_span(options))
    n_merged = int((~in_test).sum()) - len(rows)
    notices = [*data.X.notices, *unlabelled_notices(usable.n_unlabelled), *encoder.notices]
    return Prepared(options, encoder, targets, rows, test, table.named, notices, n_merged)


def placed(
    X: Features, Y: Array, w: Array, lot: Array | None, options: FitOptions
) -> tuple[Rows, Array]:
    """Gives rows their lots and draws. Also returns, for each, the row that now stands for it."""
    n, is_linear = len(Y), options.methods == ["ridge"]
    splits = options.cv != "none" or options.test_size or options.early_stopping
    samples = options.solver in ("sgd", "nystrom") or not (
        is_linear or options.kernel == "precomputed"
    )
    draw = split_keys.shuffled(n, options.seed) if splits or samples else np.broadcast_to(0.5, n)
    rows = Rows(X, Y, w, draw if lot is None else lot, draw)
    ample = n > max(AMPLE_ROWS, AMPLE_ROWS_PER_FEATURE * X.width)
    if not (splits or samples) or (
        is_linear and ample and not (options.basis or options.test_size)
    ):
        return rows, np.arange(n)
    if options.kernel == "precomputed":  # its last column tells even copies apart
        merged, stands_for = _by_content(without_positions(rows), lot, options)
        return replace(merged, X=X[np.unique(stands_for, return_index=True)[1]]), stands_for
    return _by_content(rows, lot, options)


def _by_content(rows: Rows, lot: Array | None, options: FitOptions) -> tuple[Rows, Array]:
    return split_keys.place_by_content(
        rows, ColumnStatistics.of(rows), options.seed, lot is not None
    )


def _given_lots(usable: Usable, roles: Roles, options: FitOptions) -> Array | None:
    keys = usable.table.group_keys(roles.groups) if roles.groups else None
    if not roles.order_by:
        return None if keys is None else split_keys.group_lots(keys, options.seed)
    times = usable.table.ordinals(roles.order_by)
    return split_keys.ordered_lots(
        times if keys is None else split_keys.latest_in_group(times, keys)
    )


def test_span(options: FitOptions) -> Span:
    return Span(1 - options.test_size, 1)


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
