"""A boolean gives 1 or 0."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from app.tables.column import Column, cached
from app.tables.encoding.base import Batch, Cells, FeatureNames, Flags, Output, SingleColumnEncoder
from app.tables.encoding.block_statistics import BlockStatistics
from app.tables.encoding.findings import Findings
from app.tables.parsing.cells import TRUTH, Floats, key_of
from app.tables.parsing.lists import looked_up

_USUAL: dict[Any, int] = {True: 1, False: 0} | {
    spelled(key): int(truth)
    for key, truth in TRUTH.items()
    for spelled in (str, str.title, str.upper)
}


@dataclass(frozen=True)
class BooleanEncoder(SingleColumnEncoder):
    name: ClassVar[str] = "boolean"
    rank: ClassVar[int] = 1

    mean: float
    empty: float | None = None  # the share in training

    @staticmethod
    def statistics(
        name: str, column: Column, reader: None, weights: Floats | None
    ) -> BooleanStatistics:
        block = _read(column)[:, None].copy()
        return BooleanStatistics(name, BlockStatistics.of(block, True, weights))

    def feature_names(self) -> FeatureNames:
        return FeatureNames([(self.column, "")])

    def encode(self, batch: Batch, output: Output) -> None:
        if (truths := looked_up(_USUAL, batch.plain_cells(self.column))) is not None:
            output.append(truths)
            return
        values = _read(batch.column(self.column))
        if (empty := np.isnan(values)).any():
            output.findings.add_empty(self.column, empty, self.empty)
        output.append(np.where(empty, self.mean, values))

    def encode_row(self, cells: Cells, row: int, dense: list[Any], flags: Flags) -> int:
        dense.append(_USUAL[cells[self.column][row]])
        return -1

    def describe(self) -> dict[str, dict[str, Any]]:
        profile = {} if self.empty is None else {"missing": self.empty}
        return {self.column: {"mean": self.mean, **profile}}


@dataclass(frozen=True)
class BooleanStatistics:
    column: str
    statistics: BlockStatistics

    def __add__(self, other: BooleanStatistics) -> BooleanStatistics:
        return BooleanStatistics(self.column, self.statistics + other.statistics)

    def encoder(self, findings: Findings) -> BooleanEncoder | None:
        seen = self.statistics
        if not seen.counts[0]:
            return None
        if seen.n_empty[0]:
            findings.n_filled[self.column] = int(seen.n_empty[0])
        return BooleanEncoder(self.column, float(seen.means[0]), float(seen.profile().empty[0]))


@cached
def _read(column: Column) -> Floats:
    """1 and 0, NaN where empty."""
    (cells, codes), marks = column.distinct, column.origin.marks
    truths = np.array([np.nan if marks.is_gap(c) else TRUTH.get(key_of(c), -1.0) for c in cells])
    if (truths < 0).any():
        raise column.error_at(
            (truths < 0)[codes],
            "is not true or false like the rest. Correct it, or fit with the column as a "
            "category in `types`.",
        )
    return truths[codes]
