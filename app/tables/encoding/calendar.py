"""A date gives a trend, and waves over each cycle that the training dates can show."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from app.tables.encoding.occasions import OccasionTally
from app.tables.parsing.cells import Floats

_DAY = 86_400.0


@dataclass(frozen=True)
class Cycle:
    """Harmonic k gives sin(2πk·phase)/k and cos(2πk·phase)/k.

    The phase is floor((seconds mod period) / step) · step / period. Dividing by k makes a penalty
    or a distance favour smooth shapes, and whole steps let a table stand in for the sines.
    """

    period: float
    step: float
    n_parts: int  # hours, weekdays or months: how many were seen bounds the harmonics
    max_harmonics: int
    min_span: float

    def steps(self, seconds: Any) -> Any:
        return seconds % self.period // self.step

    @cache  # noqa: B019 (the three cycles live as long as the process)
    def waves(self, n_harmonics: int) -> Floats:
        """(steps in a period, 2 · n_harmonics)."""
        k = np.arange(1, n_harmonics + 1)
        starts = np.arange(0, self.period + self.step, self.step)
        angles = np.outer(2 * np.pi * starts / self.period, k)
        return np.stack([np.sin(angles) / k, np.cos(angles) / k], axis=2).reshape(len(starts), -1)


CYCLES = {
    "year": Cycle(365.2425 * _DAY, _DAY, n_parts=12, max_harmonics=2, min_span=330 * _DAY),
    "week": Cycle(7 * _DAY, _DAY, n_parts=7, max_harmonics=3, min_span=13 * _DAY),
    "day": Cycle(_DAY, 60.0, n_parts=24, max_harmonics=4, min_span=1.9 * _DAY),
}


@dataclass(frozen=True)
class DateTally:
    """The span of some dates and the parts of each cycle they fall in; two merge with `+`."""

    first: float
    last: float
    parts_seen: dict[str, set[int]]
    days_of_month: set[int]
    shared: OccasionTally

    @classmethod
    def of(cls, seconds: Floats) -> DateTally:
        seconds, counts = np.unique(seconds[~np.isnan(seconds)], return_counts=True)
        days = np.unique(seconds // _DAY).astype(np.int64).astype("datetime64[D]")
        months = days.astype("datetime64[M]")
        parts = {
            "year": months.astype(np.int64),
            "week": days.astype(np.int64),
            "day": (seconds // 3600).astype(np.int64),
        }
        return cls(
            seconds.min(initial=np.inf),
            seconds.max(initial=-np.inf),
            {name: set(np.unique(parts[name] % c.n_parts).tolist()) for name, c in CYCLES.items()},
            set((days - months).astype(np.int64).tolist()),
            OccasionTally.of(seconds, counts),
        )

    def __add__(self, other: DateTally) -> DateTally:
        return DateTally(
            min(self.first, other.first),
            max(self.last, other.last),
            {name: self.parts_seen[name] | other.parts_seen[name] for name in CYCLES},
            self.days_of_month | other.days_of_month,
            self.shared + other.shared,
        )

    def calendar(self) -> Calendar:
        harmonics = {
            name: min(cycle.max_harmonics, (len(self.parts_seen[name]) - 1) // 2)
            for name, cycle in CYCLES.items()
            if self.last - self.first >= cycle.min_span
        }
        if len(self.days_of_month) <= 7:  # monthly dates fall on every weekday, meaning nothing
            harmonics.pop("week", None)
        return Calendar({name: n for name, n in harmonics.items() if n > 0})


@dataclass(frozen=True)
class Calendar:
    """The waves of one date column. Its trend is a number like any other."""

    harmonics: dict[str, int]

    @property
    def labels(self) -> list[str]:
        return [
            f":{name}_{wave}{k}"
            for name, n in self.harmonics.items()
            for k in range(1, n + 1)
            for wave in ("sin", "cos")
        ]

    def encode(self, seconds: Floats) -> Iterator[Floats]:
        """Blocks of (n, 2 · harmonics). An empty date lies at the centre of every cycle."""
        empty = np.isnan(seconds)
        seconds = np.where(empty, 0.0, seconds)
        for name, n in self.harmonics.items():
            block = CYCLES[name].waves(n).take(CYCLES[name].steps(seconds).astype(np.intp), axis=0)
            block[empty] = 0.0
            yield block

    def encode_one(self, seconds: float) -> list[float]:
        features = []
        for name, n in self.harmonics.items():
            features += CYCLES[name].waves(n)[int(CYCLES[name].steps(seconds))].tolist()
        return features

    def describe(self) -> list[dict[str, Any]]:
        return [
            {
                "cycle": name,
                "period": CYCLES[name].period,
                "step": CYCLES[name].step,
                "harmonics": n,
            }
            for name, n in self.harmonics.items()
        ]


def trend(seconds: Any) -> Any:
    """Days since 1970."""
    return seconds / _DAY
