"""Parquet and Arrow, which bring their own types."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from app.errors import Invalid
from app.tables.column import Origin
from app.tables.io.sizes.arrow import FILE_MARK, arrow_extent
from app.tables.io.sizes.declared import damaged
from app.tables.options import ReadOptions
from app.tables.parsing.cells import quote
from app.tables.table import Table

# Polars knows no zone such as +05:30, and would refuse the file. Its times are in UTC anyway.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


@contextmanager
def parsing(format_name: str, own_error: type[Exception] = OSError) -> Iterator[None]:
    """The library's own message may quote the file or a path, so it is not passed on."""
    try:
        yield
    except (pl.exceptions.PolarsError, OSError, ValueError, own_error):
        raise damaged(format_name) from None
    except BaseException as error:
        # Each Rust library has a class of its own for a panic, and none can be imported.
        if type(error).__name__ == "PanicException":
            raise damaged(format_name) from None
        raise


def read_parquet(
    content: bytes | Path, options: ReadOptions, rows: slice = slice(None), n_passes: int = 1
) -> Table:
    """Polars may load whole row groups to give a few rows; passes over the columns bound that."""
    with parsing("Parquet"):
        scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        width = scan.collect_schema().len()
        step = max(width // n_passes, 1)
        parts = [
            scan.select(pl.nth(range(start, min(start + step, width))))[rows].collect(
                engine="in-memory"
            )
            for start in range(0, width, step)
        ]
        frame = _simplified(pl.DataFrame([c for part in parts for c in part.get_columns()]))
    first = rows.start or 0
    return Table.from_frame(frame, Origin(options, lambda row: f"row {first + row}"))


def read_arrow(content: bytes, options: ReadOptions) -> Table:
    arrow_extent(io.BytesIO(content))  # refuses sizes that cannot be true
    read = pl.read_ipc if content.startswith(FILE_MARK) else pl.read_ipc_stream
    with parsing("Arrow"):
        frame = _simplified(read(io.BytesIO(content)))
    return Table.from_frame(frame, Origin(options))


def _simplified(frame: pl.DataFrame) -> pl.DataFrame:
    """Types that other formats lack become those that they would hold."""
    if all(dtype in (pl.Float64, pl.Int64, pl.String) for dtype in set(frame.dtypes)):
        return frame
    return pl.DataFrame([_simple(c.alias(""), c.name).alias(c.name) for c in frame.get_columns()])


def _simple(cells: pl.Series, name: str) -> pl.Series:
    if isinstance(cells.dtype, pl.BaseExtension):
        cells = cells.ext.storage()
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        cells = cells.to_physical().cast(pl.Datetime(cells.dtype.time_unit, "UTC"))
    if cells.dtype in (pl.Date, pl.Datetime):
        years = cells.dt.year()
        if years.null_count() > cells.null_count() or not years.is_between(1, 9999).all():
            raise Invalid(
                f"Column {quote(name)} has a date outside the years 1 to 9999. "
                "Check the unit that it was saved in."
            )
    if cells.dtype in (pl.Categorical, pl.Enum, pl.Time):
        return cells.cast(pl.String)
    if isinstance(cells.dtype, pl.Decimal) and cells.dtype.scale == 0:
        return cells.cast(pl.Int128)
    if cells.dtype == pl.Decimal:
        return cells.cast(pl.String).cast(pl.Float64)
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    return cells
