"""Columns under the names that a file gives them, which may be blank or repeated."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from app.tables.column import Origin
from app.tables.limits import check_width
from app.tables.parsing.cells import quote
from app.tables.stores import FrameStore, PatchedStore, Store
from app.tables.table import Table

if TYPE_CHECKING:
    import polars as pl


def column_names(header: list[str]) -> list[str]:
    check_width(len(header))
    return [cell.strip() or f"unnamed_{i}" for i, cell in enumerate(header, start=1)]


def named_table(
    frame: pl.DataFrame, names: list[str], origin: Origin, faults: Mapping[str, str] | None = None
) -> Table:
    """`faults` says why a column cannot be used. So does a name that two different columns have."""
    check_width(len(names))
    faults, first = dict(faults or {}), dict[str, int]()
    for at, name in enumerate(names):
        earlier = first.setdefault(name, at)
        if earlier != at and not frame.to_series(earlier).equals(frame.to_series(at)):
            faults.setdefault(
                name,
                f"The header repeats the name {quote(name)}, in columns {earlier + 1} and "
                f"{at + 1}. Give each column a name of its own, or leave them out with `ignore`.",
            )
    if len(first) < len(names):
        frame = frame[:, list(first.values())]
    frame.columns = list(first)
    store: Store = FrameStore(frame)
    if faults:
        store = PatchedStore(store, frame.height, faults=faults)
    return Table(store, list(first), range(frame.height), origin)
