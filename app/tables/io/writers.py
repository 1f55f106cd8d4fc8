"""Replies as tables. Both writers can be called chunk by chunk, and their bytes joined."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from app.errors import Invalid
from app.tables.parsing.cells import canonical_text, quote
from app.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_SIGNED_NUMBER = r"^ *[+-][0-9.,]+([eE][+-]?[0-9]+)? *$"
END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def write_csv(
    columns: Mapping[str, Any],
    source: Table | None = None,
    keep: Sequence[str] = (),
    *,
    first: bool = True,
) -> bytes:
    """The `keep` columns of `source`, then `columns`. Only the first chunk has the header."""
    import polars as pl

    cells = _gather(columns, source, keep)
    header = _defused(pl.Series([each.name for each in cells], dtype=pl.String))
    output = io.BytesIO()
    if first:
        header.to_frame().transpose().write_csv(output, include_header=False)
    safe = [_defused(each) if each.dtype == pl.String else each for each in cells]
    pl.DataFrame(safe).write_csv(output, include_header=False)
    return output.getvalue()


def write_arrow(
    columns: Mapping[str, Any],
    source: Table | None = None,
    keep: Sequence[str] = (),
    *,
    first: bool = True,
    last: bool = True,
    file: bool = False,
) -> bytes:
    """The same as an Arrow stream, or with `file` as an Arrow file, which is always whole."""
    import polars as pl

    frame = pl.DataFrame(_gather(columns, source, keep, in_chunks=not (first and last)))
    output = io.BytesIO()
    write = frame.write_ipc if file else frame.write_ipc_stream
    write(output, compat_level=pl.CompatLevel.oldest())
    data = output.getvalue()
    if not first:  # a stream starts with a marker, the length of its schema, and the schema
        data = data[8 + int.from_bytes(data[4:8], "little") :]
    return data if last else data.removesuffix(END_OF_STREAM)


def _gather(
    columns: Mapping[str, Any], source: Table | None, keep: Sequence[str], in_chunks: bool = False
) -> list[pl.Series]:
    gathered = []
    if source is not None:
        for name in dict.fromkeys(source.require(name, "keep") for name in keep):
            if name in columns:
                raise Invalid(
                    f"`keep` names {quote(name)}, which the reply has already. Rename that column."
                )
            column = source.column(name)
            column.check_flat()
            cells = column.written
            if in_chunks and isinstance(cells, list):  # JSON's types may change between chunks
                gathered.append(_as_text(name, cells))
            else:
                gathered.append(_series(name, cells))
    return gathered + [_series(name, cells) for name, cells in columns.items()]


def _series(name: str, cells: Any) -> pl.Series:
    import polars as pl

    if isinstance(cells, list):
        types = set(map(type, cells)) - {type(None)}
        too_large = int in types and any(type(c) is int and abs(c) >= 2**63 for c in cells)
        if types == {int, float} and not too_large:
            return pl.Series(name, cells, dtype=pl.Float64)
        if len(types) != 1 or too_large:
            return _as_text(name, cells)
    return pl.Series(name, np.ascontiguousarray(cells) if isinstance(cells, np.ndarray) else cells)


def _as_text(name: str, cells: list[Any]) -> pl.Series:
    import polars as pl

    text = [
        cell if cell is None or isinstance(cell, str) else canonical_text(cell) for cell in cells
    ]
    return pl.Series(name, text, dtype=pl.String)


def _defused(text: pl.Series) -> pl.Series:
    """An apostrophe before text that a spreadsheet would run as a formula."""
    name, text = text.name, text.alias("")
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(runs.fill_null(False), text).alias(name)
