"""Files larger than memory, as pieces that any process can read on its own."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import accumulate
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING

from app.errors import Invalid, RidgedError
from app.tables.io.charset import as_utf8
from app.tables.io.csv_dialect import HEAD_BYTES, Layout, sniff
from app.tables.io.formats import (
    DELIMITERS,
    Format,
    format_of_filename,
    memory_of,
    read_table,
    unwrapped,
)
from app.tables.io.notices import in_file
from app.tables.io.packed import Content, Zipped, bytes_of, on_disk, size_of
from app.tables.io.records import read_ndjson
from app.tables.io.sizes.declared import parquet_extent
from app.tables.io.sizes.memory import Memory
from app.tables.io.source import Source, folder_columns
from app.tables.io.totals import (
    Ledger,
    ends_suggest_totals,
    text_suggests_totals,
    totals_between,
    without_rows,
)
from app.tables.options import ReadOptions
from app.tables.stores import PatchedStore
from app.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

PARTITION_BYTES = 32 << 20
PARTITION_COPIES = 3  # As read, as encoded, and as a solver's or a reply's blocks.
# How much of each format's text makes about that much memory.
_TEXT_SHARE = {"csv": 0.5, "tsv": 0.5, "ndjson": 0.25}
_LINES_TRIED = 10_000
_LONGEST_LABEL = 100
_EDGE_BYTES = 1 << 17


@dataclass(frozen=True)
class Partition:
    """A run of bytes of a text file, a run of rows of a Parquet file, or a whole file."""

    content: Content
    format: Format
    options: ReadOptions
    needs: Memory  # what reading and encoding it take
    label: str | None = None  # the file's name in messages, where there are several
    constants: dict[str, str | None] = field(default_factory=dict)  # for columns that it lacks
    span: range | None = None
    at_end: bool = True  # of its file
    layout: Layout | None = None  # of a CSV or TSV file
    totals: dict[int, str] = field(default_factory=dict)  # rows to skip, with their labels
    n_passes: int = 1  # over the columns of a Parquet file, if its row groups are large

    @classmethod
    def whole(cls, content: Content, format: Format, options: ReadOptions) -> Partition:
        content, format = unwrapped(content, format)
        return cls(content, format, options, memory_of(content, format))

    @property
    def memory(self) -> int:
        return sum(self.needs)

    @property
    def omits_empty(self) -> bool:
        return self.format == "ndjson"

    def read(self) -> Table:
        with _naming(self.label):
            table = without_rows(self._read(), self.totals)
        if self.constants:
            table = _with_constants(table, self.constants)
        if self.label is None:
            return table
        place, label = table.origin.place, _shown(self.label)
        origin = replace(table.origin, place=lambda row: f"{place(row)} of {label}")
        return replace(table, origin=origin, notices=[in_file(n, label) for n in table.notices])

    def split(self, partition_bytes: int = PARTITION_BYTES) -> list[Partition]:
        """A whole file in the order of its rows, if its format can be cut."""
        with _naming(self.label):
            if self.format == "parquet" and isinstance(self.content, Path):
                return _split_parquet(self, self.content, partition_bytes)
            if self.format in _TEXT_SHARE and not isinstance(self.content, Zipped):
                return _split_text(self, partition_bytes)
        return [self]

    def _read(self) -> Table:
        from app.tables.io.columnar import read_parquet
        from app.tables.io.delimited import DelimitedText

        if self.span is None:
            return read_table(self.content, self.format, self.options)
        start, stop = self.span.start, self.span.stop
        if self.format == "parquet":
            assert isinstance(self.content, Path)
            return read_parquet(self.content, self.options, slice(start, stop), self.n_passes)

        def load() -> bytes:
            return as_utf8(bytes_of(self.content, self.span), self.options.encoding)

        lines_before = partial(_count_lines, self.content, start)
        if self.layout is None:
            return read_ndjson(load(), self.options, lines_before)
        layout = replace(self.layout, header_lines=0, notices=[]) if start else self.layout
        text = DelimitedText(load, layout, lines_before, start == 0, self.at_end)
        return text.read(load(), self.options)


def whole_files(source: Source, options: ReadOptions) -> list[Partition]:
    """Each file's extension gives its format. Of several files, empty ones are passed over."""
    files = []
    for path in source.paths:
        relative = path.relative_to(source.folder)
        label = str(relative) if len(source.paths) > 1 else None
        with _naming(label):
            content = on_disk(path)
            if label and not size_of(content):
                continue
            whole = Partition.whole(content, format_of_filename(path.name), options)
        files.append(replace(whole, label=label, constants=folder_columns(relative)))
    if not files:
        raise Invalid("The files are empty. Each needs column names and at least one row.")
    return files


def _with_constants(table: Table, constants: dict[str, str | None]) -> Table:
    constants = {name: cell for name, cell in constants.items() if name not in table.names}
    origin, n_read = table.origin, int(table.rows[-1]) + 1 if table.n_rows else 0

    def reread(otherwise: Callable[[str], pl.Series], name: str) -> pl.Series:
        import polars as pl

        if name not in constants:
            return otherwise(name)
        return pl.repeat(constants[name], n_read, dtype=pl.String, eager=True)

    return replace(
        table,
        store=PatchedStore(table.store, table.n_rows, constants),
        names=[*table.names, *constants],
        origin=replace(origin, reread=origin.reread and partial(reread, origin.reread)),
    )


def _split_text(whole: Partition, partition_bytes: int) -> list[Partition]:
    content, options = whole.content, whole.options
    a_byte = max(whole.needs.by_rows / max(size_of(content), 1), 1)
    size = int(partition_bytes * min(_TEXT_SHARE[whole.format], PARTITION_COPIES / a_byte)) + 1
    if size_of(content) <= size:
        return [whole]
    head = bytes_of(content, range(HEAD_BYTES))
    if _has_wide_characters(head, options):
        return [whole]
    line_end = _line_end(head)
    head = as_utf8(head[: head.rfind(line_end) + 1] or head, options.encoding)
    if whole.format in DELIMITERS:
        whole = replace(whole, layout=sniff(head, options, DELIMITERS[whole.format]))
    elif line_end in head:  # a key that a whole partition omits is still a column
        keys = dict.fromkeys(read_ndjson(head, options).names)
        whole = replace(whole, constants=keys | whole.constants)
    spans = list(_text_spans(content, size, line_end, quoted=whole.layout is not None))
    parts = _pieces(whole, spans, a_byte)
    if whole.layout is None:
        return parts
    ends = range(_EDGE_BYTES), range(max(spans[-1].stop - _EDGE_BYTES, 0), spans[-1].stop)
    top, bottom = (
        bytes_of(content, end).decode(options.encoding or "utf-8", "replace") for end in ends
    )
    below_header = "".join(top.splitlines(keepends=True)[whole.layout.header_lines :])
    if not text_suggests_totals(below_header, bottom, whole.layout.delimiter):
        return parts
    has_suspects = ends_suggest_totals(parts[0]._read(), parts[-1]._read())
    return _with_totals(parts) if has_suspects else parts


def _with_totals(parts: list[Partition]) -> list[Partition]:
    """A total may sum up rows of any partition, so finding those takes a pass over the file."""
    starts = [0]

    def ledger_of(part: Partition) -> Ledger:
        table = part._read()
        starts.append(starts[-1] + table.n_rows)
        return Ledger.of(table, part.at_end)

    totals = reduce(add, map(ledger_of, parts)).totals()
    return [
        replace(part, totals=totals_between(totals, start, stop))
        for part, start, stop in zip(parts, starts, starts[1:], strict=False)
    ]


def _split_parquet(whole: Partition, path: Path, partition_bytes: int) -> list[Partition]:
    with path.open("rb") as file:
        group_rows, n_values, n_bytes, largest_group, *_ = parquet_extent(file)
    size = max(partition_bytes * sum(group_rows) // max(8 * n_values, n_bytes, 1), 1)
    whole = replace(whole, n_passes=largest_group // (4 * partition_bytes) + 1)
    spans = list(_group_spans(group_rows, size))
    return _pieces(whole, spans, PARTITION_COPIES * partition_bytes / size) or [whole]


def _pieces(whole: Partition, spans: list[range], memory_each: float) -> list[Partition]:
    return [
        replace(
            whole,
            span=span,
            at_end=span is spans[-1],
            needs=whole.needs._replace(by_rows=int(memory_each * len(span))),
        )
        for span in spans
    ]


def _group_spans(group_rows: list[int], size: int) -> Iterator[range]:
    """Runs of about `size` rows: small row groups joined, large ones cut evenly."""
    start, n_rows = 0, sum(group_rows)
    for end in accumulate(group_rows):
        if end - start >= 0.7 * size or start < end == n_rows:
            n_pieces = max(round((end - start) / size), 1)
            cuts = [start + (end - start) * i // n_pieces for i in range(n_pieces + 1)]
            yield from map(range, cuts, cuts[1:], strict=False)
            start = end


def _text_spans(content: Content, size: int, line_end: bytes, quoted: bool) -> Iterator[range]:
    start, total, wanted = 0, size_of(content), size
    # The last span is never tiny, so it holds all of the notes below the table.
    while total - start > wanted + size // 8:
        block = bytes_of(content, range(start, start + wanted))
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


def _count_lines(content: Content, stop: int) -> int:
    line_end = _line_end(bytes_of(content, range(HEAD_BYTES)))
    spans = (range(i, min(i + HEAD_BYTES, stop)) for i in range(0, stop, HEAD_BYTES))
    return sum(bytes_of(content, span).count(line_end) for span in spans)


def _shown(label: str) -> str:
    """The end of a long path says more than its start."""
    return repr(label if len(label) <= _LONGEST_LABEL else "…" + label[-_LONGEST_LABEL:])


@contextmanager
def _naming(label: str | None) -> Iterator[None]:
    try:
        yield
    except RidgedError as error:
        raise (error if label is None else type(error)(f"In {_shown(label)}: {error}")) from None
