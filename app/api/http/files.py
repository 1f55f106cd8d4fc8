"""A reply that a worker has written to a temporary file."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

from starlette.responses import Response, StreamingResponse

from app.api.http.responses import PlainReply

CHUNK_BYTES = 2**20


def file_reply(path: Path, headers: list[tuple[bytes, bytes]]) -> Response:
    """It opens the file at once, so the caller may remove it."""
    if (size := path.stat().st_size) <= CHUNK_BYTES:  # Streaming costs two trips to a thread.
        return PlainReply(path.read_bytes(), headers)
    reply = StreamingResponse(_chunks(path.open("rb")))
    reply.raw_headers = [*headers, (b"content-length", b"%d" % size)]
    return reply


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
