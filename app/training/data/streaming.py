"""From partitions of files to rows that are read again for each sweep, here or on a cluster."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from app.errors import Invalid, Notice
from app.learning import progress
from app.learning.arrays import Array
from app.learning.data import split_keys
from app.learning.data.rows import Executor, Rows, Stream
from app.learning.data.statistics import ColumnStatistics
from app.learning.data.sweep import add
from app.learning.risk import Transform
from app.tables.encoding.encoder import Encoder, Schema, Survey, infer_schema, survey
from app.tables.encoding.targets import Targets
from app.tables.io.partitions import Partition
from app.tables.table import Dataset
from app.training.data.prepare import checked, placed, test_span
from app.training.data.roles import (
    Roles,
    Usable,
    features_of,
    require_rows,
    unlabelled_notices,
    weighted,
)
from app.training.data.training_data import Prepared
from app.training.options import FitOptions

TIMES_PER_PARTITION = 200  # quantiles of `order_by`, by which rows are ranked in time


@dataclass(frozen=True)
class Loader:
    """Turns a partition into rows, the same way in any process."""

    roles: Roles
    encoder: Encoder
    targets: Targets
    transform: Transform | None
    seed: int = 0
    times: Array | None = None  # rising, with each one's share of the rows before it
    by_content: ColumnStatistics | None = None  # set to keep copies on one side of each split

    def __call__(self, numbered: tuple[int, Partition]) -> Rows:
        number, partition = numbered
        usable = Usable.of(
            Dataset(partition.read()), self.roles.weight, self.targets, self.transform
        )
        table = usable.table
        X = features_of(self.encoder.encode(table), self.encoder.n_dense)
        lot, draw = np.random.default_rng([self.seed, number]).random((2, table.n_rows))
        if self.roles.order_by and self.times is not None:
            lot = np.interp(table.ordinals(self.roles.order_by), *self.times)
        elif self.roles.groups:
            lot = split_keys.scramble(table.group_keys(self.roles.groups), self.seed)
        elif self.by_content:
            lot = split_keys.scramble(
                split_keys.fingerprints(X, self.by_content) + usable.Y[:, 0], self.seed
            )
        return Rows(X, usable.Y, usable.w, lot, draw)


def prepare_stream(
    partitions: list[Partition], options: FitOptions, executor: Executor
) -> Prepared:
    first = Dataset(partitions[0].read())
    roles = Roles.of(first, options)
    if roles.groups and roles.order_by:
        raise Invalid("A streamed fit takes `groups` or `order_by`, but not both. Drop one.")
    first_targets = Targets.fit(first.X, roles.targets, roles.task)
    roles = replace(roles, task="regression" if first_targets.classes is None else "classification")
    schema = infer_schema(first.X, roles.features, options.types or {})
    named = first.X.named
    del first
    with progress.stage("reading", 0, 1):
        look = partial(_look, roles, schema, options.target_transform)
        seen, targets, n_rows, n_unlabelled, times, notices = executor(look, partitions, add)
    require_rows(n_rows)
    encoder = Encoder.from_survey(seen)
    loader = Loader(
        roles,
        encoder,
        checked(targets, options),
        options.target_transform,
        options.seed,
        _ranked(times),
    )
    rows = stream_of(partitions, loader, executor, n_rows)
    if options.methods != ["ridge"] and not split_keys.repeats_by_chance(
        rows.pilot.X, len(rows.pilot)
    ):
        rows = replace(rows, load=replace(loader, by_content=ColumnStatistics.of(rows.pilot)))
    test = None
    if options.test_size:
        rows, test = rows.select(~test_span(options)), rows.select(test_span(options))
    notices = [*dict.fromkeys(notices), *unlabelled_notices(n_unlabelled), *encoder.notices]
    return Prepared(options, encoder, targets, rows, test, named, notices)


def stream_of(
    partitions: list[Partition], loader: Loader, executor: Executor, n_rows: int
) -> Stream:
    numbered = list(enumerate(partitions))
    some = next((rows for rows in map(loader, numbered) if len(rows)), None)
    require_rows(len(some or []))
    assert some is not None
    return Stream(numbered, loader, executor, n_rows, pilot=some.sample(256))


def collected(prepared: Prepared) -> Prepared:
    """The same rows in memory, for a solver that needs them all at once."""
    options = prepared.options
    rows = Rows.stack(prepared.rows.sweep(lambda block: [block], 1 << 30))
    lot = rows.lot if options.groups or options.order_by else None
    merged, _ = placed(rows.X, rows.Y, rows.w, lot, options)
    return replace(prepared, rows=merged, n_merged=len(rows) - len(merged))


def _look(
    roles: Roles, schema: Schema, transform: Transform | None, partition: Partition
) -> tuple[Survey, Targets, int, int, list[Array], list[Notice]]:
    data = Dataset(partition.read())
    targets = Targets.fit(weighted(data, roles.weight)[0].X, roles.targets, roles.task)
    usable = Usable.of(data, roles.weight, targets, transform)
    table, times = usable.table, []
    if roles.order_by and table.n_rows:
        shares = (np.arange(TIMES_PER_PARTITION) + 0.5) / TIMES_PER_PARTITION
        quantiles = np.quantile(table.ordinals(roles.order_by), shares)
        times.append(np.stack([quantiles, np.full_like(shares, table.n_rows)]))
    seen = survey(schema, table, usable.w)
    return seen, targets, table.n_rows, usable.n_unlabelled, times, [*data.X.notices]


def _ranked(times: list[Array]) -> Array | None:
    if not times:
        return None
    quantiles, counts = np.hstack(times)
    moments, moment = np.unique(quantiles, return_inverse=True)
    counts = np.bincount(moment, counts)
    return np.stack([moments, (np.cumsum(counts) - counts / 2) / counts.sum()])
