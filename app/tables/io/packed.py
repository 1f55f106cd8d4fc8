"""A file's bytes, whether they are in memory, on disk, gzipped or in a zip archive."""

import gzip
import io
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, cast

from app.errors import Unparsable
from app.tables.io.sizes.declared import opened_archive

GZIP_MARK, ZIP_MARK, XLS_MARK = b"\x1f\x8b", b"PK", b"\xd0\xcf\x11\xe0"


class Gzipped:
    """A gzipped file on disk, as the bytes that it unpacks to.

    Gzip can only be unpacked from its start, so the stream stays open between one run of bytes and
    the next, and the last run is kept in case it, or its end, is asked for again.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._last = (range(0), b"")

    @cached_property
    def size(self) -> int:
        with self.open() as file:
            return file.seek(0, io.SEEK_END)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _unpacking(), gzip.open(self.path) as file:
            yield cast("IO[bytes]", file)

    def read(self, span: range) -> bytes:
        with self._lock, _unpacking():
            last, kept = self._last
            if span != last:
                overlap = kept[span.start - last.start :] if span.start in last else b""
                self._stream.seek(span.start + len(overlap))
                rest = self._stream.read(max(len(span) - len(overlap), 0))
                self._last = span, overlap[: len(span)] + rest
            return self._last[1]

    @cached_property
    def _stream(self) -> gzip.GzipFile:
        stream = gzip.GzipFile(self.path)
        weakref.finalize(self, stream.close)
        return stream

    def __reduce__(self) -> tuple[Any, ...]:
        return Gzipped, (self.path,)


@dataclass(frozen=True)
class Zipped:
    """A file in a zip archive."""

    archive: Content
    name: str
    size: int  # as declared, and no more than that is unpacked

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with (
            opened(self.archive) as outer,
            opened_archive(outer, "zip") as archive,
            archive.open(self.name) as file,
        ):
            yield file


Content = bytes | Path | Gzipped | Zipped


def members_of(content: Content) -> list[Zipped]:
    with opened(content) as file, opened_archive(file, "zip") as archive:
        return [
            Zipped(content, e.filename, e.file_size) for e in archive.filelist if not e.is_dir()
        ]


def on_disk(path: Path) -> Path | Gzipped:
    return Gzipped(path) if bytes_of(path, range(2)) == GZIP_MARK else path


@contextmanager
def opened(content: Content) -> Iterator[IO[bytes]]:
    if isinstance(content, bytes):
        yield io.BytesIO(content)
    else:
        with content.open("rb") if isinstance(content, Path) else content.open() as file:
            yield file


def size_of(content: Content) -> int:
    if isinstance(content, Path):
        return content.stat().st_size
    return len(content) if isinstance(content, bytes) else content.size


def bytes_of(content: Content, span: range | None = None) -> bytes:
    if isinstance(content, bytes):
        return content if span is None else content[span.start : span.stop]
    if isinstance(content, Gzipped) and span is not None and span.start:
        return content.read(span)
    with opened(content) as file:
        if span is None:
            return file.read(content.size if isinstance(content, Zipped) else -1)
        file.seek(span.start)
        return file.read(len(span))


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise Unparsable("The gzip data is damaged or ends early. Compress it again.") from None
