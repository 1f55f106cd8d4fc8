"""From the parts of a request to training rows. A table in memory is a list of one part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from app.errors import Invalid
from app.learning.data.duplicates import Assignment, assign_by_content, hash_by_content
from app.learning.data.features import Features
from app.learning.data.rows import Executor, KeyRange, Rows, Source, Stream, run_here
from app.learning.data.split_keys import Units, scramble
from app.learning.losses import LOSSES
from app.system import progress
from app.system.monitor import Monitor
from app.system.sweep import add
from app.tables.encoding.encoder import Encoder, EncoderStatistics, Schema, infer_schema, survey
from app.tables.encoding.targets import Targets
from app.tables.io.notices import merge_notices
from app.tables.io.parts import Part
from app.tables.table import Dataset
from app.training import policy
from app.training.data.example import example_row
from app.training.data.roles import (
    ColumnRoles,
    LabelledRows,
    as_series,
    labels_of,
    require_rows,
    series_notice,
    unlabelled_notices,
)
from app.training.data.survey import Ordering, Overview
from app.training.data.training_data import TrainingData
from app.training.options import FitOptions

Reader = Callable[[], LabelledRows]

TARGET_COPIES = 3  # as coded, less the unlabelled rows, and as a fold or a transform holds them


def prepare(
    parts: Sequence[Part], options: FitOptions, monitor: Monitor, executor: Executor = run_here
) -> TrainingData:
    data = parts[0].read()
    roles, named = ColumnRoles.of(data, options), data.X.named
    targets = _targets(data, roles, options)
    target_bytes = 8 * TARGET_COPIES * data.X.n_rows * len(targets.classes or targets.names)
    monitor.reserve(target_bytes)
    first = _labelled(lambda: data, roles, targets, options)
    require_rows(len(first.w) or len(parts) - 1)
    schema = infer_schema(first.table, roles.features, options.types or {})
    ordering = Ordering.of(first.table, roles, options.seed)

    def readers(targets: Targets, refit: bool) -> list[Reader]:
        if len(parts) == 1:
            return [lambda: first]
        return [partial(_labelled, part.read, roles, targets, options, refit) for part in parts]

    executor = executor if len(parts) > 1 else run_here
    with progress.stage("reading", 0, 0.7):
        seen: Overview = executor(
            partial(Overview.of, schema, ordering), readers(targets, True), add
        )
    require_rows(seen.n_rows)
    if roles.groups and roles.order_by and options.cv != "none" and _end_together(seen.units):
        series = prepare(parts, as_series(options, roles.groups), monitor, executor)
        return replace(series, notices=[series_notice(roles.groups), *series.notices])
    seen.targets.require_two_classes()
    encoder = _encoder(seen.columns, options)
    held_bytes = target_bytes + encoder.encoding_bytes(first.table)
    monitor.reserve(held_bytes)
    starts = [0, *accumulate(seen.n_sent)]
    loader = _Loader(
        encoder,
        ordering,
        seen.units,
        options.splits_rows or options.samples_rows or bool(seen.targets.classes),
    )
    layout = _Layout(readers(seen.targets, False), starts, executor, seen.n_rows)
    rows, assignment = _keyed(layout.rows(loader), options, layout)

    test, n_merged = None, 0 if assignment is None else int(assignment.copies.sum())
    if options.test_size:
        in_test = KeyRange(1 - options.test_size, 1)
        in_training = KeyRange(0, in_test.start - options.gap / seen.n_rows)
        if assignment is not None:
            training = assignment[in_training.holds(assignment.split_key)]
            _require_both_sides(len(training.index), assignment, in_test, options)
            n_merged = int(training.copies.sum())
            if named:  # Means and levels, too, are learned from the training rows alone.
                encoder = _encoder(layout.survey(schema, training), options)
                rows = layout.assigned(layout.rows(replace(loader, encoder=encoder)), assignment)
        rows, test = rows.select(in_training), rows.select(in_test)
    notices = [*merge_notices(seen.notices), *unlabelled_notices(seen.n_unlabelled)]
    return TrainingData(
        options,
        encoder,
        seen.targets,
        rows,
        test,
        named,
        notices + seen.targets.notices + encoder.notices,
        n_merged,
        seen,
        held_bytes,
        example_row(encoder, first, rows.preview),
    )


@dataclass(frozen=True)
class _Loader:
    """Turns labelled rows into numbers, the same way in any process."""

    encoder: Encoder
    ordering: Ordering
    units: Units | None
    needs_keys: bool

    def __call__(self, read: Reader, start: int) -> Rows:
        labelled, seed = read(), self.ordering.seed
        encoded = self.encoder.encode(labelled.table, check=False)
        index = labelled.index + start if start else labelled.index
        rows = Rows.of(Features(encoded.dense, encoded.sparse), labelled.Y, labelled.w, index)
        if not self.needs_keys:
            return rows
        order = self.ordering(labelled.table)
        split_key = self.units.split_keys(*order) if self.units and order else scramble(index, seed)
        return replace(rows, split_key=split_key, sample_key=scramble(index, seed + 2**32))


@dataclass(frozen=True)
class _Layout:
    """The parts, and the index at which the rows of each start."""

    readers: list[Reader]
    starts: list[int]
    executor: Executor
    n_rows: int

    def rows(self, loader: _Loader) -> Source:
        loads = [partial(loader, *pair) for pair in zip(self.readers, self.starts, strict=False)]
        if len(loads) == 1:
            return loads[0]()
        some = next(rows for rows in (load() for load in loads) if len(rows))
        return Stream(
            loads,
            self.executor,
            self.n_rows,
            some[np.arange(len(some))[:: max(len(some) // 256, 1)]],
        )

    def assigned(self, rows: Source, assignment: Assignment) -> Source:
        if isinstance(rows, Rows):
            return assignment(rows)
        return replace(rows.map_each(self._by_part(assignment)), n_rows=len(assignment.index))

    def survey(self, schema: Schema, chosen: Assignment) -> EncoderStatistics:
        tasks = list(zip(self.readers, self.starts, self._by_part(chosen), strict=False))
        found: EncoderStatistics = self.executor(partial(_survey_chosen, schema), tasks, add)
        return found

    def _by_part(self, assignment: Assignment) -> list[Assignment]:
        edges = np.searchsorted(assignment.index, self.starts)
        return [assignment[slice(*pair)] for pair in pairwise(edges)]


def _end_together(groups: Units | None) -> bool:
    """Then no group is later than another, and only time can split the rows."""
    return groups is not None and bool(np.ptp(groups.times) == 0)


def _targets(data: Dataset, roles: ColumnRoles, options: FitOptions) -> Targets:
    fit = partial(Targets.fit, labels_of(data, roles.weight), roles.targets)
    if options.loss == "logistic" and options.task is None and not (found := fit(None)).classes:
        numbers = LabelledRows.of(data, roles.weight, found)
        numbers.refuse(numbers.Y % 1 != 0, "`loss` logistic needs classes or whole numbers")
    targets = fit(roles.task)
    is_zero_or_one = roles.task is None and [*map(type, targets.classes or [])] == [int, int]
    return fit("regression") if is_zero_or_one and not data.X.named else targets


def _labelled(
    read: Callable[[], Dataset],
    roles: ColumnRoles,
    targets: Targets,
    options: FitOptions,
    refit: bool = False,
) -> LabelledRows:
    """With `refit`, under the classes that these rows themselves hold."""
    data = read()
    if refit:
        targets = targets.refit(labels_of(data, roles.weight))
    rows = LabelledRows.of(data, roles.weight, targets)
    loss = options.loss or "squared"
    rows.require_domain(loss, LOSSES[loss].least_target, options.target_transform)
    return rows


def _encoder(seen: EncoderStatistics, options: FitOptions) -> Encoder:
    encoder = Encoder.from_survey(seen)
    if not encoder.columns and options.features != []:
        causes = " ".join(notice.message for notice in encoder.notices)
        raise Invalid(
            f"No column is left to predict from. {causes} Add one. A program can ask for a "
            "constant model with an empty list of features."
        )
    return encoder


def _keyed(rows: Source, options: FitOptions, layout: _Layout) -> tuple[Source, Assignment | None]:
    """The size decides how copies are kept together, and not the way that the rows came."""
    n, is_ordered = len(rows), bool(options.groups or options.order_by)
    is_ample = n > max(policy.AMPLE_ROWS, policy.AMPLE_ROWS_PER_FEATURE * rows.preview.X.width)
    is_linear = options.methods == ["ridge"] and not (options.basis or options.test_size)
    if not options.splits_rows or (is_ample and is_linear):
        return rows, None
    if n > policy.MAX_LISTED_ROWS:
        return rows if is_ordered else hash_by_content(rows, options.seed), None
    assignment = assign_by_content(rows, options.seed, is_ordered)
    return layout.assigned(rows, assignment), assignment


def _survey_chosen(schema: Schema, task: tuple[Reader, int, Assignment]) -> EncoderStatistics:
    read, start, chosen = task
    rows = read()
    table = rows.table.take(np.searchsorted(rows.index, chosen.index - start))
    return survey(schema, table, chosen.w)


def _require_both_sides(
    n_training: int, assignment: Assignment, in_test: KeyRange, options: FitOptions
) -> None:
    if not (n_training and in_test.holds(assignment.split_key).any()):
        raise Invalid(
            f"`test_size` {options.test_size:g} of these {len(assignment.index):,} distinct rows "
            f"leaves none to {'test' if n_training else 'fit'} on. Change it, or send more rows "
            "or groups."
        )
