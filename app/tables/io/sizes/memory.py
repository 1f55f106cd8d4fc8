"""The memory that reading and encoding a file hold at once, estimated without reading it."""

import re
from typing import IO, NamedTuple

from app.tables.io.packed import XLS_MARK
from app.tables.io.sizes.arrow import arrow_extent
from app.tables.io.sizes.declared import archive_bytes, parquet_extent
from app.tables.limits import MAX_COLUMNS

# A cell as read, as a number or a code, and as a feature.
NUMBER_BYTES, TEXT_BYTES, JSON_BYTES, OMITTED_BYTES = 20, 56, 120, 40
# However few its rows, a column is some objects in Polars, and some more in the encoder.
COLUMN_BYTES = 5_000
_HEAD_BYTES, _WIDE_HEAD_BYTES, _SAMPLE_BYTES = 1 << 16, 1 << 22, 1 << 11
_FEW_LINES = 8
_SEPARATORS = b",;\t|\n"
_NUMBER = re.compile(rb"(?:^|(?<=[,;\t| \n]))-?[\d.]+(?:[eE][-+]?\d+)?(?=[,;\t| \r\n])")
_KEY = re.compile(rb'"([^"\n]{0,200})": ?')


class Memory(NamedTuple):
    by_rows: int  # of which a part of the rows needs its share
    by_columns: int = 0


def delimited_memory(file: IO[bytes], size: int) -> Memory:
    head = file.read(_HEAD_BYTES)
    if (n_lines := head.count(b"\n") or head.count(b"\r")) < _FEW_LINES:
        head += file.read(_WIDE_HEAD_BYTES)
        n_lines = head.count(b"\n") or head.count(b"\r")
    sample = head[-_SAMPLE_BYTES:]
    numbers_a_byte = len(_NUMBER.findall(sample)) / max(len(sample), 1)
    cells_a_byte = max(sum(map(head.count, _SEPARATORS)) / max(len(head), 1), numbers_a_byte)
    n_copies = 2 if head.isascii() else 4  # the text and its words, and the text as it is decoded
    a_byte = n_copies + NUMBER_BYTES * numbers_a_byte + TEXT_BYTES * (cells_a_byte - numbers_a_byte)
    return Memory(int(size * a_byte), _by_columns(int(cells_a_byte * len(head)) // max(n_lines, 1)))


def json_memory(file: IO[bytes], size: int) -> Memory:
    """A key that an object omits is a cell too."""
    head = file.read(_HEAD_BYTES)
    n_values, keys = head.count(b",") + head.count(b"\n"), _KEY.findall(head)
    n_omitted = max(len(set(keys)) * head.count(b"{") - len(keys), 0)
    in_head = JSON_BYTES * n_values + OMITTED_BYTES * n_omitted
    return Memory(4 * size + size * in_head // max(len(head), 1))


def parquet_memory(file: IO[bytes]) -> Memory:
    extent = parquet_extent(file)
    n_values = max(extent.n_values, sum(extent.group_rows))
    by_rows = 2 * extent.n_bytes + NUMBER_BYTES * n_values + TEXT_BYTES * extent.n_texts
    return Memory(by_rows, _by_columns(extent.width))


def arrow_memory(file: IO[bytes]) -> Memory:
    n_values, n_bytes, width = arrow_extent(file)
    return Memory(3 * n_bytes + NUMBER_BYTES * n_values, _by_columns(width))


def workbook_memory(file: IO[bytes], size: int, format_name: str) -> Memory:
    is_xls = file.read(len(XLS_MARK)) == XLS_MARK
    return Memory(30 * size if is_xls else 10 * archive_bytes(file, format_name))


def _by_columns(width: int) -> int:
    return COLUMN_BYTES * min(width, MAX_COLUMNS)
