"""A request's rows as a list of parts. Rows that are in memory are a list of one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from app.tables.io.partitions import Partition
from app.tables.table import Dataset

# A small run takes in its next neighbour whatever that needs, so the first is never tiny.
_SMALL_SHARE = 0.25


class Part(Protocol):
    """Some of the rows. It can be pickled, and read in any process."""

    def read(self) -> Dataset: ...

    def release(self) -> None:
        """Let go of rows that were kept, if they can be read again."""


@dataclass(frozen=True)
class HeldPart:
    data: Dataset

    def read(self) -> Dataset:
        return self.data

    def release(self) -> None:
        pass


@dataclass
class FilePart:
    """Neighbouring partitions, read as one table."""

    partitions: Sequence[Partition]
    keep: bool = False
    _kept: Dataset | None = field(default=None, init=False, repr=False)

    @property
    def memory(self) -> int:
        return sum(partition.memory for partition in self.partitions)

    def read(self) -> Dataset:
        data = self._kept or self._read()
        if self.keep:
            self._kept = data
        return data

    def release(self) -> None:
        self._kept = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": None}

    def _read(self) -> Dataset:
        if len(self.partitions) == 1:
            return Dataset(self.partitions[0].read())
        from app.tables.io.join import Piece, joined

        pieces = [Piece(p.read(), p.label or "", p.omits_empty) for p in self.partitions]
        return Dataset(joined(pieces))


def grouped(partitions: Sequence[Partition], wanted: int, most: int) -> list[FilePart]:
    """Runs of neighbours whose rows need about `wanted` bytes, and `most` with their columns."""
    parts: list[list[Partition]] = []
    by_rows = in_all = 0
    for partition in partitions:
        has_rows = _is_full(by_rows, partition.needs.by_rows, wanted)
        if not parts or has_rows or _is_full(in_all, partition.memory, most):
            parts.append([])
            by_rows = in_all = 0
        parts[-1].append(partition)
        by_rows, in_all = by_rows + partition.needs.by_rows, in_all + partition.memory
    return [FilePart(run) for run in parts]


def _is_full(taken: int, more: int, limit: int) -> bool:
    return taken + more > limit and taken >= _SMALL_SHARE * limit
