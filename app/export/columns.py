"""From typed columns to features. A feature is NaN where the service would refuse its cell."""

from collections.abc import Callable, Mapping
from itertools import zip_longest
from typing import Any

import numpy as np

from app.export.features import Features, Indicators
from app.export.graph import Tensor, look_up, op, side_by_side, waves, where
from app.export.levels import level_positions
from app.tables.encoding.columns.boolean import BooleanEncoder
from app.tables.encoding.columns.category import CategoryEncoder
from app.tables.encoding.columns.date import DateEncoder
from app.tables.encoding.columns.number import NumberEncoder
from app.tables.encoding.encoder import Encoder
from app.tables.parsing.dates import DAY
from app.tables.parsing.missing import marks_of

Missing = list[str] | None
Encoded = list[Tensor | Indicators]  # blocks of dense features, and sparse ones


def encode(encoder: Encoder, inputs: Mapping[str, Tensor] | Tensor) -> Features:
    """From a tensor for each column, or from one matrix of the number columns."""
    parts: Encoded = []
    for part in encoder.parts:
        cells = (
            inputs
            if isinstance(inputs, Tensor)
            else side_by_side(*(inputs[name] for name in part.columns))
        )
        parts += ENCODERS[type(part)](part, cells, encoder.missing)
    sparse = [each for each in parts if isinstance(each, Indicators)]
    blocks = [each for each in parts if isinstance(each, Tensor)]
    dense = side_by_side(*blocks or [sparse[0].positions.unsqueeze(1).cast().between(0, 0, axis=1)])
    if encoder.dense_order:
        dense = dense.take(encoder.dense_order, axis=1)
    return Features(dense, encoder.n_dense, sparse)


def _numbers(encoder: NumberEncoder, values: Tensor, missing: Missing) -> Encoded:
    values = _unmarked(values, missing)
    readers = (encoder.readers.get(name, encoder.default) for name in encoder.columns)
    # Each column's first substitute at once, then each one's second. NaN equals nothing.
    for pairs in zip_longest(*(r.substitutes.items() for r in readers), fillvalue=(None, None)):
        written, meant = np.array(pairs, float).T
        values = where(values.equals(written), meant, values)
    if encoder.means is None:
        return [values]
    empty = op("IsNaN", values)
    indicators = [empty.take(encoder.gappy, axis=1).cast()] if encoder.gappy else []
    return [where(empty, encoder.means, values), *indicators]


def _boolean(encoder: BooleanEncoder, values: Tensor, missing: Missing) -> Encoded:
    values = _unmarked(values, missing)
    truths = where(values.equals(0.0) | values.equals(1.0), values, np.nan)
    return [where(op("IsNaN", values), encoder.mean, truths)]


def _category(encoder: CategoryEncoder, cells: Tensor, missing: Missing) -> Encoded:
    return [Indicators(level_positions(encoder, cells.ravel(), missing), encoder.frequencies)]


def _date(encoder: DateEncoder, seconds: Tensor, _: Missing) -> Encoded:
    empty = op("IsNaN", seconds)
    if encoder.reader.time_of_day:
        seconds = _remainder(seconds, DAY)
    features: Encoded = [where(empty, encoder.mean, seconds / float(DAY))]
    for cycle in encoder.cycles:
        within, k = _remainder(seconds, cycle.period), np.arange(1.0, cycle.harmonics + 1)
        angles = (within - _remainder(within, cycle.step)) * (2 * np.pi * k / cycle.period)
        features.append(where(empty, 0.0, waves(angles) / k.repeat(2)))
    if known := {float(date): i for i, date in enumerate(encoder.shared_dates)}:
        positions = look_up(seconds.ravel(), known, len(known))
        features.append(Indicators(positions, np.zeros(len(known))))
    return features


def _unmarked(values: Tensor, missing: Missing) -> Tensor:
    for mark in sorted(marks_of(tuple(missing or ())).numbers):
        values = where(values.equals(mark), np.nan, values)
    return values


def _remainder(values: Tensor, divisor: float) -> Tensor:
    """Python's `%`, which is not negative before 1970 either."""
    remainder = op("Mod", values, float(divisor), fmod=1)
    return where(remainder < 0.0, remainder + float(divisor), remainder)


ENCODERS: dict[type, Callable[[Any, Tensor, Missing], Encoded]] = {
    NumberEncoder: _numbers,
    BooleanEncoder: _boolean,
    CategoryEncoder: _category,
    DateEncoder: _date,
}
