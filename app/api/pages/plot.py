"""Where a plot's ticks, lines and dots go. The `drawing` macro turns that into SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from app.model.describe import SUFFIXES

LARGEST = 1e280  # Beyond it and its inverse, a margin or a tick could leave float64.
MAX_TICKS = 6
TICK_CHARACTERS = 34  # side by side, on the narrowest screen
MAX_DOTS_ON_A_LINE = 25

Mark = Literal["dots", "line", "second-line", "third-line", "guide"]


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    mark: Mark

    @property
    def is_joined(self) -> bool:
        return self.mark != "dots"

    @property
    def is_dotted(self) -> bool:
        return self.mark == "dots" or (self.mark == "line" and len(self.x) <= MAX_DOTS_ON_A_LINE)


@dataclass(frozen=True)
class Axis:
    """Maps values to 0..1."""

    title: str
    low: float
    high: float
    log: bool
    whole: bool  # Whether it counts, and so has no ticks at fractions.

    @classmethod
    def around(
        cls, title: str, *values: Sequence[float], log: bool = False, whole: bool = False
    ) -> Self:
        scaled = [math.log10(v) if log else v for part in values for v in part if v > 0 or not log]
        limit = math.log10(LARGEST) if log else LARGEST
        scaled = [value for value in scaled if abs(value) <= limit]
        low, high = min(scaled, default=0), max(scaled, default=0)
        margin = (high - low) / 50 or (0.2 if log else abs(high) / 10 or 1)
        # Any narrower, and the ticks could not be told apart.
        margin = max(margin, 1e-8 if log else max(abs(high) * 1e-8, 1 / LARGEST))
        return cls(title, low - margin, high + margin, log, whole)

    def place(self, value: float) -> float | None:
        """None for a value that lies off the axis."""
        if self.log and value <= 0:
            return None
        place = ((math.log10(value) if self.log else value) - self.low) / (self.high - self.low)
        return place if 0 <= place <= 1 else None

    def labels(self) -> dict[str, float]:
        """Each with its place, and few enough not to touch."""
        placed = [(text, at) for text, tick in self.ticks() if (at := self.place(tick))]
        width = sum(len(text) + 1 for text, _ in placed)
        return dict(placed[:: math.ceil(width / TICK_CHARACTERS) or 1])

    def ticks(self) -> list[tuple[str, float]]:
        values = [tick for tick in self._round_values() if not (self.whole and tick % 1)]
        least = 1e3 if self.log or max(map(abs, values), default=0) >= 1e4 else math.inf
        return [(_short(tick, least), tick) for tick in values]

    def _round_values(self) -> list[float]:
        if not self.log:
            return _round_numbers(self.low, self.high)
        if self.high - self.low < 1:
            return _round_numbers(10**self.low, 10**self.high)
        powers = range(math.floor(self.low), math.floor(self.high) + 1)
        multiples = (1, 2, 5) if self.high - self.low < 2 else (1,)
        stride = math.ceil(len(powers) / MAX_TICKS)
        return [m * 10.0**power for power in powers if power % stride == 0 for m in multiples]


class PercentAxis(Axis):
    def ticks(self) -> list[tuple[str, float]]:
        return [(f"{100 * tick:.8g}%", tick) for tick in self._round_values()]


class TimeAxis(Axis):
    """Of seconds since 1970. Its ticks are years, months, days, or times on the clock."""

    def ticks(self) -> list[tuple[str, float]]:
        ends = np.array([self.low, self.high]).astype("datetime64[s]")
        units: Any = "YMDhms"
        for unit in units:
            first, last = ends.astype(f"datetime64[{unit}]").astype(int).tolist()
            if last - first > 2:
                break
        moments = np.arange(first + 1, last + 1, math.ceil((last - first) / MAX_TICKS) or 1)
        moments = moments.astype(f"datetime64[{unit}]")
        texts = np.datetime_as_string(moments, "m" if unit == "h" else unit).tolist()
        seconds = moments.astype("datetime64[s]").astype(float).tolist()
        return [(text.rpartition("T")[2], at) for text, at in zip(texts, seconds, strict=True)]


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series]

    def points(self, series: Series) -> list[tuple[float, float]]:
        """In percent, from the top left."""
        places = zip(map(self.x.place, series.x), map(self.y.place, series.y), strict=True)
        return [
            (round(100 * x, 2), round(100 - 100 * y, 2))
            for x, y in places
            if x is not None and y is not None
        ]


def _round_numbers(low: float, high: float) -> list[float]:
    least_step = (high - low) / MAX_TICKS
    unit = 10.0 ** math.floor(math.log10(least_step))
    step = next(m * unit for m in (1, 2, 5, 10) if m * unit >= least_step)
    return [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _short(tick: float, least_with_suffix: float) -> str:
    for size, suffix in (*SUFFIXES, (1e3, "k")):
        if max(size, least_with_suffix) <= abs(tick) < 1000 * size and tick % (size / 10) == 0:
            return f"{tick / size:g}{suffix}"
    return f"{tick:.10g}".replace("e-0", "e-").replace("e+", "e")
