"""A request's rows as a list of parts. Rows that are in memory are a list of one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import accumulate, pairwise
from operator import add
from typing import Any, Protocol

from app.tables.io.formats import DELIMITERS
from app.tables.io.partitions import Partition
from app.tables.io.totals import Ledger, ends_suggest_totals, totals_between, without_rows
from app.tables.table import Dataset, Table

# A small run takes in its next neighbour whatever that needs, so the first is never tiny.
_SMALL_SHARE = 0.25


class Part(Protocol):
    """Some of the rows. It can be pickled, and read in any process."""

    def read(self) -> Dataset: ...


@dataclass(frozen=True)
class HeldPart:
    data: Dataset

    def read(self) -> Dataset:
        return self.data


@dataclass
class FilePart:
    """Neighbouring partitions, read as one table."""

    partitions: Sequence[Partition]
    keep: bool = False
    totals: dict[int, str] = field(default_factory=dict)  # rows that sum up those of other files
    _kept: Dataset | None = field(default=None, init=False, repr=False)

    @property
    def memory(self) -> int:
        return sum(partition.memory for partition in self.partitions)

    def read(self) -> Dataset:
        data = self._kept or Dataset(without_rows(self._read(), self.totals))
        if self.keep:
            self._kept = data
        return data

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": None}

    def _read(self) -> Table:
        if len(self.partitions) == 1:
            return self.partitions[0].read()
        from app.tables.io.join import Piece, joined

        pieces = [Piece(p.read(), p.label or "", p.omits_empty) for p in self.partitions]
        return joined(pieces)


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


def without_grand_totals(parts: list[FilePart]) -> list[FilePart]:
    """Each file has lost its own totals, but the last of several may end with that of them all."""
    first, last = parts[0].partitions[0], parts[-1].partitions[-1]
    if first.label == last.label or last.format not in DELIMITERS:
        return parts
    end = parts[-1].read().X
    if not (end.n_rows and ends_suggest_totals(end, end)):
        return parts
    ledgers = []
    for part in parts:
        if (table := part.read().X).names != end.names:  # so no one report was cut into these
            return parts
        ledgers.append(Ledger.of(table, part is parts[-1]))
    totals = reduce(add, ledgers).totals()
    spans = pairwise(accumulate((ledger.n_rows for ledger in ledgers), initial=0))
    return [
        replace(part, totals=own) if (own := totals_between(totals, *span)) else part
        for part, span in zip(parts, spans, strict=True)
    ]


def _is_full(taken: int, more: int, limit: int) -> bool:
    return taken + more > limit and taken >= _SMALL_SHARE * limit
