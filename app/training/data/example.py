"""One training row as it was read, for people to start a prediction from."""

from typing import Any

import numpy as np

from app.learning.data.rows import Rows
from app.tables.encoding.as_read import MEASURED, cell_of
from app.tables.encoding.encoder import Encoder
from app.tables.parsing.cells import level_text
from app.training.data.roles import LabelledRows

MAX_COLUMNS = 200  # nobody fills in more by hand
LONGEST_TEXT = 2000


def example_row(encoder: Encoder, first: LabelledRows, rows: Rows) -> dict[str, Any] | None:
    """Of the `rows` that are in the `first` part, the first with the fewest empty numbers."""
    if len(encoder.columns) > MAX_COLUMNS or not len(first.index):
        return None
    entries = encoder.describe()
    measured = [entry for entry in entries if entry["type"] in MEASURED]
    values = rows.X.dense[:, [entry["features"][0] for entry in measured]]
    is_empty = values == [entry["mean"] if entry.get("missing") else np.nan for entry in measured]
    row = int(np.where(rows.index <= first.index[-1], is_empty.sum(axis=1), np.inf).argmin())
    if rows.index[row] > first.index[-1]:
        return None
    cells = {
        entry["name"]: None if empty else cell_of(entry, value)
        for entry, value, empty in zip(measured, values[row].tolist(), is_empty[row], strict=True)
    }
    position = int(np.searchsorted(first.index, rows.index[row]))

    def written(name: str) -> str | None:
        distinct, codes = first.table.column(name).distinct
        return level_text(distinct[codes[position]])[:LONGEST_TEXT] or None

    return {name: cells[name] if name in cells else written(name) for name in encoder.kinds}
