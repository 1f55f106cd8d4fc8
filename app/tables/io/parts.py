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


def grouped(partitions: Sequence[Partition], memory: int) -> list[FilePart]:
    """Runs of neighbours that each need about this much memory, or one partition's."""
    runs: list[list[Partition]] = []
    taken = 0
    for partition in partitions:
        if not runs or (taken + partition.memory > memory and taken >= _SMALL_SHARE * memory):
            runs.append([])
            taken = 0
        runs[-1].append(partition)
        taken += partition.memory
    return [FilePart(run) for run in runs]
