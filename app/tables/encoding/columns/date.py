"""A date gives a trend in days, waves over its cycles, and an indicator if many rows share it."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from app.tables.column import Column
from app.tables.encoding.base import Batch, Cells, FeatureNames, Flags, Output, SingleColumnEncoder
from app.tables.encoding.block_statistics import BlockStatistics
from app.tables.encoding.calendar import CalendarCounts, Cycle
from app.tables.encoding.findings import Findings
from app.tables.encoding.profile import Profile
from app.tables.encoding.sparse import Indicators
from app.tables.parsing.cells import Floats
from app.tables.parsing.date_reader import DateReader, Moments
from app.tables.parsing.dates import DAY, parse_iso_date, puts_year_first

_SUMMER_TIME = 3600
_FEW_DATES = 500


@dataclass(frozen=True)
class DateEncoder(SingleColumnEncoder):
    name: ClassVar[str] = "date"
    rank: ClassVar[int] = 3

    reader: DateReader
    mean: float
    cycles: list[Cycle]
    shared_dates: list[float]  # sorted. Any other date, such as one to forecast, has no indicator
    in_utc: bool = False  # rather than by the clock as written
    offsets: list[float] = field(default_factory=list)  # from UTC, of the training times
    profile: Profile | None = None

    @staticmethod
    def infer_reader(column: Column) -> DateReader:
        return DateReader.infer(column)

    @staticmethod
    def statistics(
        name: str, column: Column, reader: DateReader, weights: Floats | None
    ) -> DateStatistics:
        return DateStatistics.of(name, column, reader, weights)

    def feature_names(self) -> FeatureNames:
        dense = [":trend", *(label for cycle in self.cycles for label in cycle.labels)]
        moments = (np.array(self.shared_dates) * 1e3).astype(np.int64).astype("datetime64[ms]")
        if self.reader.time_of_day:
            sparse = [text[11:] for text in np.datetime_as_string(moments, "s").tolist()]
        else:
            sparse = np.datetime_as_string(moments, "auto").tolist()
        return FeatureNames(
            [(self.column, label) for label in dense],
            [(self.column, f"={label}") for label in sparse],
            n_scalable=1,
        )

    def encode(self, batch: Batch, output: Output) -> None:
        moments = self._read_plain(batch) or self.reader.read(batch.column(self.column))
        seconds = moments.instants if self.in_utc else moments.clocks
        trend, empty, findings = seconds / DAY, np.isnan(seconds), output.findings
        if empty.any():
            findings.add_empty(self.column, empty, self.profile.empty[0] if self.profile else None)
        if output.check and self.profile and (outside := self.profile.outside(trend[:, None])):
            findings.outside[self.column] = outside[0]
        if moments.offsets is not None and any(map(self._is_new_zone, np.unique(moments.offsets))):
            message = (
                "Times in {columns} are in another zone than in training, and count by their "
                "clock as written. Convert them, if they are of the same place."
            )
            findings.remark("time_zone", message, self.column)
        output.append(np.where(empty, self.mean, trend))
        for cycle in self.cycles:
            waves = cycle.waves.take(cycle.steps(np.nan_to_num(seconds)).astype(np.intp), axis=0)
            waves[empty] = 0.0  # the centre of every cycle
            output.append(waves)
        if self.shared_dates:
            known = np.array(self.shared_dates)
            positions = np.searchsorted(known[:-1], seconds)
            positions[known[positions] != seconds] = -1
            output.sparse.append(Indicators(positions, len(known)))

    def encode_row(self, cells: Cells, row: int, dense: list[Any], flags: Flags) -> int:
        takes_iso, low, high, waves, positions = self._for_rows
        seconds, offset = parse_iso_date(cells[self.column][row])
        if not takes_iso or (offset == offset and self._is_new_zone(offset)):
            raise ValueError
        if self.in_utc and offset == offset:
            seconds -= offset
        dense.append(seconds / DAY)
        if not low <= dense[-1] <= high:
            flags.append(("outside", self.column, row))
        for period, step, table in waves:
            dense += table[int(seconds % period // step)].tolist()
        return positions.get(seconds, -1)

    def describe(self) -> dict[str, dict[str, Any]]:
        entry: dict[str, Any] = {
            "mean": self.mean,
            "date_format": self.reader.date_format,
            "cycles": list(map(asdict, self.cycles)),
            "clock": "utc" if self.in_utc else "local",
            "time_of_day": self.reader.time_of_day,
        }
        entry |= {"occasions": self.shared_dates} if self.shared_dates else {}
        return {self.column: entry | (self.profile.describe()[0] if self.profile else {})}

    def _read_plain(self, batch: Batch) -> Moments | None:
        """Dates in ISO 8601. Of many, Polars is the quicker reader."""
        cells, takes_iso = batch.plain_cells(self.column), self._for_rows[0]
        if (
            not (cells and takes_iso)
            or len(cells) > _FEW_DATES
            or batch.table.origin.options.date_format
        ):
            return None
        try:
            clocks, offsets = map(np.array, zip(*map(parse_iso_date, cells), strict=True))
        except KeyError, TypeError, ValueError:
            return None
        return Moments(clocks, None if np.isnan(offsets).all() else offsets)

    @cached_property
    def _for_rows(self) -> tuple[bool, float, float, list[Any], dict[float, int]]:
        takes_iso = not self.reader.time_of_day and not puts_year_first(self.reader.date_format)
        low, high = self.profile.limits[:, 0].tolist() if self.profile else (-np.inf, np.inf)
        waves = [(cycle.period, cycle.step, cycle.waves) for cycle in self.cycles]
        return takes_iso, low, high, waves, {date: i for i, date in enumerate(self.shared_dates)}

    def _is_new_zone(self, offset: float) -> bool:
        return bool(self.offsets) and all(abs(offset - o) > _SUMMER_TIME for o in self.offsets)


@dataclass(frozen=True)
class DateStatistics:
    column: str
    reader: DateReader
    trend: BlockStatistics
    calendar: CalendarCounts
    offsets: set[float]

    @classmethod
    def of(
        cls, name: str, column: Column, reader: DateReader, weights: Floats | None
    ) -> DateStatistics:
        clocks, offsets = reader.read(column)
        zones = set() if offsets is None else set(np.unique(offsets[~np.isnan(offsets)]).tolist())
        trend = BlockStatistics.of(clocks[:, None] / DAY, True, weights)
        return cls(name, reader, trend, CalendarCounts.of(clocks), zones)

    def __add__(self, other: DateStatistics) -> DateStatistics:
        trend, calendar = self.trend + other.trend, self.calendar + other.calendar
        return DateStatistics(
            self.column, self.reader, trend, calendar, self.offsets | other.offsets
        )

    def encoder(self, findings: Findings) -> DateEncoder | None:
        trend = self.trend
        if not trend.counts[0]:
            return None
        if trend.n_empty[0]:
            findings.n_filled[self.column] = int(trend.n_empty[0])
        span = round(float(trend.tails.high[0] - trend.tails.low[0]) * DAY, 3)
        if self.reader.time_of_day:
            span = np.inf  # they stand for any day
            findings.remark("times_of_day", "Read as times of day: {columns}.", self.column)
        return DateEncoder(
            self.column,
            self.reader,
            float(trend.means[0]),
            self.calendar.cycles(span),
            self.calendar.shared_dates(),
            offsets=sorted(self.offsets),
            profile=trend.profile(),
        )
