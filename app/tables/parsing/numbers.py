"""A number as people write it: `1,234.5`, `(12)`, `7%`, `$250K`, `40.7 kg`, `1:05:09`, `<0.5`."""

import re
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from app.tables.parsing.cells import Cell, is_empty

EXACT_INTEGERS = 2.0**53

_CURRENCY = (
    r"(?:US|R|A|C|NZ|HK)?\$|[€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|kr\.?|Rs\.?|zł|Kč"
)
_CURRENCY_SIGN = re.compile(_CURRENCY)
_SAME_CURRENCY = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "Rs": "₹"}
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞)", re.IGNORECASE)
# It has a digit, and starts with no word longer than a currency's code.
_COULD_BE_SPELLED = re.compile(r"(?![^\W\d_]{4})\D*\d")
_LONGEST_NUMBER, _LONGEST_QUANTITY = 1_000, 50
_TO_ONES = str.maketrans("23456789", "1" * 8)  # leaves few distinct shapes to try
_ASCII_SIGNS = str.maketrans("−–－＋．，％￥", "---+.,%¥")

_POWERS = {"k": 3, "thousand": 3, "m": 6, "mm": 6, "mn": 6, "mio": 6, "million": 6}
_POWERS |= {"b": 9, "bn": 9, "billion": 9, "t": 12, "tn": 12, "trillion": 12}
_MAGNITUDE = re.compile(
    rf"(?P<digits>.*\d)(?P<suffix>\s?(?i:{'|'.join(_POWERS)}))\.?(?P<rest>\s?(?:{_CURRENCY})?\)?)"
)
# Without a currency, other spellings are metres, bytes, tonnes or kelvins.
_BARE_MAGNITUDE = re.compile(r"k|K|M|B| k|\s?(?i:bn|mio|thousand|[mb]illion|trillion)")
_LETTER = r"(?:[^\W\d_]|[°\"'″′])"
_UNIT = re.compile(
    rf"(?P<digits>.*?[\d.])\s?(?P<unit>/?{_LETTER}{{1,12}}(?:[./ ·^]{{1,2}}{_LETTER}{{1,8}}){{0,2}}"
    r"(?:(?<=[mst])\^?[23])?)\.?"
)
_ORDINAL = re.compile(r"\d+(st|nd|rd|th)", re.IGNORECASE)
_FEET = re.compile(r"(\d)\s?(?:['’′]|ft)\s?(\d\d?(?:\.\d+)?)\s?(?:[\"”″]|''|in)?")
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d{1,6}) days?,? \+?|(?P<minus>-))?(?P<digits>\d{1,6}(?::[0-5]\d){1,2})"
    r"(?P<fraction>[.,]\d+)?"
)
_AMOUNT = r"(\d{1,9}(?:\.\d+)?)"
_SPANS = re.compile(
    rf"p?(?:{_AMOUNT} ?d(?:ays?)?,? ?)?t?(?:{_AMOUNT} ?h(?:(?:ou)?rs?)?,? ?)?"
    rf"(?:{_AMOUNT} ?m(?:in(?:ute)?s?)?,? ?)?(?:{_AMOUNT} ?s(?:ec(?:ond)?s?)?)?"
)
SECONDS_IN = {"d": 86_400.0, "h": 3_600.0, "min": 60.0, "s": 1.0}
_SAME_UNIT = {"day": "d", "hr": "h", "hour": "h", "minute": "min", "sec": "s", "second": "s"}
_SAME_UNIT |= {"yr": "year", "m²": "m2", "m³": "m3", '"': "in", "inch": "in", "inche": "in"}
_LIMIT = re.compile(r"(?:[<>]=?|[≤≥~≈])\s?(?P<after>.+)|(?P<before>.*[\dkKM%])\s?\+(?P<rest>.*)")


class Quantity(NamedTuple):
    value: float
    unit: str = ""  # a currency, `%`, or a word such as `kg`
    spelling: str = "plain"  # its key in `SPELLINGS`


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    # Groups of two before the last three are the Indian way.
    grouped = rf"[1-9]\d{{0,2}}(?:[{grouping}'’_\s]\d{{3}})+|[1-9]\d?(?:[{grouping}]\d\d)+,\d{{3}}"
    return re.compile(
        rf"(?P<sign>[+-]?)\s?(?:(?P<before>{_CURRENCY})\s?(?P<inner_sign>-?))?"
        rf"(?=[{decimal}]?\d)(?P<whole>{grouped}|\d*)(?:[{decimal}](?P<fraction>\d*))?"
        rf"(?P<exponent>[eE][+-]?\d{{1,4}})?\s?(?P<after>%|{_CURRENCY})?(?P<last_sign>-?)"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _plain(text: str, decimal: str) -> tuple[float, str] | None:
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    parts = _PATTERNS[decimal].fullmatch(text)
    if parts is None:
        return (np.inf, "") if _INFINITY.fullmatch(text) else None
    sign = parts["sign"] + (parts["inner_sign"] or "") + parts["last_sign"]
    if len(sign) > 1:
        return None
    whole = parts["whole"] if parts["whole"].isdecimal() else re.sub(r"\D", "", parts["whole"])
    unit = (parts["before"] or parts["after"] or "").rstrip(".")
    value = float(f"{sign}{whole}.{parts['fraction'] or 0}{parts['exponent'] or ''}")
    return value, _SAME_CURRENCY.get(unit, unit)


def _with_magnitude(text: str, decimal: str) -> tuple[float, str] | None:
    parts = _MAGNITUDE.fullmatch(text)
    if not parts or not (read := _plain(parts["digits"] + parts["rest"], decimal)):
        return None
    if not read[1] and not _BARE_MAGNITUDE.fullmatch(parts["suffix"]):
        return None
    return float(Decimal(repr(read[0])).scaleb(_POWERS[parts["suffix"].strip().lower()])), read[1]


def _with_unit(text: str, decimal: str) -> tuple[float, str] | None:
    parts = _UNIT.fullmatch(text)
    if not parts or _ORDINAL.fullmatch(text) or not (read := _plain(parts["digits"], decimal)):
        return None
    unit = re.sub(r"[ .^]", "", parts["unit"])
    if not re.fullmatch(r"[mM](W|Wh|V|J|Pa)", unit):  # where case tells milli from mega
        unit = unit.lower().removesuffix("s") if len(unit) > 2 else unit.lower()
    return read[0], read[1] + _SAME_UNIT.get(unit, unit)


def _in_feet(text: str, decimal: str) -> tuple[float, str] | None:
    parts = _FEET.fullmatch(text)
    return parts and (12 * int(parts[1]) + float(parts[2]), "in")


def _on_a_clock(text: str, decimal: str) -> tuple[float, str] | None:
    """In the unit of the last part, which is right whether 3:45 is m:ss or h:mm."""
    if not (parts := _CLOCK.fullmatch(text)):
        return None
    digits = parts["digits"].split(":")
    if parts["days"] and len(digits) < 3:
        return None
    whole = sum(int(part) * 60**power for power, part in enumerate(reversed(digits)))
    value = float(f"{parts['minus'] or ''}{whole}.{(parts['fraction'] or '.0')[1:]}")
    return value + SECONDS_IN["d"] * int(parts["days"] or 0), "s"


def _in_spans(text: str, decimal: str) -> tuple[float, str] | None:
    if not (parts := _SPANS.fullmatch(text.lower())) or not any(parts.groups()):
        return None
    if not text.lower().startswith("p") and sum(map(bool, parts.groups())) < 2:
        return None  # `5 m` has a unit like any other
    pairs = zip(parts.groups(), SECONDS_IN.values(), strict=True)
    return sum(float(amount or 0) * seconds for amount, seconds in pairs), "s"


def _as_limit(text: str, decimal: str) -> tuple[float, str] | None:
    if not (parts := _LIMIT.fullmatch(text)):
        return None
    inner = parts["after"] or parts["before"] + parts["rest"]
    reads = (parse(inner, decimal) for parse in SPELLINGS.values() if parse is not _as_limit)
    return next(filter(None, reads), None)


# Each gives a value and its unit. The first that fits a cell reads it.
SPELLINGS: dict[str, Callable[[str, str], tuple[float, str] | None]] = {
    "plain": _plain,
    "magnitude": _with_magnitude,
    "unit": _with_unit,
    "feet": _in_feet,
    "clock": _on_a_clock,
    "spans": _in_spans,
    "limit": _as_limit,
}


def parse_quantity(cell: Cell, decimal: str) -> Quantity | None:
    """A filled cell under this decimal mark, or None if it is no number."""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return Quantity(float(Decimal(cell)))  # float() alone fails on a huge integer
    if not isinstance(cell, str) or len(cell) > _LONGEST_NUMBER:
        return None
    text = cell.strip().removeprefix("'").translate(_ASCII_SIGNS)
    for spelling, parse in SPELLINGS.items():
        if read := parse(text, decimal):
            return Quantity(*read, spelling)
        if len(text) > _LONGEST_QUANTITY or not _COULD_BE_SPELLED.match(text):
            break
    return None


def parse_number(cell: Cell, decimal: str) -> float | None:
    """A plain number alone: NaN if the cell is empty, None if it is anything else."""
    if is_empty(cell):
        return np.nan
    quantity = parse_quantity(cell, decimal)
    return quantity.value if quantity and quantity.spelling == "plain" else None


def is_number(cell: Cell) -> bool:
    return not is_empty(cell) and any(parse_number(cell, mark) is not None for mark in ".,")


def is_sign(unit: str) -> bool:
    """A currency or a percent sign, which any number may carry."""
    return unit == "%" or _CURRENCY_SIGN.fullmatch(unit) is not None


def are_of_time(units: Collection[str]) -> bool:
    """Whether these units make one kind of duration. Beside hours, `m` is minutes."""
    return len(units) > 1 and {*units} <= {"m", *SECONDS_IN}


def marks_shown_by(cells: list[str]) -> tuple[str, ...]:
    """The decimal marks that at least one of these cells cannot be read without."""
    marked = {cell.translate(_TO_ONES) for cell in cells if "." in cell or "," in cell}
    readings = ([mark for mark in ".," if parse_number(cell, mark) is not None] for cell in marked)
    return tuple(sorted({marks[0] for marks in readings if len(marks) == 1}))
