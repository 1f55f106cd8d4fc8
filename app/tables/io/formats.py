"""Files: which format one is in, what it will take to read, and reading it."""

from pathlib import Path
from typing import Literal

from app.errors import Invalid, Unsupported
from app.tables.io.charset import as_utf8
from app.tables.io.csv_dialect import sniff
from app.tables.io.packed import Content, bytes_of, opened, size_of
from app.tables.io.records import read_ndjson
from app.tables.io.sizes.arrow import arrow_extent
from app.tables.io.sizes.declared import parquet_extent, workbook_bytes
from app.tables.io.totals import without_totals
from app.tables.options import ReadOptions
from app.tables.parsing.cells import quote
from app.tables.table import Table

Format = Literal["csv", "tsv", "ndjson", "parquet", "arrow", "xlsx"]

MEDIA_TYPES: dict[str, Format] = {
    "text/csv": "csv",
    "application/csv": "csv",
    "text/tab-separated-values": "tsv",
    "application/x-ndjson": "ndjson",
    "application/jsonl": "ndjson",
    "application/vnd.apache.parquet": "parquet",
    "application/x-parquet": "parquet",
    "application/vnd.apache.arrow.stream": "arrow",
    "application/vnd.apache.arrow.file": "arrow",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
}
EXTENSIONS: dict[str, Format] = {
    "csv": "csv",
    "txt": "csv",
    "tsv": "tsv",
    "tab": "tsv",
    "ndjson": "ndjson",
    "jsonl": "ndjson",
    "parquet": "parquet",
    "pq": "parquet",
    "arrow": "arrow",
    "arrows": "arrow",
    "feather": "arrow",
    "ipc": "arrow",
    "xlsx": "xlsx",
    "xlsm": "xlsx",
}
DELIMITERS: dict[Format, str] = {"csv": ",", "tsv": "\t"}
# A cell as read, as a number or a code, and as a feature.
_CELL_BYTES = 40


def format_of_media_type(media_type: str) -> Format:
    found = MEDIA_TYPES.get(media_type.partition(";")[0].strip().lower())
    if found is None:
        raise Unsupported(
            f"The Content-Type {quote(media_type)} is not one that is read here. Send "
            f"application/json, multipart/form-data or one of {', '.join(MEDIA_TYPES)}."
        )
    return found


def format_of_filename(filename: str) -> Format:
    found = EXTENSIONS.get(filename.lower().removesuffix(".gz").rpartition(".")[2])
    if found is None:
        raise Unsupported(
            f"The name {quote(filename)} does not show a format that is read here. "
            f"Send a file that ends in one of .{', .'.join(EXTENSIONS)}."
        )
    return found


def read_file(content: Content, format: Format, options: ReadOptions) -> Table:
    return with_rows(read_table(content, format, options))


def with_rows(table: Table) -> Table:
    if table.n_rows == 0:
        raise Invalid("The file has no rows of data. Send column names and at least one row.")
    return table


def read_table(content: Content, format: Format, options: ReadOptions) -> Table:
    """The same, but it may have no rows."""
    # These readers load Polars, which a server that only sees JSON never needs.
    from app.tables.io import columnar, delimited

    if format == "parquet":
        return columnar.read_parquet(
            content if isinstance(content, Path) else bytes_of(content), options
        )
    if format == "arrow":
        return columnar.read_arrow(bytes_of(content), options)
    if format == "xlsx":
        from app.tables.io.workbook import read_workbook

        return without_totals(read_workbook(bytes_of(content), options))

    def load() -> bytes:
        return as_utf8(bytes_of(content), options.encoding)

    text = load()
    if format == "ndjson":
        return read_ndjson(text, options)
    layout = sniff(text, options, DELIMITERS[format])
    table = delimited.DelimitedText(load, layout).read(text, options)
    return without_totals(table)


def memory_needed(content: Content, format: Format) -> int:
    """A cheap upper estimate of the bytes that reading and encoding the file hold at once."""
    with opened(content) as file:
        if format == "parquet":
            extent = parquet_extent(file)
            return 3 * extent.n_bytes + _CELL_BYTES * max(extent.n_values, sum(extent.group_rows))
        if format == "arrow":
            n_values, n_bytes = arrow_extent(file)
            return 3 * n_bytes + _CELL_BYTES * n_values
        if format == "xlsx":
            return 10 * workbook_bytes(file)
        head = file.read(1 << 16)
    size = size_of(content)
    n_cells = size * sum(map(head.count, b",;\t|\n")) // max(len(head), 1)
    # The text, its copy in UTF-8 and its words; NDJSON's cells are Python objects as well.
    return 4 * size + _CELL_BYTES * n_cells * (3 if format == "ndjson" else 1)
