"""Files larger than memory, as pieces that any process can read on its own."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path, PurePosixPath

from app.errors import Invalid, RidgedError
from app.tables.io.charset import as_utf8
from app.tables.io.csv_dialect import HEAD_BYTES, Layout, sniff
from app.tables.io.formats import DELIMITERS, Format, format_of_filename, read_file
from app.tables.io.records import read_ndjson
from app.tables.io.sizes.declared import parquet_extent
from app.tables.options import ReadOptions
from app.tables.parsing.cells import quote
from app.tables.table import Table

PARTITION_BYTES = 32 << 20
# How much of each format's text makes about that much memory.
_TEXT_SHARE = {"csv": 0.5, "tsv": 0.5, "ndjson": 0.25}
_LINES_TRIED = 10_000


@dataclass(frozen=True)
class Partition:
    """A run of bytes of a text file, a run of rows of a Parquet file, or a whole file."""

    path: Path
    format: Format
    options: ReadOptions
    span: range | None = None
    layout: Layout | None = None  # of a CSV or TSV file
    n_passes: int = 1  # over the columns of a Parquet file, if its row groups are large
    label: str | None = None  # the file's name in messages, where there are several

    def read(self) -> Table:
        try:
            table = self._read()
        except RidgedError as error:
            raise _naming(self.label, error) from None
        if self.label is None:
            return table
        place, label = table.origin.place, quote(self.label)
        origin = replace(table.origin, place=lambda row: f"{place(row)} of {label}")
        return replace(table, origin=origin)

    def _read(self) -> Table:
        from app.tables.io.columnar import read_parquet
        from app.tables.io.delimited import DelimitedText

        if self.span is None:
            return read_file(self.path, self.format, self.options)
        start, stop = self.span.start, self.span.stop
        if self.format == "parquet":
            return read_parquet(self.path, self.options, slice(start, stop), self.n_passes)

        def load() -> bytes:
            return as_utf8(_bytes_of(self.path, start, stop), self.options.encoding)

        lines_before = partial(_count_lines, self.path, start)
        if self.layout is None:
            return read_ndjson(load(), self.options, lines_before)
        layout = replace(self.layout, header_lines=0, notices=[]) if start else self.layout
        return DelimitedText(load, layout, lines_before).read(load(), self.options)


class HeldPartition(Partition):
    """Read once, and then kept: for files that do fit in memory."""

    @cached_property
    def _table(self) -> Table:
        return super().read()

    def read(self) -> Table:
        return self._table


def partition_files(
    paths: list[Path],
    options: ReadOptions,
    format: Format | None = None,
    partition_bytes: int = PARTITION_BYTES,
) -> list[Partition]:
    """In the order of the rows. Without `format`, each file's extension gives it."""
    partitions = []
    for path in paths:
        label = path.name if len(paths) > 1 else None
        whole = Partition(path, format or format_of_filename(path.name), options, label=label)
        try:
            partitions += _split(whole, partition_bytes)
        except RidgedError as error:
            raise _naming(label, error) from None
    if not partitions:
        raise Invalid("The data has no rows. Send column names and at least one row.")
    return partitions


def resolve_source(pattern: str, data_dir: Path | None) -> list[Path]:
    """The files that a path or glob names under `data_dir`, in order of name."""
    if data_dir is None:
        raise Invalid("`source` is turned off. Upload the file, or set RIDGED_DATA_DIR.")
    relative = PurePosixPath(pattern)
    if relative.is_absolute() or ".." in relative.parts or re.match(r"\w+:[/\\]", pattern):
        raise Invalid(
            f"`source` is {quote(pattern)}, but must be a path or glob inside the data folder: "
            "not a URL, not absolute, and without `..`."
        )
    root = data_dir.resolve()
    try:
        # A name such as sales[1].csv is taken literally if there is such a file.
        matches = [root / relative] if (root / relative).is_file() else root.glob(pattern)
        # A link that leads outside is passed over like a missing file, so nothing is revealed.
        inside = [path for path in matches if path.resolve().is_relative_to(root)]
        files = sorted(path for path in inside if path.is_file())
    except (OSError, ValueError, IndexError, RuntimeError):
        files = []
    if not files:
        raise Invalid(
            f"`source` {quote(pattern)} matches no file inside the data folder. Check the path; "
            "for all of a folder, end it in a glob such as /*.parquet."
        )
    return files


def _split(whole: Partition, partition_bytes: int) -> list[Partition]:
    path, options = whole.path, whole.options
    if whole.format == "parquet":
        return _split_parquet(whole, partition_bytes)
    head = _bytes_of(path, 0, HEAD_BYTES)
    if head.startswith(b"\x1f\x8b"):
        raise Invalid("A gzipped file cannot be read in pieces. Unpack it, or upload it.")
    size = int(partition_bytes * _TEXT_SHARE.get(whole.format, 0))
    if not size or path.stat().st_size <= size or _has_wide_characters(head, options):
        return [whole]
    line_end = _line_end(head)
    if whole.format == "ndjson":
        return [replace(whole, span=span) for span in _text_spans(path, size, line_end, False)]
    head = as_utf8(head[: head.rfind(line_end) + 1] or head, options.encoding)
    whole = replace(whole, layout=sniff(head, options, DELIMITERS[whole.format]))
    return [replace(whole, span=span) for span in _text_spans(path, size, line_end, True)]


def _split_parquet(whole: Partition, partition_bytes: int) -> list[Partition]:
    with whole.path.open("rb") as file:
        group_rows, n_values, n_bytes, largest_group = parquet_extent(file)
    size = max(partition_bytes * sum(group_rows) // max(8 * n_values, n_bytes, 1), 1)
    whole = replace(whole, n_passes=largest_group // (4 * partition_bytes) + 1)
    return [replace(whole, span=span) for span in _group_spans(group_rows, size)]


def _group_spans(group_rows: list[int], size: int) -> Iterator[range]:
    """Runs of about `size` rows: small row groups joined, large ones cut evenly."""
    start, n_rows = 0, sum(group_rows)
    for end in accumulate(group_rows):
        if end - start >= 0.7 * size or start < end == n_rows:
            n_pieces = max(round((end - start) / size), 1)
            cuts = [start + (end - start) * i // n_pieces for i in range(n_pieces + 1)]
            yield from map(range, cuts, cuts[1:])
            start = end


def _text_spans(path: Path, size: int, line_end: bytes, quoted: bool) -> Iterator[range]:
    start, total, wanted = 0, path.stat().st_size, size
    while total - start > wanted:
        block = _bytes_of(path, start, start + wanted)
        length = _whole_rows(block, line_end) if quoted else block.rfind(line_end) + 1
        if length:
            yield range(start, start + length)
        start, wanted = start + length, size if length else 2 * wanted
    yield range(start, total)


def _whole_rows(block: bytes, line_end: bytes) -> int:
    """The length up to the block's last line end outside quotes; 0 if it has no line end."""
    end = last = block.rfind(line_end) + 1
    n_quotes = block.count(b'"', 0, end) if b'"' in block else 0
    for _ in range(_LINES_TRIED):
        if n_quotes % 2 == 0 and end:
            return end
        previous = block.rfind(line_end, 0, max(end - 1, 0)) + 1
        n_quotes -= block.count(b'"', previous, end)
        end = previous
    # A stray quote, as in 5" pipe, upsets the count. A wrong cut is caught as an unclosed quote.
    return last


def _has_wide_characters(head: bytes, options: ReadOptions) -> bool:
    """UTF-16 and UTF-32 cannot be cut at a newline byte."""
    if options.encoding is not None:
        return b"\0" in "\n".encode(options.encoding)
    return head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))


def _line_end(text: bytes) -> bytes:
    return b"\r" if b"\r" in text and b"\n" not in text else b"\n"


def _count_lines(path: Path, stop: int) -> int:
    line_end = _line_end(_bytes_of(path, 0, HEAD_BYTES))
    starts = range(0, stop, HEAD_BYTES)
    return sum(_bytes_of(path, i, min(i + HEAD_BYTES, stop)).count(line_end) for i in starts)


def _bytes_of(path: Path, start: int, stop: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(stop - start)


def _naming(label: str | None, error: RidgedError) -> RidgedError:
    return error if label is None else type(error)(f"In {quote(label)}: {error}")
