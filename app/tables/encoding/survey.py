"""What an encoder learns from the training rows, as tallies that merge across partitions."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from app.errors import Notice
from app.tables.encoding.calendar import DateTally
from app.tables.encoding.categories import LevelTally
from app.tables.encoding.ngrams import NgramTally
from app.tables.encoding.scalars import Means
from app.tables.encoding.schema import Schema
from app.tables.parsing.cells import Floats, quote_list
from app.tables.table import Table


@dataclass(frozen=True)
class Survey:
    """Those of two partitions merge with `+`."""

    schema: Schema
    means: Means | None  # of the scalars; None for a bare matrix, which has no empty cells
    dates: dict[str, DateTally] = field(default_factory=dict)
    levels: dict[str, LevelTally] = field(default_factory=dict)
    texts: dict[str, NgramTally] = field(default_factory=dict)

    def __add__(self, other: Survey) -> Survey:
        return Survey(
            self.schema,
            self.means + other.means if self.means and other.means else None,
            {name: tally + other.dates[name] for name, tally in self.dates.items()},
            {name: tally + other.levels[name] for name, tally in self.levels.items()},
            {name: tally + other.texts[name] for name, tally in self.texts.items()},
        )

    def notices(self, kept: set[str]) -> list[Notice]:
        """What an encoder of the `kept` columns drops, merges or takes for free text."""
        notices = []
        if empty := [name for name in self.schema.kinds if name not in kept]:
            notices.append(Notice("empty_column", f"Left out as empty: {quote_list(empty)}."))
        if merged := {name: s for name, t in self.levels.items() if (s := t.merged_spellings())}:
            message = (
                f"In {quote_list(list(merged))}, spellings that differ only in case or spacing are "
                f"one category, such as {quote_list(next(iter(merged.values())))}."
            )
            notices.append(Notice("merged_categories", message))
        if texts := [name for name in self.texts if name in kept]:
            message = (
                f"Read as free text, by its commonest character n-grams: {quote_list(texts)}. "
                "`types` can make a column a category, and `ignore` leaves it out."
            )
            notices.append(Notice("free_text", message))
        return notices


def survey(schema: Schema, table: Table, weights: Floats | None) -> Survey:
    if table.is_bare and set(schema.kinds.values()) <= {"number"}:
        return Survey(schema, None)
    table, weights = weighted_rows(table, weights)
    found = schema.locate(table)
    return Survey(
        schema,
        Means.of(*schema.read_scalars(table, found), weights),
        {n: DateTally.of(schema.seconds(table, found, n)) for n in schema.names_of("date")},
        {n: LevelTally.of(table.column(found[n]), weights) for n in schema.names_of("category")},
        {n: NgramTally.of(table.column(found[n]), weights) for n in schema.names_of("text")},
    )


def weighted_rows(table: Table, weights: Floats | None) -> tuple[Table, Floats]:
    """The rows that count, and their weights: weight 0 is the same as being left out."""
    if weights is None:
        return table, np.ones(table.n_rows)
    if weights.all():
        return table, weights
    rows = np.flatnonzero(weights)
    return table.take(rows), weights[rows]
