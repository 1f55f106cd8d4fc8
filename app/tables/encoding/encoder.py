"""The stored recipe that turns a table into features, the same in training and ever after."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from app.errors import Notice
from app.tables.encoding.calendar import Calendar
from app.tables.encoding.categories import Levels, one_hot
from app.tables.encoding.few_rows import FewRows
from app.tables.encoding.ngrams import Ngrams
from app.tables.encoding.occasions import Occasions
from app.tables.encoding.schema import Schema, infer_schema
from app.tables.encoding.survey import Survey, survey, weighted_rows
from app.tables.options import ColumnType
from app.tables.parsing.cells import Floats, counted, quote_list
from app.tables.stores import ListStore
from app.tables.table import Table

if TYPE_CHECKING:
    from scipy.sparse import csr_array

__all__ = ["Encoded", "Encoder", "Schema", "Survey", "infer_schema", "survey"]


@dataclass(slots=True)
class Encoded:
    """Features in the user's units."""

    dense: Floats
    sparse: csr_array | None
    notices: list[Notice]


class Encoder:
    """Features are numbers, booleans, date trends and calendar waves;
    then the sparse ones: indicators of categories and of shared dates, and n-grams."""

    def __init__(
        self,
        schema: Schema,
        means: Floats | None,
        calendars: dict[str, Calendar],
        levels: dict[str, Levels],
        occasions: dict[str, Occasions],
        texts: dict[str, Ngrams],
    ) -> None:
        self._schema, self._means = schema, means
        self._calendars, self._levels = calendars, levels
        self._occasions, self._texts = occasions, texts
        self._scalars = schema.scalar_names
        self._all_numbers = set(schema.kinds.values()) <= {"number"}
        self.columns: list[tuple[str, Any]] = list(schema.kinds.items())
        self.notices = schema.notices

        labels = [(name, ":trend" if name in calendars else "") for name in self._scalars]
        labels += [(name, label) for name in calendars for label in calendars[name].labels]
        self.n_dense = len(labels)
        sparse = levels | occasions | texts
        labels += [(name, label) for name in sparse for label in sparse[name].labels]
        self.n_features = len(labels)
        self.feature_names = [name + label for name, label in labels]
        positions = {name: position for position, name in enumerate(schema.kinds)}
        self.feature_columns = np.array([positions[name] for name, _ in labels], dtype=np.intp)
        self.scalable = np.zeros(self.n_dense, dtype=bool)
        self.scalable[: len(self._scalars)] = [schema.kinds[n] != "boolean" for n in self._scalars]
        self._few_rows = FewRows(schema, calendars, levels, occasions, self.n_features)

    @classmethod
    def fit(
        cls, table: Table, names: list[str], types: Mapping[str, ColumnType], weights: Floats | None
    ) -> Encoder:
        if not table.is_bare:  # rows of weight 0 have no say in the types either
            table, weights = weighted_rows(table, weights)
        return cls.from_survey(survey(infer_schema(table, names, types), table, weights))

    @classmethod
    def from_survey(cls, seen: Survey) -> Encoder:
        schema, means = seen.schema, seen.means
        if means is None:
            return cls(schema, None, {}, {}, {}, {})
        filled = means.weights > 0
        scalars = [name for name, has in zip(schema.scalar_names, filled, strict=True) if has]
        levels = {name: t.levels() for name, t in seen.levels.items() if any(t.weights)}
        texts = {name: t.ngrams() for name, t in seen.texts.items() if t.weights}
        kept = {*scalars, *levels, *texts}
        calendars = {name: t.calendar() for name, t in seen.dates.items() if name in kept}
        occasions = {name: o for name, t in seen.dates.items() if (o := t.shared.occasions())}

        notices = schema.notices + _filled_in(scalars, means.n_empty[filled]) + seen.notices(kept)
        kinds = {name: kind for name, kind in schema.kinds.items() if name in kept}
        schema = replace(schema, kinds=kinds, notices=notices)
        return cls(schema, means.means[filled], calendars, levels, occasions, texts)

    def encode(self, table: Table, shortcut: bool = False) -> Encoded:
        """With `shortcut`, a few rows come back with their sparse features in `dense`."""
        if self._all_numbers and table.is_bare:
            fits = len(table.names) == self.n_features
            names = table.names if fits else list(self._schema.locate(table).values())
            return Encoded(table.store.block(names), None, [])
        if shortcut and isinstance(table.store, ListStore) and table.named:
            few = self._few_rows.encode(table.store.columns, table.n_rows)
            if few is not None:
                return Encoded(few[0], None, self._fill_in(few[0], table) if few[1] else [])
        found = self._schema.locate(table)
        dense, notices = self._encode_dense(table, found)
        sparse, unseen = self._encode_sparse(table, found)
        return Encoded(dense, sparse, notices + unseen)

    def describe(self) -> list[dict[str, Any]]:
        """For each column, which features are its own and what is needed to compute them."""
        entries: dict[str, dict[str, Any]] = {
            name: {"name": name, "type": kind, "features": []} for name, kind in self.columns
        }
        for feature, position in enumerate(self.feature_columns.tolist()):
            entries[self.columns[position][0]]["features"].append(feature)
        if self._means is not None:
            for name, mean in zip(self._scalars, self._means.tolist(), strict=True):
                entries[name]["mean"] = mean
        for name, calendar in self._calendars.items():
            date_format = self._schema.date_formats.get(name)
            entries[name] |= {"date_format": date_format, "cycles": calendar.describe()}
        for name, features in (self._levels | self._occasions | self._texts).items():
            entries[name] |= features.describe()
        return list(entries.values())

    def state(self) -> dict[str, Any]:
        """Users' names are values here, never keys, and whatever has an order is a list."""
        return {
            "columns": _pairs(self._schema.kinds),
            "decimals": _pairs(self._schema.decimals),
            "date_formats": _pairs(self._schema.date_formats),
            "matrix_width": self._schema.matrix_width,
            "notices": [asdict(notice) for notice in self.notices],
            "means": self._means,
            "calendars": [_pairs(calendar.harmonics) for calendar in self._calendars.values()],
            "levels": [each.levels for each in self._levels.values()],
            "frequencies": _joined([each.frequencies for each in self._levels.values()]),
            "occasions": [[name, each.seconds] for name, each in self._occasions.items()],
            "texts": [{"ngrams": each.ngrams, "idf": each.idf} for each in self._texts.values()],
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
        calendars = (Calendar(dict(harmonics)) for harmonics in state["calendars"])
        ends = np.cumsum([len(levels) for levels in state["levels"]], dtype=np.intp)
        levels = map(Levels, state["levels"], np.split(np.asarray(state["frequencies"]), ends))
        texts = (Ngrams(**text) for text in state["texts"])
        return cls(
            schema,
            state["means"],
            dict(zip(schema.names_of("date"), calendars, strict=True)),
            dict(zip(schema.names_of("category"), levels, strict=True)),
            {name: Occasions(seconds) for name, seconds in state["occasions"]},
            dict(zip(schema.names_of("text"), texts, strict=True)),
        )

    def _encode_dense(self, table: Table, found: dict[str, str]) -> tuple[Floats, list[Notice]]:
        start = len(self._scalars)
        dense, has_empty = self._schema.read_scalars(table, found, spare=self.n_dense - start)
        notices = self._fill_in(dense, table) if has_empty else []
        for name, calendar in self._calendars.items():
            for waves in calendar.encode(self._schema.seconds(table, found, name)):
                dense[:, start : start + waves.shape[1]] = waves
                start += waves.shape[1]
        return dense, notices + self._schema.percent_notices(table, found)

    def _encode_sparse(
        self, table: Table, found: dict[str, str]
    ) -> tuple[csr_array | None, list[Notice]]:
        blocks = [
            each.encode(self._schema.seconds(table, found, name))
            for name, each in self._occasions.items()
        ]
        blocks += [each.encode(table.column(found[name])) for name, each in self._texts.items()]
        notices: list[Notice] = []
        if self._levels:
            columns = [table.column(found[name]) for name in self._levels]
            indicators, notices = one_hot(list(self._levels.values()), columns)
            blocks.insert(0, indicators)
        if len(blocks) < 2:
            return next(iter(blocks), None), notices
        from scipy.sparse import hstack

        return hstack(blocks, "csr"), notices

    def _fill_in(self, features: Floats, table: Table) -> list[Notice]:
        scalars = features[:, : len(self._scalars)]
        empty = np.isnan(scalars)
        n_empty = np.count_nonzero(empty, axis=0)
        if self._means is None or not table.named:
            position = int(np.argmax(n_empty))
            raise table.column(self._schema.locate(table)[self._scalars[position]]).error_at(
                empty[:, position],
                "cannot be filled in, since these rows or the training rows came as lists. "
                "Give it a value.",
            )
        np.copyto(scalars, self._means, where=empty)
        return _filled_in(self._scalars, n_empty)


def _filled_in(names: list[str], n_empty: Any) -> list[Notice]:
    gappy = [name for name, n in zip(names, n_empty.tolist(), strict=True) if n]
    if not gappy:
        return []
    cells = counted(int(n_empty.sum()), "empty cell")
    return [
        Notice("missing_values", f"The training mean was used for {cells} in {quote_list(gappy)}.")
    ]


def _pairs(mapping: Mapping[str, Any]) -> list[list[Any]]:
    return [list(pair) for pair in mapping.items()]


def _joined(arrays: list[Floats]) -> Floats | list[float]:
    """One array, since the registry gives each a file."""
    return np.concatenate(arrays) if arrays else []
