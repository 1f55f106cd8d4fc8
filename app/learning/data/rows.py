"""Training rows, in memory or in partitions, behind the few things a solver asks of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, Protocol, TypeVar

import numpy as np

from app.errors import Invalid
from app.learning import progress
from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.data.sweep import Combine, add, slices, sweep

Part = TypeVar("Part")


@dataclass(frozen=True)
class Span:
    """The rows whose lot is in [start, end), or all the others."""

    start: float
    end: float
    inside: bool = True

    def __invert__(self) -> "Span":
        return replace(self, inside=not self.inside)

    def holds(self, lot: Array) -> Array:
        mask: Array = ((lot >= self.start) & (lot < self.end)) == self.inside
        return mask


@dataclass(frozen=True)
class Rows:
    """Rows in memory. A block of a sweep is `Rows` too.

    Two numbers in [0, 1) place each row. `lot` decides its side of every split: it is shared
    within a group and rises with time. `draw` is uniform, and decides every sample.
    """

    X: Features
    Y: Array  # (n, t)
    w: Array
    lot: Array
    draw: Array

    def __len__(self) -> int:
        return len(self.Y)

    def __getitem__(self, rows: slice | Array) -> "Rows":
        return Rows(self.X[rows], self.Y[rows], self.w[rows], self.lot[rows], self.draw[rows])

    def sweep(
        self, step: Callable[["Rows"], Part], size: int, combine: Combine = add, threads: int = 0
    ) -> Part:
        if len(self) <= size:
            return step(self)
        return sweep(lambda rows: step(self[rows]), slices(len(self), size), combine, threads)

    def select(self, span: Span) -> "Rows":
        return self[np.flatnonzero(span.holds(self.lot))]

    def sample(self, size: int) -> "Rows":
        """The `size` rows of lowest draw, lowest first: a smaller sample starts a larger one."""
        chosen = np.flatnonzero(self.draw < (1.2 * size + 100) / max(len(self), 1))
        if len(chosen) < min(size, len(self)):
            chosen = np.arange(len(self))
        return self[chosen[np.argsort(self.draw[chosen])[:size]]]

    @property
    def nbytes(self) -> int:
        n_sparse = 0 if self.X.sparse is None else self.X.sparse.nnz
        return int(self.X.dense.nbytes + 12 * n_sparse + self.Y.nbytes + 24 * len(self))

    @cached_property
    def pilot(self) -> "Rows":
        """A few rows from all over, for shapes and rough locations."""
        return self[:: max(len(self) // 128, 1)]

    @staticmethod
    def stack(parts: list["Rows"]) -> "Rows":
        Y, w, lot, draw = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("Y", "w", "lot", "draw")
        )
        return Rows(Features.stack([part.X for part in parts]), Y, w, lot, draw)


class Executor(Protocol):
    """Runs a task on each partition, wherever that is, and combines the results in order."""

    def __call__(
        self, task: Callable[[Any], Any], partitions: Sequence[Any], combine: Combine
    ) -> Any: ...


def run_here(task: Callable[[Any], Any], partitions: Sequence[Any], combine: Combine) -> Any:
    """The local executor: one partition in memory at a time, swept on all cores."""

    def run(index: int) -> Any:
        progress.advance(index / len(partitions))
        return task(partitions[index])

    return reduce(combine, map(run, range(len(partitions))))


@dataclass(frozen=True)
class Stream:
    """Rows that are read again for every sweep, so that they need not fit in memory."""

    partitions: Sequence[Any]
    load: Callable[[Any], Rows]
    executor: Executor
    n_rows: int  # of a selection, the expected number
    pilot: Rows

    def __len__(self) -> int:
        return self.n_rows

    def sweep(
        self, step: Callable[[Rows], Part], size: int, combine: Combine = add, threads: int = 0
    ) -> Part:
        task = partial(_sweep_partition, self.load, step, size, combine, threads)
        total: Part | None = self.executor(
            task, self.partitions, partial(_combine_present, combine)
        )
        if total is None:
            raise Invalid(
                "There are no rows to use: none has a target and a weight, or a split of them came "
                "out empty. Send more rows, or change `cv` or `test_size`."
            )
        return total

    def select(self, span: Span) -> "Stream":
        share = min(span.end, 1) - span.start
        n_rows = round(self.n_rows * (share if span.inside else 1 - share))
        return replace(self, load=partial(_load_selected, self.load, span), n_rows=n_rows)

    def sample(self, size: int) -> Rows:
        below = (1.2 * size + 100) / max(self.n_rows, 1)
        parts = self.sweep(lambda rows: [rows[np.flatnonzero(rows.draw < below)]], 1 << 30)
        return Rows.stack(parts).sample(size)


Source = Rows | Stream


def _load_selected(load: Callable[[Any], Rows], span: Span, partition: Any) -> Rows:
    return load(partition).select(span)


def _sweep_partition(
    load: Callable[[Any], Rows],
    step: Callable[[Rows], Part],
    size: int,
    combine: Combine,
    threads: int,
    partition: Any,
) -> Part | None:
    rows = load(partition)
    return rows.sweep(step, size, combine, threads) if len(rows) else None


def _combine_present(combine: Combine, total: Any, part: Any) -> Any:
    if total is None or part is None:
        return part if total is None else total
    return combine(total, part)
