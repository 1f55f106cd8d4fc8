"""How much a Parquet or xlsx file will unpack to, learned without unpacking it."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from app.errors import TooLarge, Unparsable
from app.tables.limits import MAX_OMITTED_CELLS, MAX_SHARED_TEXT

_CELL_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d{1,10})["']""")
_SHARED_STRING_START = re.compile(rb"<(?:\w+:)?si[\s>/]")
_SHARED_STRING_USE = re.compile(rb"""t=["']s["'][^<]{0,200}<(?:\w+:)?v>(\d{1,10})<""")


def damaged(format_name: str) -> Unparsable:
    return Unparsable(
        f"The file cannot be read as {format_name}: it is damaged, cut short, encrypted, repeats "
        "a column name or is in another format. Save it again, or send it under its real type."
    )


class ParquetExtent(NamedTuple):
    """What a footer declares. Bytes are unpacked ones."""

    group_rows: list[int]
    n_values: int
    n_bytes: int
    largest_group_bytes: int


def parquet_extent(file: IO[bytes]) -> ParquetExtent:
    try:
        file.seek(-8, io.SEEK_END)
        length = int.from_bytes(file.read(4), "little")
        file.seek(-8 - length, io.SEEK_END)
        footer = _thrift(iter(file.read(length)), _STRUCT)
        # Field numbers are those of parquet.thrift: row groups, their chunks, a chunk's metadata.
        groups = [[chunk[3] for chunk in group[1]] for group in footer[4]]
        sizes = [sum(abs(chunk[6]) for chunk in group) for group in groups]
        if footer[3] != sum(abs(group[3]) for group in footer[4]):
            raise damaged("Parquet")
        return ParquetExtent(
            [abs(group[3]) for group in footer[4]],
            sum(abs(chunk[5]) for group in groups for chunk in group),
            sum(sizes),
            max(sizes, default=0),
        )
    except (OSError, ValueError, LookupError, TypeError, StopIteration, RuntimeError):
        raise damaged("Parquet") from None


def workbook_bytes(file: IO[bytes]) -> int:
    with _opened_workbook(file) as archive:
        return sum(entry.file_size for entry in archive.infolist())


def check_workbook(content: bytes) -> None:
    """The reader fills a sheet's whole rectangle, and copies a shared text into each cell."""
    with _opened_workbook(io.BytesIO(content)) as archive:
        parts = [entry for entry in archive.infolist() if "media/" not in entry.filename]
        shared = b"".join(archive.read(p) for p in parts if "sharedstrings" in p.filename.lower())
        lengths = dict(enumerate(map(len, _SHARED_STRING_START.split(shared)[1:])))
        for xml in map(archive.read, parts):
            if b"sheetData" not in xml:
                continue
            _check_rectangle(xml)
            uses = Counter(_SHARED_STRING_USE.findall(xml))
            if sum(lengths.get(int(i), 0) * n for i, n in uses.items()) > MAX_SHARED_TEXT:
                raise TooLarge(
                    f"A sheet repeats more than {MAX_SHARED_TEXT:,} bytes of text. "
                    "Remove the long texts, or send the table as Parquet."
                )


def _check_rectangle(xml: bytes) -> None:
    n_cells, n_rows, letters = 0, 0, set()
    for start in range(0, len(xml), 1 << 22):
        found = _CELL_ADDRESS.findall(xml, start, start + (1 << 22) + 32)
        n_cells += len(found)
        letters |= {column for column, _ in found}
        n_rows = max([n_rows, *map(int, {row for _, row in found})])
    last = max(letters, key=lambda column: (len(column), column.upper()), default=b"").upper()
    width = sum((letter - 64) * 26**place for place, letter in enumerate(last[::-1][:8]))
    if n_rows * max(width, 1) - n_cells > MAX_OMITTED_CELLS:
        raise TooLarge(
            f"A sheet reaches to cell {last[:8].decode()}{n_rows} and leaves more than "
            f"{MAX_OMITTED_CELLS:,} cells empty. Delete the rows and columns beyond the table."
        )


@contextmanager
def _opened_workbook(file: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        raise damaged("xlsx") from None


# Polars does not tell the sizes in a Parquet footer, which is in Thrift's compact protocol.
_TRUE, _FALSE, _DOUBLE, _BINARY, _LIST, _SET, _STRUCT = 1, 2, 7, 8, 9, 10, 12
_INTEGERS = (4, 5, 6)


def _thrift(data: Iterator[int], kind: int) -> Any:
    """An integer, a list, or a struct as a dict by field number. Other values are skipped."""
    if kind in _INTEGERS:
        zigzag = _varint(data)
        return zigzag >> 1 ^ -(zigzag & 1)
    if kind == _STRUCT:
        fields, number = {}, 0
        while header := next(data):
            number = number + (header >> 4) if header >> 4 else _thrift(data, _INTEGERS[0])
            if header & 15 not in (_TRUE, _FALSE):
                fields[number] = _thrift(data, header & 15)
        return fields
    if kind in (_LIST, _SET):
        header = next(data)
        length = _varint(data) if header >> 4 == 15 else header >> 4
        return [_thrift(data, header & 15) for _ in range(length)]
    for _ in range(_varint(data) if kind == _BINARY else 8 if kind == _DOUBLE else 1):
        next(data)
    return None


def _varint(data: Iterator[int]) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = next(data)
        value |= (byte & 127) << shift
        if byte < 128:
            break
    return value
