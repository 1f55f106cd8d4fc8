"""Encoding a few rows of JSON in plain Python, which beats setting up arrays for each column.

This is only a shortcut: it gives up on any cell that needs reading, refusing or a notice.
"""

from typing import Any

import numpy as np

from app.tables.encoding.calendar import Calendar, trend
from app.tables.encoding.categories import Levels
from app.tables.encoding.occasions import Occasions
from app.tables.encoding.schema import Schema
from app.tables.parsing.cells import TRUTH, Floats, key_of
from app.tables.parsing.dates import parse_iso_date, puts_year_first
from app.tables.parsing.numbers import EXACT_INTEGERS

_MOST_ROWS, _MOST_VALUES = 16, 50_000
_NUMBER_TYPES = {float, int, np.float64, np.float32, np.int64, np.int32}


class FewRows:
    def __init__(
        self,
        schema: Schema,
        calendars: dict[str, Calendar],
        levels: dict[str, Levels],
        occasions: dict[str, Occasions],
        width: int,
    ) -> None:
        self._numbers, self._booleans = schema.names_of("number"), schema.names_of("boolean")
        self._calendars, self._levels, self._width = calendars, levels, width
        self._occasions = occasions
        unusual = schema.names_of("text") or any(map(puts_year_first, schema.date_formats.values()))
        self._most_rows = 0 if unusual else min(_MOST_ROWS, _MOST_VALUES // max(width, 1))

    def encode(self, columns: dict[str, Any], n_rows: int) -> tuple[Floats, bool] | None:
        """All features, NaN for a null number, and whether there is one."""
        if not 0 < n_rows <= self._most_rows:
            return None
        features, has_empty = np.zeros((n_rows, self._width)), False
        try:
            for row in range(n_rows):
                has_empty |= self._write(features[row], columns, row)
        except (KeyError, TypeError, ValueError):
            return None
        return features, has_empty

    def _write(self, features: Floats, columns: dict[str, Any], row: int) -> bool:
        values = [columns[name][row] for name in self._numbers]
        has_empty = False
        for value in values:
            if value is None:
                has_empty = True
            elif type(value) not in _NUMBER_TYPES or not -EXACT_INTEGERS < value < EXACT_INTEGERS:
                raise ValueError
        values += [TRUTH[key_of(columns[name][row])] for name in self._booleans]
        waves, seconds = [], {}
        for name, calendar in self._calendars.items():
            seconds[name] = parse_iso_date(columns[name][row])
            values.append(trend(seconds[name]))
            waves += calendar.encode_one(seconds[name])
        start = len(values) + len(waves)
        features[:start] = values + waves
        for name, levels in self._levels.items():
            position = levels.position(columns[name][row])
            if position < 0:
                raise ValueError
            features[start + position] = 1.0
            start += len(levels.levels)
        for name, occasions in self._occasions.items():
            if seconds[name] in occasions.positions:
                features[start + occasions.positions[seconds[name]]] = 1.0
            start += len(occasions.seconds)
        return has_empty
