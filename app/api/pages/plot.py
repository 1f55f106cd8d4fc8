"""Lines and dots on two axes, drawn by pygal as bare SVG that the page's style sheet colours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self
from xml.etree.ElementTree import Element

from markupsafe import Markup

from app.model.describe import SUFFIXES

LARGEST = 1e280  # Beyond it and its inverse, a margin or a tick could leave float64.
MAX_TICKS = 7
MAX_DOTS_ON_A_LINE = 25


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    mark: Literal["dots", "line", "second-line", "guide"]


@dataclass(frozen=True)
class Axis:
    """Maps values to 0..1. pygal's own scales cannot mix linear with log, and hang on ranges
    near the limits of float64."""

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

    def ticks(self) -> list[float]:
        if not self.log:
            return _round_numbers(self.low, self.high)
        if self.high - self.low < 1:
            return _round_numbers(10**self.low, 10**self.high)
        powers = range(math.floor(self.low), math.floor(self.high) + 1)
        multiples = (1, 2, 5) if self.high - self.low < 2.5 else (1,)
        stride = math.ceil(len(powers) / MAX_TICKS)
        return [m * 10.0**power for power in powers if power % stride == 0 for m in multiples]

    def labels(self) -> list[dict[str, float | str]]:
        places = {tick: self.place(tick) for tick in self.ticks() if not (self.whole and tick % 1)}
        return [{"value": at, "label": _short(tick)} for tick, at in places.items() if at]


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    x: Axis
    y: Axis
    series: Sequence[Series]

    def svg(self) -> Markup:
        """Holds numbers and our own axis titles only: users' text goes through the template."""
        import pygal

        chart = pygal.XY(
            width=480,
            height=320,
            margin=8,
            spacing=8,
            range=(0, 1),
            xrange=(0, 1),
            x_title=self.x.title,
            y_title=self.y.title,
            x_labels=self.x.labels(),
            y_labels=self.y.labels(),
            style=pygal.style.Style(label_font_size=12, title_font_size=13),
            truncate_label=-1,
            show_legend=False,
            disable_xml_declaration=True,
            css=[],
            js=[],
        )
        for series in self.series:
            places = zip(map(self.x.place, series.x), map(self.y.place, series.y), strict=True)
            points = [point for point in places if None not in point]
            joined = series.mark != "dots"
            dotted = not joined or (series.mark != "guide" and len(points) <= MAX_DOTS_ON_A_LINE)
            chart.add(None, points, stroke=joined, show_dots=dotted, dots_size=2.6)
        chart.add_xml_filter(self._leave_to_the_page)
        return Markup(chart.render())

    def _leave_to_the_page(self, svg: Element) -> Element:
        """Drops pygal's script, styles and tooltips, which the content security policy forbids."""
        for parent in list(svg.iter()):
            for child in list(parent):
                if child.tag in ("defs", "desc", "title") or "style" in child.attrib:
                    parent.remove(child)
        for index, series in enumerate(self.series):
            for group in svg.iterfind(f".//g[@class='series serie-{index} color-{index}']"):
                group.set("class", f"mark-{series.mark}")
        svg.attrib.update({"role": "img", "aria-label": self.title})
        return svg


def _round_numbers(low: float, high: float) -> list[float]:
    least_step = (high - low) / MAX_TICKS
    unit = 10.0 ** math.floor(math.log10(least_step))
    step = next(m * unit for m in (1, 2, 5, 10) if m * unit >= least_step)
    return [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _short(tick: float) -> str:
    for size, suffix in (*SUFFIXES, (1e3, "k")):
        if size <= abs(tick) < 1000 * size and tick % (size / 10) == 0:
            return f"{tick / size:g}{suffix}"
    return f"{tick:.10g}".replace("e-0", "e-").replace("e+", "e")
