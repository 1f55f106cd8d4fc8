"""Parquet and Arrow, which bring their own types."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from app.errors import Unparsable
from app.tables.column import Origin
from app.tables.options import ReadOptions
from app.tables.table import Table


@contextmanager
def parsing(format_name: str) -> Iterator[None]:
    """The library's own message may quote the file or a path, so it is not passed on."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError):
        raise Unparsable(
            f"The file cannot be read as {format_name}: it is damaged, cut short, repeats a column "
            "name or is in another format. Save it again, or send it under its real type."
        ) from None


def scan_parquet(content: bytes | Path) -> pl.LazyFrame:
    source = io.BytesIO(content) if isinstance(content, bytes) else content
    return pl.scan_parquet(source, glob=False, hive_partitioning=False)


def read_parquet(content: bytes | Path, options: ReadOptions, rows: slice = slice(None)) -> Table:
    with parsing("Parquet"):
        frame = _simplified(scan_parquet(content)[rows].collect())
    first = rows.start or 0
    return Table.from_frame(frame, Origin(options, lambda row: f"row {first + row}"))


def read_arrow(content: bytes, options: ReadOptions) -> Table:
    read = pl.read_ipc if content.startswith(b"ARROW1") else pl.read_ipc_stream
    with parsing("Arrow"):
        frame = _simplified(read(io.BytesIO(content)))
    return Table.from_frame(frame, Origin(options))


def _simplified(frame: pl.DataFrame) -> pl.DataFrame:
    """Types that other formats lack become those that they would hold."""
    if all(dtype in (pl.Float64, pl.Int64, pl.String) for dtype in set(frame.dtypes)):
        return frame
    return pl.DataFrame([_simple(cells) for cells in frame.get_columns()])


def _simple(cells: pl.Series) -> pl.Series:
    if cells.dtype in (pl.Categorical, pl.Enum, pl.Time):
        return cells.cast(pl.String)
    if cells.dtype == pl.Decimal:
        return cells.cast(pl.String).cast(pl.Float64)
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    return cells


def parquet_spans(path: Path, partition_bytes: int) -> list[range]:
    with parsing("Parquet"):
        scan = scan_parquet(path)
        n_rows = scan.select(pl.len()).collect().item()
        row_bytes = sum(8 if dtype.is_numeric() else 32 for dtype in scan.collect_schema().dtypes())
    step = max(partition_bytes // max(row_bytes, 1), 1)
    return [range(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
