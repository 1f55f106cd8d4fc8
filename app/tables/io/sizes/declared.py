"""How much a Parquet file or a zip archive will unpack to, learned without unpacking it."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from app.errors import Unparsable, Unsupported

_BYTE_ARRAY = 6  # the type in which Parquet holds text
_UNBOUNDED = (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)


def damaged(format_name: str) -> Unparsable:
    return Unparsable(
        f"The file cannot be read as {format_name}: it is damaged, cut short, encrypted "
        "or in another format. Save it again, or send it under its real type."
    )


class ParquetExtent(NamedTuple):
    """What a footer declares. Bytes are unpacked ones."""

    group_rows: list[int]
    n_values: int
    n_bytes: int
    largest_group_bytes: int
    n_texts: int
    width: int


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
            sum(abs(chunk[5]) for group in groups for chunk in group if chunk[1] == _BYTE_ARRAY),
            max(map(len, groups), default=0),
        )
    except OSError, ValueError, LookupError, TypeError, StopIteration, RuntimeError:
        raise damaged("Parquet") from None


def archive_bytes(file: IO[bytes], format_name: str) -> int:
    with opened_archive(file, format_name) as archive:
        return sum(entry.file_size for entry in archive.infolist())


@contextmanager
def opened_archive(file: IO[bytes], format_name: str) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            # Python unpacks these two without a bound on each step.
            if any(entry.compress_type in _UNBOUNDED for entry in archive.infolist()):
                raise Unsupported("The zip file uses bzip2 or LZMA. Pack it the usual way.")
            yield archive
    except zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError:
        raise damaged(format_name) from None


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
