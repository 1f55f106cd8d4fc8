"""Stages that a request body flows through, chunk by chunk. They block, so they run in a thread."""

import secrets
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO, Protocol

from app.errors import TooLarge, Unparsable
from app.system.files import discard

IN_MEMORY_BYTES = 256 * 2**10
WINDOWS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}
INFLATE_STEP = 2**20


class Sink(Protocol):
    def write(self, chunk: bytes) -> None: ...

    def finish(self) -> None: ...


class Spool:
    """Keeps a small body in memory, and a large one in a file of `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._buffer = bytearray()
        self._file: IO[bytes] | None = None

    @property
    def content(self) -> bytes | Path:
        return bytes(self._buffer) if self._file is None else Path(self._file.name)

    def write(self, chunk: bytes) -> None:
        if self._file is None and len(self._buffer) + len(chunk) <= IN_MEMORY_BYTES:
            self._buffer += chunk
            return
        if self._file is None:
            self._file = (self._folder / secrets.token_hex(8)).open("wb")
            self._file.write(self._buffer)
        self._file.write(chunk)

    def finish(self) -> None:
        if self._file is not None:
            self._file.close()

    def discard(self) -> None:
        if self._file is not None:
            discard(Path(self._file.name))
            with suppress(OSError):  # What it has buffered may not fit on the disk.
                self._file.close()


class Limited:
    def __init__(self, sink: Sink, limit: int, setting: str) -> None:
        self._sink = sink
        self._limit = limit
        self._setting = setting
        self._count = 0

    def expect(self, n_bytes: int) -> None:
        if n_bytes > self._limit:
            raise TooLarge(
                f"The body is over {self._limit:,} bytes, counted after decompression. Send fewer "
                f"rows, send them as Parquet, or raise {self._setting}."
            )

    def write(self, chunk: bytes) -> None:
        self._count += len(chunk)
        self.expect(self._count)
        self._sink.write(chunk)

    def finish(self) -> None:
        self._sink.finish()


class Inflate:
    """Unpacks in bounded steps, so that a limit downstream stops a bomb early."""

    def __init__(self, sink: Sink, coding: str = "gzip") -> None:
        self._sink = sink
        self._coding = coding
        self._member = zlib.decompressobj(WINDOWS[coding])

    def write(self, chunk: bytes) -> None:
        while chunk:
            if self._member.eof:  # Gzip files may be concatenated.
                self._member = zlib.decompressobj(WINDOWS[self._coding])
            try:
                self._sink.write(self._member.decompress(chunk, INFLATE_STEP))
            except zlib.error as error:
                raise Unparsable(
                    f"The data is marked as {self._coding} but is not valid {self._coding}. "
                    "Compress it again, or drop the Content-Encoding header or the .gz extension."
                ) from error
            chunk = self._member.unused_data if self._member.eof else self._member.unconsumed_tail

    def finish(self) -> None:
        if not self._member.eof:
            raise Unparsable(f"The {self._coding} data ends early. Send the whole file.")
        self._sink.finish()
