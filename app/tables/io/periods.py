"""The periods of pandas, which a file holds as counts of months, weeks or the like since 1970."""

import re

import numpy as np
import polars as pl

_FREQUENCY = re.compile(r'"freq":\s*"\d*([A-Za-z]+)(?:-([A-Z]{3}))?"')
_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_WEEKDAYS = ["THU", "FRI", "SAT", "SUN", "MON", "TUE", "WED"]  # as 1970 began
_MONTHS_IN = {"Y": 12, "A": 12, "Q": 3, "M": 1}
_UNITS = {"D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s", "ms": "ms"}


def period_starts(ordinals: pl.Series, metadata: str) -> pl.Series:
    """Under a frequency without fixed starts, such as business days, they stay counts."""
    found = _FREQUENCY.search(metadata)
    frequency, last = found.groups() if found else ("", None)
    counts = ordinals.fill_null(0).to_numpy()
    if frequency in _MONTHS_IN:  # a fiscal year is named after the year in which it ends
        counts, unit = counts * _MONTHS_IN[frequency] + _MONTHS.index(last or "DEC") - 11, "M"
    elif frequency == "W":
        counts, unit = 7 * counts + _WEEKDAYS.index(last or "SUN") - 13, "D"
    elif frequency in _UNITS:
        unit = _UNITS[frequency]
    else:
        return ordinals
    starts = counts.astype(f"datetime64[{unit}]").astype("datetime64[ms]")
    return pl.Series(np.where(ordinals.is_null(), np.datetime64("NaT", "ms"), starts))
