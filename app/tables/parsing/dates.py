"""Dates as people write them, read as seconds since 1970. A time with a zone becomes UTC."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING

import numpy as np

from app.tables.column import Column, cached
from app.tables.parsing.cells import Cell, Floats, canonical_text, is_empty

if TYPE_CHECKING:
    import polars as pl

DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for length in (3, 4, len(name))
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = (
    r"(?:(?:t|,? |,? at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?:z|utc|gmt)?(?:(?P<zone>[+-]\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_LAYOUTS = [
    re.compile(_WEEKDAY + layout + _TIME)
    for layout in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?|[a-z]{3,9})[-/.](?P<day>\d\d?)",
        rf"(?P<first>\d\d?)[-/](?P<then>\d\d?)[-/]{_YEAR}",
        # Dots mean day first. A short year needs the padded form: 1.2.10 is a version.
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"{_DAY}[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
        rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<year>[12]\d{3})[-/](?P<month>\d\d)",
        r"(?P<month>\d\d?(?=/)|[a-z]{3,9})[-/ ](?P<year>[12]\d{3})",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
    )
]
_ISO_FORMATS = ["%Y-%m-%d"] + [
    f"%Y-%m-%d{gap}%H:%M:%S%.f{zone}" for gap in "T " for zone in ("", "%#z")
]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST_DATE = 100


def parse_date(cell: Cell, date_format: str) -> float | None:
    """Seconds since 1970: NaN if the cell is empty, None if it is no date.

    A cell that is not in `date_format` may be in any usual spelling; the format then only says
    whether the day comes before the month.
    """
    text = canonical_text(cell)
    if not text:
        return np.nan
    if len(text) > _LONGEST_DATE:
        return None
    moment = None
    if date_format not in (DAY_FIRST, MONTH_FIRST):
        moment = _in_format(text, date_format)
    if moment is None:
        moment = _in_usual_spelling(" ".join(text.lower().split()), _day_first(date_format))
    return None if moment is None else _seconds(moment)


def parse_iso_date(text: str) -> float:
    """The same for ISO 8601 alone, quickly. Raises ValueError on any other text."""
    if text[4:8:3] != "--":
        raise ValueError
    return _seconds(datetime.fromisoformat(text))


def puts_year_first(date_format: str | None) -> bool:
    """Only such a format, as %Y-%d-%m, can give ISO dates another meaning."""
    return date_format is not None and date_format.startswith("%Y")


def is_date(cell: Cell, date_format: str | None) -> bool:
    formats = [date_format] if date_format else [DAY_FIRST, MONTH_FIRST]
    return not is_empty(cell) and any(parse_date(cell, each) is not None for each in formats)


@cached
def read_dates(column: Column, settled: str | None) -> tuple[Floats, str | None]:
    """The column in seconds, NaN where empty, and its format if one had to be chosen.

    `settled` is the format found in training. It is kept unless the cells rule it out.
    """
    given = column.origin.options.date_format
    overrides_iso = column.text_series is not None and puts_year_first(given or settled)
    if not overrides_iso and (seconds := machine_dates(column)) is not None:
        return seconds, None
    cells, codes = column.distinct
    readings = {}
    for date_format in [given] if given else filter(None, (settled, DAY_FIRST, MONTH_FIRST)):
        readings[date_format] = reading = [parse_date(cell, date_format) for cell in cells]
        if date_format in (given, settled) and None not in reading:
            return np.array(reading)[codes], date_format
    complete = {form: np.array(read) for form, read in readings.items() if None not in read}
    if not complete:
        unread = [
            np.array([s is None for s in reading], bool)[codes] for reading in readings.values()
        ]
        raise column.error_at(
            min(unread, key=np.count_nonzero),
            "is not a date like the rest. Correct it, give its pattern as `date_format`, "
            "or, if the column does not hold dates, fit with its kind in `types`.",
        )
    (date_format, seconds), *others = complete.items()
    if not others:
        return seconds[codes], date_format
    differs = (seconds != others[0][1]) & ~np.isnan(seconds)
    if differs.any():
        raise column.error_at(
            differs[codes],
            "could have the day or the month first, and no other row settles it. "
            f"Set `date_format` to {DAY_FIRST} or {MONTH_FIRST}.",
        )
    return seconds[codes], None


@cached
def machine_dates(column: Column) -> Floats | None:
    """Dates that Polars holds as such, or can read at once because all are in ISO 8601."""
    cells = column.series if column.text_series is None else _cast_iso(column.text_series)
    if cells is None or cells.dtype.to_python() not in (date, datetime):
        return None
    seconds: Floats = cells.dt.epoch("us").to_numpy() / 1e6
    return seconds


def _cast_iso(text: pl.Series) -> pl.Series | None:
    def cast(some: pl.Series, iso: str) -> pl.Series | None:
        cells = some.str.to_datetime(iso, strict=False, time_unit="us")
        return cells if cells.null_count() == some.null_count() else None

    first = text.drop_nulls().head(1)
    # Polars alone would take 24-03-01 for a day in the year 24.
    if first.is_empty() or not all(s.str.contains(r"^\d{4}-").all() for s in (first, text)):
        return None
    return next((cast(text, iso) for iso in _ISO_FORMATS if cast(first, iso) is not None), None)


def _seconds(moment: datetime) -> float:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds()


def _day_first(date_format: str) -> bool | None:
    """None if the format does not tell how its author would write 3 April in digits."""
    day, month = date_format.find("%d"), date_format.find("%m")
    return None if min(day, month) < 0 or puts_year_first(date_format) else day < month


def _in_format(text: str, date_format: str) -> datetime | None:
    try:
        return datetime.strptime(text, date_format)
    except ValueError:
        return None


def _in_usual_spelling(text: str, day_first: bool | None) -> datetime | None:
    match = next(filter(None, (layout.fullmatch(text) for layout in _LAYOUTS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if "first" in parts:
        if day_first is None:
            return None
        parts["day"], parts["month"] = (parts["first"], parts["then"])[:: 1 if day_first else -1]
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX does
    try:
        month = _MONTHS.get(parts["month"]) or int(parts["month"])
        day = datetime(year, month, int(parts.get("day", 1)))
        return _at_time(day, parts) if parts["hour"] else day
    except (ValueError, OverflowError):
        return None


def _at_time(day: datetime, parts: dict[str, str]) -> datetime:
    hour = int(parts["hour"])
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    moment = day.replace(hour=hour, minute=int(parts["minute"]))
    moment += timedelta(seconds=float((parts["second"] or "0").replace(",", ".")))
    if zone := parts["zone"]:
        moment -= timedelta(hours=int(zone), minutes=int(zone[0] + (parts["zone_minute"] or "0")))
    return moment
