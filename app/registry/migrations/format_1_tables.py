"""Format 1's encoder and targets, as format 2 has them, with the constants that it left unsaid."""

from itertools import accumulate, count
from typing import Any

import numpy as np

Plain = dict[str, Any]

DAY = 86_400.0
CYCLES = {"year": (365.2425 * DAY, DAY), "week": (7 * DAY, DAY), "day": (DAY, 60.0)}
SHEET_TIMES_DAY = -25_568  # a workbook's times and durations were counted from 31 December 1899


def migrate(state: Plain) -> Plain:
    old, targets = state["encoder"], state["targets"]
    decimals = dict(targets["decimals"])
    return state | {
        "encoder": {
            "type": "Encoder",
            "kinds": _map(old["columns"]),
            "parts": _parts(old),
            "matrix_width": old["matrix_width"],
            "notices": [{"type": "Notice", **notice} for notice in old["notices"]],
            "dense_order": _dense_order(old),
        },
        "targets": {
            "type": "Targets",
            "names": targets["names"],
            "classes": targets["classes"],
            "readers": _map((name, _reader(decimals.get(name))) for name in targets["names"]),
        },
    }


def _parts(old: Plain) -> list[Plain]:
    numbers, means = _names(old, "number"), old["means"]
    parts: list[Plain] = []
    if numbers:
        decimals = ((name, _reader(mark)) for name, mark in old["decimals"] if name in numbers)
        parts.append(
            {
                "type": "column.number",
                "columns": numbers,
                "means": None if means is None else means[: len(numbers)],
                "readers": _map(decimals),
                "default": _reader(None),
            }
        )
    other_means = iter([] if means is None else means[len(numbers) :].tolist())
    for name in _names(old, "boolean"):
        parts.append({"type": "column.boolean", "column": name, "mean": next(other_means)})
    ends = list(accumulate(map(len, old["levels"])))
    shares = np.split(np.asarray(old["frequencies"]), ends)[:-1]
    for name, levels, its in zip(_names(old, "category"), old["levels"], shares, strict=True):
        parts.append(
            {"type": "column.category", "column": name, "levels": levels, "frequencies": its}
        )
    for name, calendar in zip(_names(old, "date"), old["calendars"], strict=True):
        parts.append(_date(old, name, calendar, next(other_means)))
    for name, text in zip(_names(old, "text"), old["texts"], strict=True):
        parts.append({"type": "column.text", "column": name, "shortest": 2, "longest": 4, **text})
    return parts


def _date(old: Plain, name: str, calendar: list[Any], mean: float) -> Plain:
    return {
        "type": "column.date",
        "column": name,
        "reader": {
            "type": "DateReader",
            "date_format": dict(old["date_formats"]).get(name),
            "durations_from": SHEET_TIMES_DAY * DAY if 0 <= mean - SHEET_TIMES_DAY < 365 else None,
        },
        "mean": mean,
        "cycles": [
            dict(type="Cycle", cycle=c, period=CYCLES[c][0], step=CYCLES[c][1], harmonics=n)  # noqa: C408
            for c, n in calendar
        ],
        "shared_dates": dict(old["occasions"]).get(name, []),
        "in_utc": True,
    }


def _dense_order(old: Plain) -> list[int] | None:
    """The trends of all dates came before the waves of any."""
    if len(old["calendars"]) < 2:
        return None
    positions = count()
    values = [next(positions) for _ in _names(old, "number") + _names(old, "boolean")]
    waves = []
    for calendar in old["calendars"]:
        values.append(next(positions))
        waves += [next(positions) for _, n in calendar for _ in range(2 * n)]
    return values + waves


def _reader(decimal: str | None) -> Plain:
    """A workbook's cell that showed 12% was read as 0.12."""
    return {"type": "NumberReader", "decimal": decimal, "sheet_shares": True}


def _names(old: Plain, kind: str) -> list[str]:
    return [name for name, its in old["columns"] if its == kind]


def _map(pairs: Any) -> Plain:
    return {"type": "map", "items": [list(pair) for pair in pairs]}
