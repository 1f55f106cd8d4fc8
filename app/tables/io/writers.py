"""Replies as tables. Both writers can be called chunk by chunk, on the same output."""

import io
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import orjson

from app.errors import Invalid
from app.tables.parsing.cells import canonical_text, quote
from app.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_SIGNED_NUMBER = r"^ *[+-][0-9.,]+([eE][+-]?[0-9]+)? *$"
_FEW_COLUMNS, _FEW_VALUES = 20, 20_000
END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def write_csv(
    output: IO[bytes],
    columns: Mapping[str, Any],
    source: Table | None = None,
    keep: Sequence[str] = (),
    *,
    first: bool = True,
) -> None:
    """The `keep` columns of `source`, then `columns`. Only the first chunk has the header."""
    if not keep and (rows := _few_floats([*columns.values()])):
        output.write(_recalled_header(tuple(columns)) + rows if first else rows)
        return
    import polars as pl

    cells = _gather(columns, source, keep)
    if first:
        output.write(_header([each.name for each in cells]))
    safe = [_defused(each) if each.dtype == pl.String else each for each in cells]
    # Not straight to the output, since Polars would hide that a failure is a full disk.
    pl.DataFrame(safe).write_csv(chunk := io.BytesIO(), include_header=False)
    output.write(chunk.getvalue())


def _few_floats(columns: list[Any]) -> bytes | None:
    """The rows that Polars would write, without the millisecond that it takes to start."""
    if len(columns) > _FEW_COLUMNS or not 0 < len(columns[0]) * len(columns) <= _FEW_VALUES:
        return None
    if not all(getattr(cells, "dtype", None) == np.float64 for cells in columns):
        return None
    matrix = np.ascontiguousarray(np.transpose(columns))
    sizes = np.abs(matrix)
    if not ((sizes == 0) | ((sizes >= 1e-4) & (sizes < 1e15))).all():
        return None  # The two spell exponents differently.
    text = orjson.dumps(matrix, option=orjson.OPT_SERIALIZE_NUMPY)
    return text[2:-2].replace(b"],[", b"\n") + b"\n"


def _header(names: Sequence[str]) -> bytes:
    import polars as pl

    row = _defused(pl.Series(names, dtype=pl.String)).to_frame().transpose()
    return row.write_csv(include_header=False).encode()


_recalled_header = lru_cache(maxsize=64)(_header)


def write_arrow(
    output: IO[bytes],
    columns: Mapping[str, Any],
    source: Table | None = None,
    keep: Sequence[str] = (),
    *,
    first: bool = True,
    last: bool = True,
    file: bool = False,
) -> None:
    """The same as an Arrow stream, or with `file` as an Arrow file, which is always whole."""
    import polars as pl

    frame = pl.DataFrame(_gather(columns, source, keep, in_chunks=not (first and last)))
    write = frame.write_ipc if file else frame.write_ipc_stream
    write(chunk := io.BytesIO(), compat_level=pl.CompatLevel.oldest())
    data = memoryview(chunk.getvalue())
    # A stream starts with a marker, the length of its schema, and the schema.
    start = 0 if first else 8 + int.from_bytes(data[4:8], "little")
    output.write(data[start : None if last else -len(END_OF_STREAM)])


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
    if not (runs := text.str.contains(_FORMULA)).any():
        return text.alias(name)
    runs &= ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(runs.fill_null(False), text).alias(name)
