"""A reply that a worker has written to a temporary file."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

from starlette.responses import Response, StreamingResponse

CHUNK_BYTES = 2**20


def file_reply(path: Path, headers: list[tuple[bytes, bytes]]) -> Response:
    """It opens the file at once, so the caller may remove it."""
    reply = StreamingResponse(_chunks(path.open("rb")))
    reply.raw_headers = [*headers, (b"content-length", b"%d" % path.stat().st_size)]
    return reply


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
