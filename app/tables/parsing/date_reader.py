"""How a column of dates is written: settled in training, stored, and applied to every cell."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from app.tables.column import Column, cached
from app.tables.parsing.cells import EMPTY_MARKS, Cell, Floats
from app.tables.parsing.conventions import choose_conventions
from app.tables.parsing.dates import (
    DAY,
    DAY_FIRST,
    MONTH_FIRST,
    Moment,
    from_counts,
    parse_date,
    parse_time,
    puts_year_first,
)
from app.tables.parsing.numbers import parse_number, parse_quantity
from app.tables.parsing.plain_numbers import plain_numbers

if TYPE_CHECKING:
    import polars as pl

_EMPTY = Moment(np.nan)
_ISO_FORMATS = ["%Y-%m-%d"] + [
    f"%Y-%m-%d{gap}%H:%M:%S%.f{zone}" for gap in "T " for zone in ("", "%#z")
]
_NOT_A_DATE = (
    "is not a date or a time like the rest. Correct it, give its pattern as `date_format`, "
    "or, if the column does not hold dates, fit with its kind in `types`."
)
_OPEN_ORDER = (
    "could have the day or the month first, and the other rows do not settle it, or go against "
    f"training. Set `date_format` to {DAY_FIRST} or {MONTH_FIRST}."
)


class Moments(NamedTuple):
    """A column of `Moment`s, NaN where empty."""

    clocks: Floats
    offsets: Floats | None = None  # if any cell has a zone

    @property
    def instants(self) -> Floats:
        """In UTC. A time without a zone is taken for it."""
        return self.clocks if self.offsets is None else self.clocks - np.nan_to_num(self.offsets)


@dataclass(frozen=True)
class DateReader:
    date_format: str | None = None  # for cells that read both ways
    time_of_day: bool = False
    durations_from: float | None = None  # a cell such as 36:00:00 is that long after this moment

    @classmethod
    def infer(cls, column: Column) -> DateReader:
        given = column.origin.options.date_format
        if _at_once(column, given) is not None:
            return cls()
        filled = (cell for cell in column.distinct[0] if not column.origin.marks.is_gap(cell))
        if 2 * sum(are_times := [parse_time(cell) is not None for cell in filled]) > len(are_times):
            return cls(time_of_day=True)
        formats = [given] if given else [DAY_FIRST, MONTH_FIRST]
        codes = column.distinct[1]
        unread = {
            form: np.array([not each for each in _moments(column, form)], bool)[codes]
            for form in formats
        }
        complete = [form for form in formats if not unread[form].any()]
        if not complete:
            raise column.error_at(min(unread.values(), key=np.count_nonzero), _NOT_A_DATE)
        return cls(complete[0] if len(complete) == 1 else None)

    def read(self, column: Column) -> Moments:
        moments = _read(column, self)
        return moments._replace(clocks=moments.clocks % DAY) if self.time_of_day else moments

    def _without_date(self, cell: Cell) -> Moment | None:
        if self.durations_from is None:
            return parse_time(cell) if self.time_of_day else None
        quantity = parse_quantity(cell, ".")
        is_duration = quantity is not None and quantity.spelling == "clock"
        return Moment(self.durations_from + quantity.value) if quantity and is_duration else None


@cached
def _read(column: Column, reader: DateReader) -> Moments:
    given = column.origin.options.date_format
    if (moments := _at_once(column, given or reader.date_format)) is not None:
        return moments
    cells, codes = column.distinct
    usual = given or reader.date_format
    readings = {}
    for form in [given] if given else dict.fromkeys(filter(None, (usual, DAY_FIRST, MONTH_FIRST))):
        dated = zip(_moments(column, form), cells, strict=True)
        readings[form] = found = [each or reader._without_date(cell) for each, cell in dated]
        if form == usual and all(found):
            break
    by_cell = list(zip(*readings.values(), strict=True))
    if not all(map(any, by_cell)):
        raise column.error_at(~np.array(list(map(any, by_cell)))[codes], _NOT_A_DATE)
    clocks = {form: [each and each.clock for each in found] for form, found in readings.items()}
    chosen = choose_conventions(column, clocks, lambda _: usual, _OPEN_ORDER)
    pairs = np.array([found[i] for found, i in zip(by_cell, chosen, strict=True)]).reshape(-1, 2)
    return Moments(pairs[codes, 0], None if np.isnan(pairs[:, 1]).all() else pairs[codes, 1])


@cached
def _moments(column: Column, date_format: str) -> list[Moment | None]:
    """The distinct cells under one format."""

    def parse(cell: Cell) -> Moment | None:
        if column.origin.marks.is_gap(cell):
            return _EMPTY
        if moment := parse_date(cell, date_format):
            return moment
        count = parse_number(cell, ".")
        seconds = np.nan if count is None else from_counts(np.array([count])).item()
        return None if np.isnan(seconds) else Moment(seconds)

    return list(map(parse, column.distinct[0]))


def _at_once(column: Column, date_format: str | None) -> Moments | None:
    """The fast path, where neither a format nor marks of the user's could change a cell."""
    if column.origin.marks.given and len(column.origin.marks.given) > 1:
        return None
    if column.text_series is not None and puts_year_first(date_format):
        return None
    if (moments := machine_dates(column)) is not None:
        return moments
    if date_format not in (None, DAY_FIRST, MONTH_FIRST):
        return None
    if (counts := plain_numbers(column)) is None:
        return None
    seconds = from_counts(counts)
    return Moments(seconds) if (np.isnan(seconds) == np.isnan(counts)).all() else None


@cached
def machine_dates(column: Column) -> Moments | None:
    """Dates that Polars holds as such, or can read at once because all are in ISO 8601."""
    text = column.text_series
    if text is not None and any(cell[4:5] != "-" for cell in column.first):
        return None
    cells = column.series if text is None else _cast_iso(text)
    if cells is None or cells.dtype.to_python() not in (date, datetime):
        return None
    if not getattr(cells.dtype, "time_zone", None):
        return Moments(_microseconds(cells) / 1e6)
    if text is None:
        clocks = cells.dt.replace_time_zone(None)
    elif (clocks := _cast_iso(text.str.replace(r"\s*([Zz]|UTC|[+-][\d:]+)$", ""))) is None:  # type: ignore[assignment]
        return None
    offsets = (_microseconds(clocks) - _microseconds(cells)) / 1e6
    return Moments(_microseconds(clocks) / 1e6, offsets.round())


def _microseconds(cells: pl.Series) -> Floats:
    return cells.dt.epoch("us").to_numpy()


def _cast_iso(text: pl.Series) -> pl.Series | None:
    def cast(some: pl.Series, iso: str) -> pl.Series | None:
        cells = some.str.to_datetime(iso, strict=False, time_unit="us")
        return cells if cells.null_count() == some.null_count() else None

    text = text.replace(list(EMPTY_MARKS), None)
    first = text.drop_nulls().head(1)
    # Polars alone would take 24-03-01 for a day in the year 24.
    if first.is_empty() or not all(s.str.contains(r"^\d{4}-").all() for s in (first, text)):
        return None
    return next((cast(text, iso) for iso in _ISO_FORMATS if cast(first, iso) is not None), None)
