"""The tables of several files as one, whose messages still name each row's file and line."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from typing import Any

import numpy as np
import polars as pl

from app.errors import Invalid, Notice
from app.tables.column import Cells, Origin
from app.tables.io.notices import merge_notices
from app.tables.io.records import check_omitted
from app.tables.parsing.cells import Indices, normalize, quote, quote_list
from app.tables.stores import FrameStore, ListStore, PatchedStore, Store
from app.tables.table import Table


@dataclass(frozen=True)
class Piece:
    table: Table
    file: str
    omits_empty: bool  # as JSON rows may, so that a column that it lacks is an empty one


def joined(pieces: Sequence[Piece]) -> Table:
    """The first file names the columns, as it does when the files are read one by one."""
    notices = merge_notices(notice for piece in pieces for notice in piece.table.notices)
    pieces = [piece for piece in pieces if piece.table.n_rows] or pieces[:1]
    tables = [piece.table for piece in pieces]
    if len(tables) == 1:
        return replace(tables[0], notices=notices)
    naming = [piece.table for piece in pieces if piece.omits_empty] if pieces[0].omits_empty else []
    names = list(dict.fromkeys(chain(tables[0].names, *(table.names for table in naming))))
    marks = tuple(sorted({mark for table in tables for mark in table.origin.decimal_marks}))
    # Text with decimal commas says most about how the joined text is to be read.
    leading = next((t.origin for t in tables if t.origin.decimal_marks == (",",)), tables[0].origin)
    decimal = leading.options.decimal or ("," if leading.decimal_marks == (",",) else ".")
    n_rows = sum(table.n_rows for table in tables)
    n_held = sum(table.n_rows * len(table.names) for table in tables)
    if naming:
        check_omitted(len(names), n_rows * len(names) - n_held)

    columns, faults, spellings = {}, {}, {}
    for name in names:
        try:
            spellings[name] = [_spelling(piece, name) for piece in pieces]
            columns[name] = _stacked(tables, spellings[name], decimal)
        except Invalid as error:
            faults[name] = str(error)
    is_frame = all(isinstance(cells, pl.Series) for cells in columns.values())
    store: Store = FrameStore(pl.DataFrame(columns)) if is_frame and columns else ListStore(columns)
    if faults:
        store = PatchedStore(store, n_rows, faults=faults)

    lineage = _Lineage([(table.origin, table.rows) for table in tables], spellings, store.cells)
    origin = replace(
        leading,
        place=lineage.place,
        all_text=any(table.origin.all_text for table in tables),
        decimal_marks=marks,
        percent_cells=frozenset().union(*(table.origin.percent_cells for table in tables)),
        reread=lineage.reread if is_frame and any(t.origin.reread for t in tables) else None,
    )
    table = Table(store, names, range(n_rows), origin)
    table.notices = notices + _extra_column_notices(pieces, names)
    return table


class _Lineage:
    """Where the rows came from, without holding on to their tables."""

    def __init__(
        self,
        origins: list[tuple[Origin, range | Indices]],
        spellings: dict[str, list[str | None]],
        cells: Callable[[str], Any],
    ) -> None:
        self._origins, self._spellings, self._cells = origins, spellings, cells
        self._starts = [0, *accumulate(len(rows) for _, rows in origins)]

    def place(self, row: int) -> str:
        at = bisect_right(self._starts, row - 1) - 1
        origin, rows = self._origins[at]
        return origin.place(int(rows[row - 1 - self._starts[at]]) + 1)

    def reread(self, name: str) -> pl.Series:
        cells: pl.Series = self._cells(name)
        if not cells.dtype.is_numeric():
            return cells
        return pl.concat(
            origin.reread(its).gather(np.asarray(rows)).alias("")
            if origin.reread and its
            else cells.slice(start, len(rows)).cast(pl.String)
            for (origin, rows), its, start in zip(
                self._origins, self._spellings[name], self._starts, strict=False
            )
        )


def _spelling(piece: Piece, name: str) -> str | None:
    found = piece.table.find(name)
    if found is None and not piece.omits_empty:
        raise Invalid(
            f"{quote(piece.file)} has no column {quote(name)}, which the first file has. "
            f"{piece.table.suggestion(name)} Give the files the same columns, or leave it out "
            "with `ignore`."
        )
    return found


def _stacked(tables: list[Table], names: list[str | None], decimal: str) -> Cells:
    """Cells of one type keep it. Otherwise they meet as text, or as JSON's values."""
    columns: list[Any] = [
        [None] * table.n_rows if name is None else table.store.cells(name)
        for table, name in zip(tables, names, strict=True)
    ]
    if not all(isinstance(cells, pl.Series) for cells in columns):
        return [
            *chain.from_iterable(c.to_list() if isinstance(c, pl.Series) else c for c in columns)
        ]
    types = {cells.dtype for cells in columns} - {pl.Null()}
    if len(types) <= 1 or all(dtype.is_numeric() for dtype in types):
        frames: list[pl.DataFrame] = [cells.to_frame() for cells in columns]
        return pl.concat(frames, how="vertical_relaxed").to_series()
    texts = []
    for table, name in zip(tables, names, strict=True):
        column = table.column(name or "")
        column.check_flat()
        text = pl.Series(column.written).cast(pl.String).alias("")
        is_typed = column.name in table.store.numeric_names
        texts.append(text.str.replace(".", decimal, literal=True) if is_typed else text)
    return pl.concat(texts)


def _extra_column_notices(pieces: Sequence[Piece], names: list[str]) -> list[Notice]:
    known = set(map(normalize, names))
    all_names = dict.fromkeys(name for piece in pieces for name in piece.table.names)
    extra = [name for name in all_names if normalize(name) not in known]
    if not extra:
        return []
    message = f"Left out, since the first file does not have them: {quote_list(extra)}."
    return [Notice("extra_columns", message)]
