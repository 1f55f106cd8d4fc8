"""What an encoder learns from the training rows, in steps that merge across partitions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from app.errors import Invalid, Notice
from app.tables.cells import Floats, counted, listed, shown
from app.tables.dates import read_dates
from app.tables.features.calendar import DateTally, trend
from app.tables.features.categories import LevelTally
from app.tables.features.ngrams import NgramTally
from app.tables.features.scalars import Means, read_booleans
from app.tables.inference import Kind, is_named_like_identifier, kind_of, labels_each_row
from app.tables.numerals import read_numbers
from app.tables.options import ColumnType
from app.tables.stores import MatrixStore
from app.tables.table import Table

SCALAR_KINDS: tuple[Kind, ...] = ("number", "boolean", "date")


@dataclass(frozen=True)
class Schema:
    """The columns that a model uses, their types, and how their text was written."""

    kinds: dict[str, Kind]  # in input order
    decimals: dict[str, str] = field(default_factory=dict)
    date_formats: dict[str, str] = field(default_factory=dict)
    matrix_width: int | None = None  # of the training rows, if they came as lists
    notices: list[Notice] = field(default_factory=list)

    def names_of(self, *kinds: Kind) -> list[str]:
        """The columns of these kinds, kind by kind."""
        return [name for kind in kinds for name, its in self.kinds.items() if its == kind]

    def locate(self, table: Table) -> dict[str, str]:
        """The table's name for each column: by position if its rows came as lists."""
        names = list(self.kinds)
        if not table.named and len(table.names) == len(names):
            return dict(zip(names, table.names, strict=True))
        if not table.named and names and len(table.names) != self.matrix_width:
            raise Invalid(
                f"Each row has {counted(len(table.names), 'value')} but the model takes "
                f"{len(names):,}: {listed(names)}. Send those, in that order."
            )
        found = {name: its for name in names if (its := table.find(name)) is not None}
        if absent := [name for name in names if name not in found]:
            raise Invalid(
                f"The model needs {counted(len(absent), 'column')} that no row has: "
                f"{listed(absent)}. {table.suggestion(absent[0])}"
            )
        return found

    def read_scalars(self, table: Table, found: dict[str, str]) -> Scalars:
        decimals = {found[name]: mark for name, mark in self.decimals.items() if name in found}
        block, has_empty = table.number_block([found[n] for n in self.names_of("number")], decimals)
        seconds = {
            name: read_dates(table.column(found[name]), self.date_formats.get(name))[0]
            for name in self.names_of("date")
        }
        others = [read_booleans(table.column(found[name])) for name in self.names_of("boolean")]
        others += map(trend, seconds.values())
        if others:
            block = np.column_stack([block, *others])
            has_empty = has_empty or any(np.isnan(values).any() for values in others)
        return Scalars(block, has_empty, seconds)


@dataclass(frozen=True)
class Scalars:
    """The numbers, booleans and date trends of a table: one value a cell, NaN where empty."""

    block: Floats
    has_empty: bool
    seconds: dict[str, Floats]  # of each date column


@dataclass(frozen=True)
class Survey:
    """Tallies of some rows. Those of two partitions merge with `+`."""

    schema: Schema
    means: Means | None  # of the scalars; None for a bare matrix, which has no empty cells
    dates: dict[str, DateTally] = field(default_factory=dict)
    sparse: dict[str, LevelTally | NgramTally] = field(default_factory=dict)

    def __add__(self, other: Survey) -> Survey:
        return Survey(
            self.schema,
            self.means + other.means if self.means and other.means else None,
            {name: tally + other.dates[name] for name, tally in self.dates.items()},
            {name: tally + other.sparse[name] for name, tally in self.sparse.items()},  # type: ignore[operator]
        )


def settle_schema(table: Table, names: list[str], types: Mapping[str, ColumnType]) -> Schema:
    """Decide what each of these columns holds, where `types` does not say."""
    given = {table.require(name, "types"): kind for name, kind in types.items()}
    wanted, numeric = set(names), table.store.numeric_names
    kinds: dict[str, Kind] = {}
    for name in filter(wanted.__contains__, table.names):
        if name in given or not table.named:
            kinds[name] = given.get(name, "number")
        elif is_named_like_identifier(name) and labels_each_row(table.column(name)):
            kinds[name] = "identifier"
        else:
            kinds[name] = "number" if name in numeric else kind_of(table.column(name))

    schema = Schema(
        {name: kind for name, kind in kinds.items() if kind != "identifier"},
        matrix_width=None if table.named else len(table.names),
    )
    for name, kind in kinds.items():
        if kind == "number" and name not in numeric:
            if decimal := read_numbers(table.column(name))[1]:
                schema.decimals[name] = decimal
        elif kind == "date" and (date_format := read_dates(table.column(name))[1]):
            schema.date_formats[name] = date_format
    if identifiers := [name for name, kind in kinds.items() if kind == "identifier"]:
        message = (
            f"Left out as identifiers, since they only label the rows: {listed(identifiers)}. "
            f"To use one, give it a type, as in `types`: {{{shown(identifiers[0])}: 'category'}}."
        )
        schema.notices.append(Notice("identifier_dropped", message))
    return schema


def survey(schema: Schema, table: Table, weights: Floats | None) -> Survey:
    if is_bare(table) and set(schema.kinds.values()) <= {"number"}:
        return Survey(schema, None)
    table, weights = weighted_rows(table, weights)
    found = schema.locate(table)
    scalars = schema.read_scalars(table, found)
    sparse: dict[str, LevelTally | NgramTally] = {}
    for name in schema.names_of("category", "text"):
        tally = LevelTally if schema.kinds[name] == "category" else NgramTally
        sparse[name] = tally.of(table.column(found[name]), weights)
    return Survey(
        schema,
        Means.of(scalars.block, scalars.has_empty, weights),
        {name: DateTally.of(seconds) for name, seconds in scalars.seconds.items()},
        sparse,
    )


def is_bare(table: Table) -> bool:
    return not table.named and isinstance(table.store, MatrixStore)


def weighted_rows(table: Table, weights: Floats | None) -> tuple[Table, Floats]:
    """The rows that count, and their weights: weight 0 is the same as being left out."""
    if weights is None:
        return table, np.ones(table.n_rows)
    rows = np.flatnonzero(weights > 0)
    return (table, weights) if len(rows) == table.n_rows else (table.take(rows), weights[rows])
