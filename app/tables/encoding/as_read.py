"""From a feature back to a cell: the number or the date that a cell was read as."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from app.tables.parsing.dates import DAY

MEASURED = ("number", "date")  # the types whose first feature is the cell's value


def cell_of(entry: Mapping[str, Any], value: float) -> float | str:
    """A cell that is read as `value`, in the column that `Encoder.describe` gives as `entry`."""
    if entry["type"] == "number":
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    text = str(np.datetime64(round(value * DAY), "s"))
    return text[11:] if entry["time_of_day"] else text.removesuffix("T00:00:00")
