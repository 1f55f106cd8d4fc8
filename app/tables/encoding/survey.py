"""What an encoder learns from the training rows, as statistics that merge across partitions."""

from dataclasses import dataclass
from operator import add

import numpy as np

from app.tables.encoding.base import Statistics
from app.tables.encoding.column_types import COLUMN_TYPES
from app.tables.encoding.schema import Schema, locate
from app.tables.parsing.cells import Floats
from app.tables.table import Table


@dataclass(frozen=True)
class EncoderStatistics:
    """Those of two partitions merge with `+`."""

    schema: Schema
    statistics: list[Statistics]

    def __add__(self, other: EncoderStatistics) -> EncoderStatistics:
        return EncoderStatistics(
            self.schema, list(map(add, self.statistics, other.statistics, strict=True))
        )


def survey(schema: Schema, table: Table, weights: Floats | None) -> EncoderStatistics:
    table, weights = _weighted_rows(table.with_missing(schema.missing), weights)
    batch = locate(table, list(schema.kinds), schema.matrix_width)
    statistics: list[Statistics] = []
    for kind, encoder in COLUMN_TYPES.items():
        if columns := [name for name, its in schema.kinds.items() if its == kind]:
            statistics += encoder.survey(batch, columns, schema.readers, weights)
    return EncoderStatistics(schema, statistics)


def _weighted_rows(table: Table, weights: Floats | None) -> tuple[Table, Floats | None]:
    """The rows that count, and their weights unless all are 1. Weight 0 leaves a row out."""
    if weights is None or (weights == 1).all():
        return table, None
    if weights.all():
        return table, weights
    rows = np.flatnonzero(weights)
    return table.take(rows), weights[rows]
