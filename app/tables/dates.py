"""Dates as people write them, read as seconds since 1970. A time with a zone becomes UTC."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np

from app.tables.cells import Cell, Floats, is_empty, spelling
from app.tables.column import Column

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
_ISO_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST_DATE = 100


def parse_date(cell: Cell, date_format: str) -> float | None:
    """Seconds since 1970: NaN if the cell is empty, None if it is no date.

    A cell that is not in `date_format` may be in any usual spelling; the format then only says
    whether the day comes before the month.
    """
    text = spelling(cell)
    if not text:
        return np.nan
    if len(text) > _LONGEST_DATE:
        return None
    moment = None
    if date_format not in (DAY_FIRST, MONTH_FIRST):
        moment = _in_format(text, date_format)
    if moment is None:
        day_first = date_format.find("%d") < date_format.find("%m")
        moment = _in_usual_spelling(" ".join(text.lower().split()), day_first)
    if moment is None:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds()


def is_date(cell: Cell, date_format: str | None) -> bool:
    formats = [date_format] if date_format else [DAY_FIRST, MONTH_FIRST]
    return not is_empty(cell) and any(parse_date(cell, each) is not None for each in formats)


def read_dates(column: Column, settled: str | None = None) -> tuple[Floats, str | None]:
    """The column in seconds, NaN where empty, and its format if one had to be chosen.

    `settled` is the format found in training. It is kept unless the cells rule it out.
    """
    given = column.origin.options.date_format
    seconds = machine_dates(column) if given is None and settled is None else None
    if seconds is not None:
        return seconds, None
    cells, codes = column.distinct
    readings = {}
    for date_format in [given] if given else filter(None, (settled, DAY_FIRST, MONTH_FIRST)):
        readings[date_format] = reading = [parse_date(cell, date_format) for cell in cells]
        if date_format in (given, settled) and None not in reading:
            return np.array(reading)[codes], date_format
    complete = {form: np.array(read) for form, read in readings.items() if None not in read}
    if not complete:
        unread = [np.array([s is None for s in reading])[codes] for reading in readings.values()]
        raise column.refusal(
            min(unread, key=np.count_nonzero),
            "is not a date like the rest. Correct it, give its pattern as `date_format`, "
            "or, if the column does not hold dates, say so with `types`.",
        )
    (date_format, seconds), *others = complete.items()
    if not others:
        return seconds[codes], date_format
    differs = (seconds != others[0][1]) & ~np.isnan(seconds)
    if differs.any():
        raise column.refusal(
            differs[codes],
            "could have the day or the month first, and no other row settles it. "
            f"Set `date_format` to {DAY_FIRST} or {MONTH_FIRST}.",
        )
    return seconds[codes], None


def machine_dates(column: Column) -> Floats | None:
    """Dates that Polars holds as such, or can read at once because all are in ISO 8601."""
    cells = column.cells
    if isinstance(cells, list | np.ndarray):
        return None
    import polars as pl

    if cells.dtype == pl.String:
        first = cells.drop_nulls().head(1)
        for iso in ("%Y-%m-%d", *_ISO_FORMATS) if first.str.contains(r"^\d{4}-").all() else ():
            if not first.str.to_datetime(iso, strict=False).has_nulls():
                cells = cells.str.to_datetime(iso, strict=False, time_unit="us")
                break
        # Polars takes 24-03-01 for the year 24.
        if cells.dtype == pl.String or not column.cells.str.contains(r"^\d{4}-").all():  # type: ignore[union-attr]
            return None
    if cells.dtype not in (pl.Date, pl.Datetime) or cells.null_count() > column.cells.null_count():  # type: ignore[union-attr]
        return None
    return cells.dt.epoch("us").to_numpy() / 1e6


def _in_format(text: str, date_format: str) -> datetime | None:
    try:
        return datetime.strptime(text, date_format)
    except ValueError:
        return None


def _in_usual_spelling(text: str, day_first: bool) -> datetime | None:
    match = next(filter(None, (layout.fullmatch(text) for layout in _LAYOUTS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if "first" in parts:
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


def parse_unambiguous(cell: str) -> float:
    """Seconds since 1970 of an ISO 8601 date, quickly. Raises ValueError on any other text."""
    if cell[4:8:3] != "--":
        raise ValueError
    moment = datetime.fromisoformat(cell)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds()
