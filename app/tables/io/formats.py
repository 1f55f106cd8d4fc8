"""Files: which format one is in, what it will take to read, and reading it."""

import re
from pathlib import Path, PurePosixPath
from typing import Literal

from app.errors import Invalid, Unsupported
from app.tables.io.charset import as_utf8
from app.tables.io.csv_dialect import sniff
from app.tables.io.packed import XLS_MARK, ZIP_MARK, Content, bytes_of, members_of, opened, size_of
from app.tables.io.plain_csv import read_plain_csv
from app.tables.io.records import read_json_file, read_ndjson
from app.tables.io.sizes import memory
from app.tables.io.totals import without_totals
from app.tables.options import ReadOptions
from app.tables.parsing.cells import quote, quote_list
from app.tables.table import Table

Format = Literal[
    "csv", "tsv", "ndjson", "json_file", "parquet", "arrow", "xlsx", "xls", "ods", "zip"
]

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
    "application/vnd.ms-excel": "xls",
    "application/vnd.oasis.opendocument.spreadsheet": "ods",
    "application/zip": "zip",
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
    "xls": "xls",
    "ods": "ods",
    "json": "json_file",
    "zip": "zip",
    **dict.fromkeys(("data", "dat", "text", "asc", "prn", "psv", "ssv", "dsv"), "csv"),
    **dict.fromkeys(("out", "train", "test"), "csv"),
}
WORKBOOKS = ("xlsx", "xls", "ods")
_NOT_DATA = re.compile(
    r"(^|/)(\.|__MACOSX/|~\$)|(^|/)(read_?me|licen[cs]e|codebook)[^/]*$", re.IGNORECASE
)
DELIMITERS: dict[Format, str] = {"csv": ",", "tsv": "\t"}


def format_of_media_type(media_type: str) -> Format:
    found = MEDIA_TYPES.get(media_type.partition(";")[0].strip().lower())
    if found is None:
        raise Unsupported(
            f"The Content-Type {quote(media_type)} is not one that is read here. Send "
            f"application/json, multipart/form-data or one of {', '.join(MEDIA_TYPES)}."
        )
    return found


def format_of_filename(filename: str, media_type: str = "") -> Format:
    """Clients guess an upload's media type, so that counts only if its name says nothing."""
    media_type = media_type.partition(";")[0].strip().lower()
    found = _by_extension(filename) or MEDIA_TYPES.get(media_type.replace("text/plain", "text/csv"))
    if found is None:
        raise Unsupported(
            f"The name {quote(filename)} does not show a format that is read here. "
            f"Send a file that ends in one of .{', .'.join(EXTENSIONS)}."
        )
    return found


def _by_extension(filename: str) -> Format | None:
    name = filename.lower().removesuffix(".gz").replace(".parquet.gzip", ".parquet")
    return EXTENSIONS.get(name.rpartition(".")[2])


def unwrapped(content: Content, format: Format) -> tuple[Content, Format]:
    """The table in a zip archive; and text that was named .xls so that Excel would open it."""
    if format == "zip":
        content, format = _only_table(content)
    if format == "xls" and not (start := bytes_of(content, range(64))).startswith(
        (XLS_MARK, ZIP_MARK)
    ):
        if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            raise Unsupported(
                "The file is HTML or XML under the name of a workbook. Save it as .xlsx."
            )
        return content, "csv"
    return content, format


def _only_table(archive: Content) -> tuple[Content, Format]:
    members = [member for member in members_of(archive) if not _NOT_DATA.search(member.name)]
    plain = [member for member in members if not member.name.lower().endswith((".gz", ".zip"))]
    tables = [(member, its) for member in plain if (its := _by_extension(member.name))]
    # Beside a table, text and JSON files are taken to describe it.
    tables = [
        t for t in tables if PurePosixPath(t[0].name).suffix not in (".txt", ".json")
    ] or tables
    if len(tables) != 1:
        names = quote_list([member.name for member, _ in tables] or [m.name for m in members])
        raise Invalid(
            f"The zip file must hold one table, but has {len(tables) or 'none'}: "
            f"{names or 'it is empty'}. Unzip it, and send one file or name them all in `source`."
        )
    return tables[0]


def with_rows(table: Table) -> Table:
    if table.n_rows == 0:
        raise Invalid("The file has no rows of data. Send column names and at least one row.")
    return table


def read_table(content: Content, format: Format, options: ReadOptions) -> Table:
    """It may have no rows."""
    # These readers load Polars, which a server that only sees JSON never needs.
    from app.tables.io import columnar, delimited

    content, format = unwrapped(content, format)
    if format == "parquet":
        return columnar.read_parquet(
            content if isinstance(content, Path) else bytes_of(content), options
        )
    if format == "arrow":
        return columnar.read_arrow(bytes_of(content), options)
    if format in WORKBOOKS:
        from app.tables.io.sheets.workbook import read_workbook

        return without_totals(read_workbook(bytes_of(content), format, options))

    def load() -> bytes:
        return as_utf8(bytes_of(content), options.encoding)

    text = load()
    if format == "ndjson" and not text[:100].lstrip().startswith(b"["):
        return read_ndjson(text, options)
    if format not in DELIMITERS:
        return read_json_file(text, options)
    if format == "csv" and (plain := read_plain_csv(text, options)):
        return plain
    layout = sniff(text, options, DELIMITERS[format])
    table = delimited.DelimitedText(load, layout).read(text, options)
    return without_totals(table)


def memory_needed(content: Content, format: Format) -> int:
    """A cheap estimate of the bytes that reading and encoding the file hold at once."""
    return sum(memory_of(content, format))


def memory_of(content: Content, format: Format) -> memory.Memory:
    content, format = unwrapped(content, format)
    with opened(content) as file:
        if format == "parquet":
            return memory.parquet_memory(file)
        if format == "arrow":
            return memory.arrow_memory(file)
        if format in WORKBOOKS:
            return memory.workbook_memory(file, size_of(content), format)
        estimate = memory.delimited_memory if format in DELIMITERS else memory.json_memory
        return estimate(file, size_of(content))
