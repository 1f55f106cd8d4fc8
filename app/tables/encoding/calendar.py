"""The cycles that some dates can show, and the dates that many rows share."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from app.tables.parsing.cells import Floats
from app.tables.parsing.dates import DAY

MAX_SHARED_DATES = 750
_ROWS_PER_SHARED_DATE = 5


@dataclass(frozen=True)
class Cycle:
    """Harmonic k gives sin(2πk·phase)/k and cos(2πk·phase)/k.

    The phase is floor((seconds mod period) / step) · step / period. Dividing by k makes a penalty
    or a distance favour smooth shapes, and whole steps let a table stand in for the sines.
    """

    cycle: str
    period: float
    step: float
    harmonics: int

    @property
    def labels(self) -> list[str]:
        harmonics = range(1, self.harmonics + 1)
        return [f":{self.cycle}_{wave}{k}" for k in harmonics for wave in ("sin", "cos")]

    def steps(self, seconds: Any) -> Any:
        return seconds % self.period // self.step

    @property
    def waves(self) -> Floats:
        """(steps in a period, 2 · harmonics)."""
        return _waves(self.period, self.step, self.harmonics)


# Each cycle at its most harmonics; its months, weekdays or hours; and the span that shows it.
_CYCLES = [
    (Cycle("year", 365.2425 * DAY, DAY, 2), 12, 330 * DAY),
    (Cycle("week", 7 * DAY, DAY, 3), 7, 13 * DAY),
    (Cycle("day", DAY, 60.0, 4), 24, 1.9 * DAY),
]


@dataclass(frozen=True)
class CalendarCounts:
    """The parts of each cycle that some dates fall in; two merge with `+`."""

    parts_seen: list[set[int]]
    days_of_month: set[int]
    rows_by_date: Counter[float] | None  # None once there are too many dates

    @classmethod
    def of(cls, seconds: Floats) -> CalendarCounts:
        seconds, counts = np.unique(seconds[~np.isnan(seconds)], return_counts=True)
        days = np.unique(seconds // DAY).astype(np.int64).astype("datetime64[D]")
        months = days.astype("datetime64[M]")
        parts = zip((months, days, seconds // 3600), _CYCLES, strict=True)
        are_few = len(seconds) <= MAX_SHARED_DATES
        return cls(
            [set(np.unique(its.astype(np.int64) % n).tolist()) for its, (_, n, _) in parts],
            set((days - months).astype(np.int64).tolist()),
            Counter(dict(zip(seconds.tolist(), counts.tolist(), strict=True))) if are_few else None,
        )

    def __add__(self, other: CalendarCounts) -> CalendarCounts:
        rows = None
        if self.rows_by_date is not None and other.rows_by_date is not None:
            rows = self.rows_by_date + other.rows_by_date
        return CalendarCounts(
            [ours | theirs for ours, theirs in zip(self.parts_seen, other.parts_seen, strict=True)],
            self.days_of_month | other.days_of_month,
            None if rows is None or len(rows) > MAX_SHARED_DATES else rows,
        )

    def cycles(self, span: float) -> list[Cycle]:
        """A cycle has k harmonics only if 2k + 1 of its parts occur."""
        is_monthly = len(self.days_of_month) <= 7  # so its weekdays mean nothing
        return [
            replace(cycle, harmonics=min(cycle.harmonics, (len(seen) - 1) // 2))
            for (cycle, _, min_span), seen in zip(_CYCLES, self.parts_seen, strict=True)
            if span >= min_span and len(seen) > 2 and not (is_monthly and cycle.cycle == "week")
        ]

    def shared_dates(self) -> list[float]:
        rows = self.rows_by_date or Counter()
        # The trend alone tells two dates apart.
        is_shared = len(rows) > 2 and rows.total() >= _ROWS_PER_SHARED_DATE * len(rows)
        return sorted(rows) if is_shared else []


@lru_cache(maxsize=32)
def _waves(period: float, step: float, n_harmonics: int) -> Floats:
    k = np.arange(1, n_harmonics + 1)
    starts = np.arange(0, period + step, step)
    angles = np.outer(2 * np.pi * starts / period, k)
    return np.stack([np.sin(angles) / k, np.cos(angles) / k], axis=2).reshape(len(starts), -1)
