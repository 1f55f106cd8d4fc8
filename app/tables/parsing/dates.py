"""A date, a period or a time of day as people write it, and as programs count it."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from typing import NamedTuple

import numpy as np

from app.tables.parsing.cells import Cell, Floats, canonical_text, is_empty

DAY = 86_400.0
DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for length in (3, 4, len(name))
}
_MONTHS |= {f"q{n}": 3 * n - 2 for n in (1, 2, 3, 4)} | {f"{n}q": 3 * n - 2 for n in (1, 2, 3, 4)}
_MONTHS |= {"h1": 1, "h2": 7}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_TIME = (
    r"(?P<hour>\d\d?)(?=:| ?[ap]\.?m)(?::(?P<minute>\d\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<utc>z|utc|gmt)?"
    r"(?:(?P<zone>[+-]\d\d):?(?P<zone_minute>\d\d)?)?"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FULL_YEAR = r"(?P<year>[12]\d{3})"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_DAYS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?|[a-z]{3,9})[-/.](?P<day>\d\d?)",
    rf"(?P<first>\d\d?)[-/](?P<then>\d\d?)[-/]{_YEAR}",
    # Dots mean day first. A short year needs the padded form: 1.2.10 is a version.
    r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
    r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
    rf"{_DAY}[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    rf"{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
)
SHORT_MONTH = re.compile(rf"{_NAME}(?:[-/ ]| ?['’])(?P<year>\d\d)")  # or a month and its day
# A period is read as its first day.
_PERIODS = (
    rf"{_FULL_YEAR}[-/](?P<month>\d\d)",
    rf"(?P<month>\d\d?(?=/)|\d\d(?=-)|[a-z]{{3,9}})(?:[-/ ]|[.,] |(?<=[a-z])){_FULL_YEAR}",
    SHORT_MONTH.pattern,
    rf"{_FULL_YEAR}[-/ ]?{_NAME}",
    rf"{_FULL_YEAR}[- ]?m(?P<month>\d\d?)",
    rf"{_FULL_YEAR}年(?P<month>\d\d?)月",
    rf"{_FULL_YEAR}[-/ .:_]?(?P<month>q[1-4]|h[12])",
    rf"(?P<month>q[1-4]|h[12])(?:[-/ ]| ?['’]|(?=[12]\d{{3}})){_YEAR}",
    rf"(?P<month>[1-4]q)[- ]?{_YEAR}",
    rf"{_FULL_YEAR}[- ]?w(?P<week>\d\d?)",
    r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)/\d{4}-\d\d-\d\d",
)
_AT_TIME = rf"(?:(?:t|,? |,? at ){_TIME})?"
_LAYOUTS = [re.compile(_WEEKDAY + layout + _AT_TIME) for layout in _DAYS + _PERIODS]
_ANY_LAYOUT = re.compile(
    re.sub(r"\?P<\w+>", "?:", f"{_WEEKDAY}(?:{'|'.join(_DAYS + _PERIODS)}){_AT_TIME}")
)
_TIME_ALONE = re.compile(_TIME)
_EPOCH = datetime(1970, 1, 1)
_LONGEST_DATE = 100

# How programs count time, by the size of the count: from, below, counts a second, and at zero.
_COUNTS = (
    (1e4, 1e5, 1 / DAY, -25_569 * DAY),  # a spreadsheet's days
    (1e8, 2.0**32, 1.0, 0.0),
    (2.0**32, 1e13, 1e3, 0.0),
    (1e13, 1e16, 1e6, 0.0),
    (1e16, 1e19, 1e9, 0.0),
)


class Moment(NamedTuple):
    clock: float  # seconds since 1970, on the clock as written
    offset: float = np.nan  # of that clock from UTC in seconds, if the cell has a zone


def parse_date(cell: Cell, date_format: str) -> Moment | None:
    """A filled cell, or None if it is no date.

    A cell that is not in `date_format` may be in any usual spelling; the format then only says
    whether the day comes before the month.
    """
    text = canonical_text(cell)
    if len(text) > _LONGEST_DATE or not any(map(str.isdigit, text)):
        return None
    if date_format not in (DAY_FIRST, MONTH_FIRST):
        with suppress(ValueError):
            return _moment(datetime.strptime(text, date_format))
    with suppress(ValueError):
        return parse_iso_date(text)
    with suppress(ValueError, OverflowError):
        return _in_usual_spelling(" ".join(text.lower().split()), _day_first(date_format))
    return None


def parse_iso_date(text: str) -> Moment:
    """The same for ISO 8601 alone, quickly. Raises ValueError on any other text."""
    if text[4:11:3] not in ("--", "--T", "-- "):
        raise ValueError
    return _moment(datetime.fromisoformat(text))


def parse_time(cell: Cell) -> Moment | None:
    """A time of day, as that time on the first day of 1970."""
    if isinstance(cell, str) and (match := _TIME_ALONE.fullmatch(cell.strip().lower())):
        with suppress(ValueError):
            return _at_time(_EPOCH, match.groupdict())
    return None


def from_counts(counts: Floats) -> Floats:
    """Seconds since 1970, from serial dates and epoch times. NaN where a count is neither."""
    seconds, sizes = np.full(len(counts), np.nan), np.abs(counts)
    for low, high, per_second, zero in _COUNTS:
        fits = (low <= (counts if zero else sizes)) & (sizes < high)
        seconds[fits] = (counts[fits] / per_second + zero).round(3 if zero else 6)
    # The first weeks of 1970 are small numbers even in milliseconds.
    whole_days = np.fmod(counts, 1e3 * DAY, where=sizes < 2.0**32, out=np.ones(len(counts))) == 0
    seconds[whole_days] = counts[whole_days] / 1e3
    return seconds


def puts_year_first(date_format: str | None) -> bool:
    """Only such a format, as %Y-%d-%m, can give ISO dates another meaning."""
    return date_format is not None and date_format.startswith("%Y")


def is_date(cell: Cell, date_format: str | None) -> bool:
    formats = [date_format] if date_format else [DAY_FIRST, MONTH_FIRST]
    return not is_empty(cell) and any(parse_date(cell, each) is not None for each in formats)


def _moment(written: datetime) -> Moment:
    offset = written.utcoffset()
    if offset is None:
        return Moment((written - _EPOCH).total_seconds())
    return Moment((written.replace(tzinfo=None) - _EPOCH).total_seconds(), offset.total_seconds())


def _day_first(date_format: str) -> bool | None:
    """None if the format does not tell how its author would write 3 April in digits."""
    day, month = date_format.find("%d"), date_format.find("%m")
    return None if min(day, month) < 0 or puts_year_first(date_format) else day < month


def _in_usual_spelling(text: str, day_first: bool | None) -> Moment | None:
    if not _ANY_LAYOUT.fullmatch(text):  # One try rules out the many cells that are words.
        return None
    parts = next(filter(None, (layout.fullmatch(text) for layout in _LAYOUTS))).groupdict()
    if "first" in parts:
        if day_first is None:
            return None
        parts["day"], parts["month"] = (parts["first"], parts["then"])[:: 1 if day_first else -1]
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX does
    if "week" in parts:
        day = date.fromisocalendar(year, int(parts["week"]), 1)
    else:
        month = _MONTHS.get(parts["month"]) or int(parts["month"])
        day = date(year, month, int(parts.get("day", 1)))
    midnight = datetime(day.year, day.month, day.day)
    return _at_time(midnight, parts) if parts["hour"] else _moment(midnight)


def _at_time(day: datetime, parts: dict[str, str]) -> Moment:
    hour = int(parts["hour"])
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    written = day.replace(hour=hour, minute=int(parts["minute"] or 0))
    written += timedelta(seconds=float((parts["second"] or "0").replace(",", ".")))
    if zone := parts["zone"] or (parts["utc"] and "+00"):
        offset = timedelta(hours=int(zone), minutes=int(zone[0] + (parts["zone_minute"] or "0")))
        written = written.replace(tzinfo=timezone(offset))
    return _moment(written)
