"""The memory that predicting takes, from the shapes to come, and blocks of rows that fit in it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from app.model.evaluate import labels_in
from app.model.model import Model
from app.model.outputs import OutputOptions, width
from app.system.sweep import slices
from app.tables.io.formats import with_rows
from app.tables.io.parts import Part
from app.tables.table import Dataset
from app.workers.monitor import BudgetedMonitor

# A value of the reply, as an array or two and then as text. Polars copies a CSV's text once more.
VALUE_BYTES, STREAMED_VALUE_BYTES = 36, 64
TRUE_VALUE_BYTES = 56  # A true value, as a target and as each kind of error.
# Rows are predicted at once up to the first, so that their warnings count them all.
AT_ONCE_BYTES, BLOCK_BYTES = 512 * 2**20, 32 * 2**20


@dataclass(frozen=True)
class ReplyMemory:
    model: Model
    outputs: OutputOptions
    streams: bool

    def book(
        self, rows: Dataset | list[Part], monitor: BudgetedMonitor
    ) -> Dataset | Iterator[Dataset]:
        """The rows, at once or in blocks, with the memory booked to predict them."""
        if isinstance(rows, Dataset):
            needed = self.needed(rows)
            if not self.streams or needed <= min(AT_ONCE_BYTES, monitor.memory / 2):
                monitor.hold(needed, "the predictions of these rows")
                return rows
        most = min(BLOCK_BYTES, monitor.memory // 2)
        monitor.hold(most, "a block of predictions")
        if isinstance(rows, Dataset):
            return self._blocks(rows, most)
        return self._blocks_of_parts(rows, most)

    def needed(self, data: Dataset) -> int:
        """Beyond what was booked for reading, which covers a feature for each cell."""
        model, n_rows = self.model, data.X.n_rows
        as_read = 9 * n_rows * min(model.encoder.n_dense, len(data.X.names))
        needed = max(0, model.encoder.encoding_bytes(data.X, in_blocks=True) - as_read)
        value_bytes = STREAMED_VALUE_BYTES if self.streams else VALUE_BYTES
        needed += value_bytes * n_values(model, self.outputs, data, has_metrics=not self.streams)
        if labels_in(data, model) is not None:
            needed += TRUE_VALUE_BYTES * n_rows * model.function.n_outputs
        longest = max((len(str(label)) for label in model.targets.classes or ()), default=0)
        return needed + 2 * n_rows * longest

    def _blocks_of_parts(self, parts: Sequence[Part], most: int) -> Iterator[Dataset]:
        n_rows = 0
        for index, part in enumerate(parts):
            data = part.read()
            n_rows += data.X.n_rows
            if data.X.n_rows:
                yield from self._blocks(data, most)
            elif not n_rows and index == len(parts) - 1:
                with_rows(data.X)
            del data  # Only one part's memory is booked.

    def _blocks(self, data: Dataset, most: int) -> Iterator[Dataset]:
        """Text and unseen levels make some rows take more than others, so each cut is checked."""
        n_rows, needed = data.X.n_rows, self.needed(data)
        if needed <= most or n_rows == 1:
            yield data
            return
        for rows in slices(n_rows, math.ceil(0.9 * n_rows * min(most / needed, 0.5))):
            y = None if data.y is None else data.y.take(rows)
            weights = None if data.weights is None else data.weights[rows]
            X = data.X.take(rows)
            X.notices = [] if rows.start else X.notices  # They count all the rows, and add up.
            yield from self._blocks(Dataset(X, y, weights), most)


def n_values(model: Model, outputs: OutputOptions, data: Dataset, has_metrics: bool) -> int:
    """How many values the reply holds. The metrics of a classifier hold its confusion matrix."""
    n_classes = len(model.targets.classes or ())
    has_confusion = n_classes and has_metrics and labels_in(data, model) is not None
    return data.X.n_rows * width(model, outputs) + (n_classes**2 if has_confusion else 0)
