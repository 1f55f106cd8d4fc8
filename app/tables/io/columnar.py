"""Parquet and Arrow, which bring their own types."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import polars as pl

from app.errors import Invalid, RidgedError, Unparsable
from app.tables.column import Origin
from app.tables.io.names import named_table
from app.tables.io.periods import period_starts
from app.tables.io.sizes.arrow import FILE_MARK, arrow_extent
from app.tables.io.sizes.declared import damaged
from app.tables.io.trial_read import can_be_read, open_reader
from app.tables.options import ReadOptions
from app.tables.parsing.cells import quote
from app.tables.table import Table

# Polars knows no zone such as +05:30, and would refuse the file.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
_OFFSET = re.compile(r"([+-]\d\d):?(\d\d)")


@contextmanager
def parsing(format_name: str, own_errors: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """The library's own message may quote the file or a path, so it is not passed on."""
    try:
        yield
    except BaseException as error:
        is_fault = isinstance(error, (pl.exceptions.PolarsError, OSError, ValueError, *own_errors))
        is_told = isinstance(error, RidgedError | MemoryError)
        # Each Rust library has a class of its own for a panic, and none can be imported.
        if (is_fault and not is_told) or type(error).__name__ == "PanicException":
            raise damaged(format_name) from None
        raise


def read_parquet(
    content: bytes | Path, options: ReadOptions, rows: slice = slice(None), n_passes: int = 1
) -> Table:
    """Polars may load whole row groups to give a few rows; passes over the columns bound that."""
    first = rows.start or 0
    origin = Origin(options, lambda row: f"row {first + row}")
    try:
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
            frame = pl.DataFrame([cells for part in parts for cells in part.get_columns()])
            return _table(frame, frame.columns, origin, {})
    except Unparsable:
        return _by_column("read_parquet", content, "Parquet", origin, rows)


def read_arrow(content: bytes, options: ReadOptions) -> Table:
    arrow_extent(io.BytesIO(content))  # refuses sizes that cannot be true
    is_file = content.startswith(FILE_MARK)
    try:
        with parsing("Arrow"):
            frame = (pl.read_ipc if is_file else pl.read_ipc_stream)(io.BytesIO(content))
            return _table(frame, frame.columns, Origin(options), {})
    except Unparsable:
        function = "read_ipc" if is_file else "read_ipc_stream"
        return _by_column(function, content, "Arrow", Origin(options))


def _by_column(
    function: str,
    content: bytes | Path,
    format_name: str,
    origin: Origin,
    rows: slice = slice(None),
) -> Table:
    """Polars gives up a whole file for a repeated name, or one column of a type that it lacks."""
    from arro3.core import ChunkedArray

    with parsing(format_name, (Exception,)):  # arro3 raises no narrower class
        reader = open_reader(function, content)
        fields = [reader.schema.field(at) for at in range(len(reader.schema))]
        names = [field.name for field in fields]
        lacked = [at for at, field in enumerate(fields) if not _is_known(field)]
        is_explained = lacked or len(set(names)) < len(names)
        if not (is_explained and can_be_read(function, content, rows.stop)):
            raise damaged(format_name)
        batches, start = [], 0
        for batch in reader:
            first = max((rows.start or 0) - start, 0)
            start += batch.num_rows
            if first < batch.num_rows:
                batches.append(batch.slice(first, batch.num_rows - first))
            if rows.stop is not None and start >= rows.stop:
                break
        n_rows = min(start, rows.stop or start) - (rows.start or 0)
        columns = [
            pl.repeat(None, n_rows, eager=True)
            if at in lacked
            else pl.Series(ChunkedArray([batch.column(at) for batch in batches], field))[:n_rows]
            for at, field in enumerate(fields)
        ]
    faults = {
        names[at]: f"Column {quote(names[at])} has a type that is not read here, such as a union, "
        "an interval or a decimal of over 38 digits. Convert it, or leave it out with `ignore`."
        for at in lacked
    }
    return _table(pl.DataFrame({str(at): c for at, c in enumerate(columns)}), names, origin, faults)


def _is_known(field: Any) -> bool:
    from arro3.core import ChunkedArray

    with suppress(Unparsable), parsing(""):
        pl.Series(ChunkedArray([], field))
        return "Decimal256" not in str(field.type)  # which fails only once it has cells
    return False


def _table(frame: pl.DataFrame, names: list[str], origin: Origin, faults: dict[str, str]) -> Table:
    """Types that other formats lack become those that they would hold."""
    if not all(dtype in (pl.Float64, pl.Int64, pl.String) for dtype in set(frame.dtypes)):
        columns = {}
        for name, cells in zip(names, frame.get_columns(), strict=True):
            try:
                columns[cells.name] = _simple(cells.alias(""), name)
            except Invalid as error:
                columns[cells.name], faults[name] = cells.clear(len(cells)), str(error)
        frame = pl.DataFrame(columns)
    return named_table(frame, names, origin, faults)


def _simple(cells: pl.Series, name: str) -> pl.Series:
    if isinstance(cells.dtype, pl.BaseExtension):
        kind, metadata = cells.dtype.ext_name(), cells.dtype.ext_metadata()
        cells = cells.ext.storage()
        if kind == "pandas.period":
            cells = period_starts(cells, metadata or "")
    if isinstance(cells.dtype, pl.Datetime) and (zone := cells.dtype.time_zone):
        if offset := _OFFSET.fullmatch(zone):  # as text, which keeps the clock
            minutes = 60 * int(offset[1]) + int(zone[0] + offset[2])
            clock = cells.to_physical().cast(pl.Datetime(cells.dtype.time_unit))
            clock = _simple(clock + timedelta(minutes=minutes), name)
            return clock.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.6f{offset[1]}:{offset[2]}")
        try:
            cells.head(1).dt.hour()
        except pl.exceptions.PolarsError, pl.exceptions.PanicException:  # an unknown zone
            cells = cells.to_physical().cast(pl.Datetime(cells.dtype.time_unit, "UTC"))
    if cells.dtype in (pl.Date, pl.Datetime):
        years = cells.dt.year()
        if years.null_count() > cells.null_count() or not years.is_between(1, 9999).all():
            raise Invalid(
                f"Column {quote(name)} has a date outside the years 1 to 9999. "
                "Check the unit that it was saved in, or leave it out with `ignore`."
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
