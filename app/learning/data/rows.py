"""Training rows, in memory or in partitions, behind the few things a solver asks of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, Protocol

import numpy as np

from app.errors import Invalid
from app.learning.arrays import Array
from app.learning.data.features import Features
from app.system import progress
from app.system.sweep import Combine, add, slices, sweep

WHOLE = 1 << 62  # as the size of a sweep's blocks: each partition in one piece


@dataclass(frozen=True)
class KeyRange:
    """The rows whose split key is in [start, end), or all the others."""

    start: float
    end: float
    inside: bool = True

    def __invert__(self) -> KeyRange:
        return replace(self, inside=not self.inside)

    def holds(self, split_key: Array) -> Array:
        mask: Array = ((split_key >= self.start) & (split_key < self.end)) == self.inside
        return mask


@dataclass(frozen=True)
class Rows:
    """Rows in memory. A block of a sweep is `Rows` too.

    Two numbers in [0, 1) place each row. `split_key` decides its side of every split: it is shared
    within a group and rises with time. `sample_key` is uniform, and decides every sample.
    """

    X: Features
    Y: Array  # (n, t)
    w: Array
    index: Array  # where each row stood among those that were sent
    split_key: Array
    sample_key: Array

    @classmethod
    def of(cls, X: Features, Y: Array, w: Array, index: Array | None = None) -> Rows:
        """Rows that are not to be split or sampled."""
        no_key = np.broadcast_to(0.5, len(Y))
        return cls(X, Y, w, np.arange(len(Y)) if index is None else index, no_key, no_key)

    def __len__(self) -> int:
        return len(self.Y)

    def __getitem__(self, rows: slice | Array) -> Rows:
        keys = self.index[rows], self.split_key[rows], self.sample_key[rows]
        return Rows(self.X[rows], self.Y[rows], self.w[rows], *keys)

    def sweep[Part](
        self, step: Callable[[Rows], Part], size: int, combine: Combine = add, threads: int = 0
    ) -> Part:
        if len(self) <= size:
            return step(self)
        return sweep(lambda rows: step(self[rows]), slices(len(self), size), combine, threads)

    def map(self, change: Callable[[Rows], Rows]) -> Rows:
        """`change` treats each row on its own, so that a stream can apply it part by part."""
        return change(self)

    def select(self, keys: KeyRange) -> Rows:
        return self[np.flatnonzero(keys.holds(self.split_key))]

    def sample(self, size: int) -> Rows:
        """The `size` rows of lowest key, lowest first: a smaller sample starts a larger one."""
        chosen = np.flatnonzero(self.sample_key < _key_bound(size, len(self)))
        if len(chosen) < min(size, len(self)):
            chosen = np.arange(len(self))
        return self[chosen[np.argsort(self.sample_key[chosen])[:size]]]

    def collect(self) -> Rows:
        return self

    @property
    def executor(self) -> Executor:
        """Where other work on these rows is best run."""
        return run_here

    def without_features(self) -> Rows:
        """For work on targets and keys alone, which should not pay for copying X."""
        return replace(self, X=Features(np.empty((len(self), 0))))

    @property
    def nbytes(self) -> int:
        n_sparse = 0 if self.X.sparse is None else self.X.sparse.nnz
        return int(self.X.dense.nbytes + 12 * n_sparse + self.Y.nbytes + 32 * len(self))

    @cached_property
    def preview(self) -> Rows:
        """A few rows from all over, for shapes and rough locations."""
        return self[:: max(len(self) // 128, 1)]

    @staticmethod
    def stack(parts: list[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        columns = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("Y", "w", "index", "split_key", "sample_key")
        )
        return Rows(Features.stack([part.X for part in parts]), *columns)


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

    partitions: Sequence[Callable[[], Rows]]
    executor: Executor
    n_rows: int  # of a selection, the expected number
    preview: Rows

    def __len__(self) -> int:
        return self.n_rows

    def sweep[Part](
        self, step: Callable[[Rows], Part], size: int, combine: Combine = add, threads: int = 0
    ) -> Part:
        task = partial(_sweep_partition, step, size, combine, threads)
        total: Part | None = self.executor(
            task, self.partitions, partial(_combine_present, combine)
        )
        if total is None:
            raise Invalid(
                "There are no rows to use: none has a target and a weight, or a split of them came "
                "out empty. Send more rows, or change `cv` or `test_size`."
            )
        return total

    def map(self, change: Callable[[Rows], Rows]) -> Stream:
        changed = self.map_each([change] * len(self.partitions))
        return replace(changed, preview=change(self.preview))

    def map_each(self, changes: Sequence[Callable[[Rows], Rows]]) -> Stream:
        """With a change for each partition, which travels with that partition alone."""
        pairs = zip(changes, self.partitions, strict=True)
        return replace(self, partitions=[partial(_changed, *pair) for pair in pairs])

    def select(self, keys: KeyRange) -> Stream:
        share = min(keys.end, 1) - keys.start
        selected = self.map_each([partial(Rows.select, keys=keys)] * len(self.partitions))
        return replace(selected, n_rows=round(self.n_rows * (share if keys.inside else 1 - share)))

    def sample(self, size: int) -> Rows:
        bound = _key_bound(size, self.n_rows)
        parts = self.sweep(lambda rows: [rows[np.flatnonzero(rows.sample_key < bound)]], WHOLE)
        return Rows.stack(parts).sample(size)

    def collect(self) -> Rows:
        return Rows.stack(self.sweep(lambda rows: [rows], WHOLE))

    def without_features(self) -> Stream:
        return self.map(Rows.without_features)

    @property
    def nbytes(self) -> int:
        """About what the rows would take in memory."""
        return self.preview.nbytes * self.n_rows // len(self.preview)


Source = Rows | Stream


def _key_bound(size: int, n_rows: int) -> float:
    """At least `size` of so many uniform keys are all but surely below it."""
    return (1.2 * size + 100) / max(n_rows, 1)


def _changed(change: Callable[[Rows], Rows], load: Callable[[], Rows]) -> Rows:
    rows = load()
    return change(rows) if len(rows) else rows


def _sweep_partition[Part](
    step: Callable[[Rows], Part],
    size: int,
    combine: Combine,
    threads: int,
    load: Callable[[], Rows],
) -> Part | None:
    rows = load()
    return rows.sweep(step, size, combine, threads) if len(rows) else None


def _combine_present(combine: Combine, total: Any, part: Any) -> Any:
    if total is None or part is None:
        return part if total is None else total
    return combine(total, part)
