"""The stored recipe that turns a table into features, the same in training and ever after."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from app.errors import Notice
from app.tables.cells import TRUTH, Floats, counted, key_of, listed, shown
from app.tables.dates import parse_unambiguous
from app.tables.features.calendar import Calendar, trend
from app.tables.features.categories import Levels
from app.tables.features.ngrams import Ngrams
from app.tables.numerals import EXACT_INTEGERS
from app.tables.options import ColumnType
from app.tables.stores import ListStore
from app.tables.survey import (
    SCALAR_KINDS,
    Scalars,
    Schema,
    Survey,
    is_bare,
    settle_schema,
    survey,
    weighted_rows,
)
from app.tables.table import Table

if TYPE_CHECKING:
    from scipy.sparse import csr_array

__all__ = ["Encoded", "Encoder", "Schema", "Survey", "settle_schema", "survey"]

# Up to this size, plain Python is quicker than setting up arrays and a sparse matrix.
_FEW_ROWS, _FEW_VALUES = 16, 50_000


@dataclass(slots=True)
class Encoded:
    """Features in the user's units. For a few rows, `dense` may hold them all."""

    dense: Floats
    sparse: csr_array | None
    notices: list[Notice]


class Encoder:
    """Features are numbers, booleans, date trends and calendar waves; then one-hots and n-grams."""

    def __init__(
        self,
        schema: Schema,
        means: Floats | None,
        calendars: dict[str, Calendar],
        sparse: dict[str, Levels | Ngrams],
    ) -> None:
        self._schema, self._means, self._calendars, self._sparse = schema, means, calendars, sparse
        self._scalars = schema.names_of(*SCALAR_KINDS)
        self._all_numbers = set(schema.kinds.values()) <= {"number"}
        self.columns: list[tuple[str, str]] = list(schema.kinds.items())
        self.notices = schema.notices

        labels = [(name, ":trend" if name in calendars else "") for name in self._scalars]
        labels += [(name, f":{label}") for name in calendars for label in calendars[name].labels]
        self.n_dense = len(labels)
        labels += [(name, label) for name in sparse for label in sparse[name].labels]
        self.n_features = len(labels)
        self.feature_names = [name + label for name, label in labels]
        positions = {name: position for position, name in enumerate(schema.kinds)}
        self.feature_columns = np.array([positions[name] for name, _ in labels], dtype=np.intp)
        self.scalable = np.zeros(self.n_dense, dtype=bool)
        self.scalable[: len(self._scalars)] = [schema.kinds[n] != "boolean" for n in self._scalars]

    @classmethod
    def fit(
        cls, table: Table, names: list[str], types: Mapping[str, ColumnType], weights: Floats | None
    ) -> Encoder:
        if weights is not None and (types or not is_bare(table)):
            table, weights = weighted_rows(table, weights)
        return cls.from_survey(survey(settle_schema(table, names, types), table, weights))

    @classmethod
    def from_survey(cls, tallies: Survey) -> Encoder:
        schema, means = tallies.schema, tallies.means
        if means is None:
            return cls(schema, None, {}, {})
        notices = list(schema.notices)
        sparse = {}
        for name, tally in tallies.sparse.items():
            features, more = tally.settle()
            notices += more
            if features is not None:
                sparse[name] = features
        filled = means.weights > 0
        scalars = [n for n, has in zip(schema.names_of(*SCALAR_KINDS), filled, strict=True) if has]
        kept = {*scalars, *sparse}
        if empty := [name for name in schema.kinds if name not in kept]:
            notices.append(Notice("empty_column", f"Left out as empty: {listed(empty)}."))
        notices += _filled_in(scalars, means.n_empty[filled])
        kinds = {name: kind for name, kind in schema.kinds.items() if name in kept}
        calendars = {name: t.calendar() for name, t in tallies.dates.items() if name in kept}
        schema = replace(schema, kinds=kinds, notices=notices)
        return cls(schema, means.means[filled], calendars, sparse)

    def encode(self, table: Table) -> Encoded:
        if self._all_numbers and is_bare(table):
            fits = len(table.names) == self.n_features
            names = table.names if fits else list(self._schema.locate(table).values())
            return Encoded(np.ascontiguousarray(table.store.block(names)), None, [])
        if (rows := self._encode_few(table)) is not None:
            return Encoded(rows, None, [])

        found = self._schema.locate(table)
        scalars = self._schema.read_scalars(table, found)
        dense, notices = self._fill_in(scalars, table, found)
        waves = [w for name, c in self._calendars.items() for w in c.encode(scalars.seconds[name])]
        dense = np.hstack([dense, *waves]) if waves else np.ascontiguousarray(dense)
        if not self._sparse:
            return Encoded(dense, None, notices)
        from scipy.sparse import hstack

        blocks = []
        for name, features in self._sparse.items():
            block, more = features.encode(table.column(found[name]))
            blocks.append(block)
            notices += more
        return Encoded(dense, hstack(blocks, "csr") if blocks[1:] else blocks[0], notices)

    def describe(self) -> list[dict[str, Any]]:
        """For each column, which features are its own and what is needed to compute them."""
        described = {
            name: {"name": name, "type": kind, "features": list[int]()}
            for name, kind in self.columns
        }
        entries: list[dict[str, Any]] = list(described.values())
        for feature, position in enumerate(self.feature_columns.tolist()):
            entries[position]["features"].append(feature)
        if self._means is not None:
            for name, mean in zip(self._scalars, self._means.tolist(), strict=True):
                described[name] |= {"mean": mean}
        for name, calendar in self._calendars.items():
            date_format = self._schema.date_formats.get(name)
            described[name] |= {"date_format": date_format, "cycles": calendar.describe()}
        for name, features in self._sparse.items():
            described[name] |= features.describe()
        return entries

    def state(self) -> dict[str, Any]:
        # Users' names are values here, never keys, which the registry may use in file names.
        schema = self._schema
        return {
            "columns": [list(column) for column in self.columns],
            "decimals": [list(pair) for pair in schema.decimals.items()],
            "date_formats": [list(pair) for pair in schema.date_formats.items()],
            "matrix_width": schema.matrix_width,
            "notices": [asdict(notice) for notice in self.notices],
            "means": self._means,
            "calendars": [
                [list(pair) for pair in c.harmonics.items()] for c in self._calendars.values()
            ],
            "sparse": [{f: getattr(s, f) for f in s.__match_args__} for s in self._sparse.values()],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Encoder:
        schema = Schema(
            dict(state["columns"]),
            dict(state["decimals"]),
            dict(state["date_formats"]),
            state["matrix_width"],
            [Notice(**notice) for notice in state["notices"]],
        )
        calendars = [Calendar(dict(harmonics)) for harmonics in state["calendars"]]
        sparse = [Levels(**s) if "levels" in s else Ngrams(**s) for s in state["sparse"]]
        return cls(
            schema,
            state["means"],
            dict(zip(schema.names_of("date"), calendars, strict=True)),
            dict(zip(schema.names_of("category", "text"), sparse, strict=True)),
        )

    def _fill_in(
        self, scalars: Scalars, table: Table, found: dict[str, str]
    ) -> tuple[Floats, list[Notice]]:
        if not scalars.has_empty:
            return scalars.block, []
        empty = np.isnan(scalars.block)
        n_empty = empty.sum(axis=0)
        if self._means is None or not table.named:
            position = int(np.argmax(n_empty))
            raise table.column(found[self._scalars[position]]).refusal(
                empty[:, position],
                "cannot be filled in: only named columns, in training too, may have empty cells. "
                "Give it a value.",
            )
        return np.where(empty, self._means, scalars.block), _filled_in(self._scalars, n_empty)

    def _encode_few(self, table: Table) -> Floats | None:
        """A few rows of clean JSON. None for anything else, or anything that needs a notice."""
        store, n_rows = table.store, table.n_rows
        if not (isinstance(store, ListStore) and table.named and self._few_rows >= n_rows):
            return None
        columns, features = store.columns, np.zeros((n_rows, self.n_features))
        try:
            for row in range(n_rows):
                values = [columns[name][row] for name in self._numbers]
                for value in values:
                    if type(value) not in (float, int) or not abs(value) < EXACT_INTEGERS:
                        return None
                values += [TRUTH[key_of(columns[name][row])] for name in self._booleans]
                waves = []
                for name, calendar in self._calendars.items():
                    if name in self._schema.date_formats:
                        return None
                    seconds = parse_unambiguous(columns[name][row])
                    values.append(trend(seconds))
                    waves += calendar.encode_one(seconds)
                features[row, : self.n_dense] = values + waves
                start = self.n_dense
                for name, levels in self._sparse.items():
                    assert isinstance(levels, Levels)
                    position = levels.position(columns[name][row])
                    if position < 0:
                        return None
                    features[row, start + position] = 1.0
                    start += len(levels.levels)
        except (KeyError, TypeError, ValueError):
            return None
        return features

    @cached_property
    def _few_rows(self) -> int:
        if self._schema.names_of("text"):
            return -1
        return min(_FEW_ROWS, _FEW_VALUES // max(self.n_features, 1))

    @cached_property
    def _numbers(self) -> list[str]:
        return self._schema.names_of("number")

    @cached_property
    def _booleans(self) -> list[str]:
        return self._schema.names_of("boolean")


def _filled_in(names: list[str], n_empty: Floats) -> list[Notice]:
    gappy = [name for name, n in zip(names, n_empty.tolist(), strict=True) if n]
    if not gappy:
        return []
    where = f"column {shown(gappy[0])}" if len(gappy) == 1 else f"columns {listed(gappy)}"
    cells = counted(int(n_empty.sum()), "empty cell")
    return [Notice("missing_values", f"The training mean was used for {cells} in {where}.")]
