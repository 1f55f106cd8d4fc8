"""A clean table, and ways to write its cells that must give the same model.

Each disguise takes columns and a generator, and returns columns. It leaves alone a column that
another has already turned into text, so any mix of them applies in any order.
"""

from datetime import UTC, date, datetime

MARKS = ["-", ".", "None", "\\N", "#DIV/0!", "n.a.", "..", "<NA>", "NA", "#VALUE!"]


def clean_table(rng, n=60):
    """The target is `y`. Columns `weight` and `age` have gaps."""
    months = rng.integers(0, 120, n).tolist()
    columns = {
        "weight": rng.uniform(20, 90, n).round(1).tolist(),
        "age": rng.integers(18, 80, n).tolist(),
        "price": (rng.integers(100, 900, n) * 1000).tolist(),
        "rate": rng.integers(1, 60, n).tolist(),
        "lap": rng.integers(600, 9000, n).tolist(),
        "rooms": rng.integers(1, 6, n).tolist(),
        "month": [date(1995 + month // 12, 1 + month % 12, 1) for month in months],
        "city": rng.choice(["Oslo", "Lima", "Pune"], n).tolist(),
    }
    signal = [
        w + a + r for w, a, r in zip(*map(columns.get, ("weight", "age", "rate")), strict=True)
    ]
    columns["y"] = (signal + rng.normal(0, 1, n)).round(1).tolist()
    for name in ("weight", "age"):
        for row in rng.choice(n, 4, replace=False):
            columns[name][row] = None
    return columns


def _respelled(name, *spellings):
    def disguise(columns, rng):
        if any(isinstance(cell, str) for cell in columns[name]):
            return columns
        spell = spellings[rng.integers(len(spellings))]
        return columns | {name: [None if cell is None else spell(cell) for cell in columns[name]]}

    return disguise


def _marks(columns, rng):
    cells = [MARKS[rng.integers(len(MARKS))] if c is None else c for c in columns["weight"]]
    return columns | {"weight": cells}


def _sentinels(columns, rng):
    sentinel = [-999, -9999, 999, -99][rng.integers(4)]
    return columns | {"age": [sentinel if cell is None else cell for cell in columns["age"]]}


def _row_numbers(columns, rng):
    name = ["No", "S.No", "Sl. No.", "Serial No.", "Unnamed: 0"][rng.integers(5)]
    return {name: list(range(1, len(columns["y"]) + 1))} | columns


def _epoch_milliseconds(day):
    return str(int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp() * 1000))


DISGUISES = {
    "marks": _marks,
    "sentinels": _sentinels,
    "row numbers": _row_numbers,
    "unit": _respelled("weight", "{} kg".format, "{}kg".format, "{} lbs".format),
    "target unit": _respelled("y", "{} kWh".format, "${}".format),
    "magnitude": _respelled("price", lambda p: f"${p // 1000}K", lambda p: f"{p // 1000}k"),
    "percent": _respelled("rate", "{}%".format),
    "duration": _respelled(
        "lap",
        lambda s: f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}",
        lambda s: f"{s // 3600}h {s // 60 % 60}m {s % 60}s",
        "PT{}S".format,
    ),
    "limit": _respelled("rooms", lambda n: "5+" if n == 5 else n, lambda n: "<=1" if n == 1 else n),
    "period": _respelled(
        "month",
        "{:%YM%m}".format,
        "{:%b-%y}".format,
        "{:%Y-%m-%d}T00:00:00+02:00".format,
        _epoch_milliseconds,
    ),
}
