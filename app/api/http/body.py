"""Receives a request's body: JSON, a file or a form, perhaps compressed, within the limits."""

import asyncio
import time
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive

from app.api.http.multipart import Form, options_of
from app.api.http.streams import IN_MEMORY_BYTES, Inflate, Limited, Sink, Spool
from app.errors import TimedOut, Unsupported
from app.requests.payload import Payload
from app.settings import Settings
from app.tables.io.charset import charset_of
from app.tables.io.formats import Format, format_of_media_type

JSON = b"application/json"
BATCH_BYTES = 2 * 2**20

Kind = Format | Literal["json", "form"]


class BodyReader:
    def __init__(self, settings: Settings, spool_folder: Path) -> None:
        self._settings = settings
        self._folder = spool_folder
        self._least_limit = min(settings.max_json, settings.max_upload)
        self._waiting_since: dict[asyncio.Task[Any] | None, float] = {}

    async def read(
        self, request: Request, kind: Kind | None = None, in_memory: int = IN_MEMORY_BYTES
    ) -> Payload:
        """The body, of the kind that its Content-Type gives. The caller must discard it.

        One of up to `in_memory` bytes is kept in memory, if it comes plain and with its length.
        """
        headers: dict[bytes, bytes] = request.scope["header_map"]
        content_type = headers.get(b"content-type", JSON)
        kind, charset = (kind, charset_of(content_type)) if kind else _described_by(content_type)
        query = request.scope["query_string"]
        length = int(headers.get(b"content-length", -1))
        if (
            kind != "form"
            and 0 < length <= in_memory
            and length <= self._least_limit
            and b"content-encoding" not in headers
        ):
            content, more = await self._next_chunk(request.receive)
            if more:
                chunks = [content]
                while more:
                    chunk, more = await self._next_chunk(request.receive)
                    chunks.append(chunk)
                content = b"".join(chunks)
            return Payload(content, kind, dict(_options_in(query)) if query else {}, charset)

        pairs, spool = _pairs(query), Spool(self._folder)
        try:
            if kind == "form":
                form = Form(content_type, self._limited(spool, kind))
                await self._stream_body(request, self._limited(form, kind), length)
                # Browsers send the fields that nobody filled in, too.
                filled = [(name, text) for name, text in form.pairs() if text]
                return Payload(spool.content, form.format, options_of(pairs + filled), form.charset)
            await self._stream_body(request, self._limited(spool, kind), length)
            return Payload(
                spool.content, kind if spool.content else None, options_of(pairs), charset
            )
        except BaseException:
            spool.discard()
            raise

    def drop_idle(self) -> None:
        """Time out stalled uploads. One call a second costs less than a timer for each request."""
        cutoff = time.monotonic() - self._settings.upload_timeout
        for task, since in list(self._waiting_since.items()):
            if task is not None and since < cutoff:
                del self._waiting_since[task]
                task.cancel()

    def _limited(self, sink: Sink, kind: Kind) -> Limited:
        if kind == "json":
            return Limited(sink, self._settings.max_json, "RIDGED_MAX_JSON")
        return Limited(sink, self._settings.max_upload, "RIDGED_MAX_UPLOAD")

    async def _stream_body(self, request: Request, limited: Limited, length: int) -> None:
        """Feed the body to `limited` in a thread, while the next batch arrives."""
        limited.expect(length)
        sink = _decoded(limited, request.scope["header_map"].get(b"content-encoding", b""))
        writing: asyncio.Future[None] | None = None
        more = True
        try:
            while more:
                batch: list[bytes] = []
                size = 0
                while more and size < BATCH_BYTES:
                    chunk, more = await self._next_chunk(request.receive)
                    batch.append(chunk)
                    size += len(chunk)
                if writing is not None:
                    await asyncio.shield(writing)
                writing = asyncio.ensure_future(asyncio.to_thread(_write, sink, batch, not more))
        finally:
            if writing is not None:
                await writing

    async def _next_chunk(self, receive: Receive) -> tuple[bytes, bool]:
        task = asyncio.current_task()
        self._waiting_since[task] = time.monotonic()
        try:
            message = await receive()
        except asyncio.CancelledError:
            if task is None or task in self._waiting_since:
                raise
            task.uncancel()
            raise TimedOut(
                f"No part of the body came for {self._settings.upload_timeout:g} seconds. Send it "
                "again, or raise RIDGED_UPLOAD_TIMEOUT."
            ) from None
        finally:
            self._waiting_since.pop(task, None)
        if message["type"] != "http.request":
            raise ClientDisconnect
        return message.get("body", b""), message.get("more_body", False)


def _pairs(query: bytes) -> list[tuple[str, str]]:
    return parse_qsl(query.decode(errors="replace"), keep_blank_values=True)


@lru_cache(maxsize=32)
def _options_in(query: bytes) -> dict[str, Any]:
    return options_of(_pairs(query))


@lru_cache(maxsize=32)
def _described_by(content_type: bytes) -> tuple[Kind, str | None]:
    return _kind_of(content_type), charset_of(content_type)


def _kind_of(content_type: bytes) -> Kind:
    media_type = content_type.partition(b";")[0].strip().lower()
    if media_type == JSON or media_type.endswith(b"+json"):
        return "json"
    if media_type == b"multipart/form-data":
        return "form"
    return format_of_media_type(media_type.decode("latin-1"))


def _decoded(sink: Sink, encoding: bytes) -> Sink:
    match encoding.strip().lower():
        case b"" | b"identity":
            return sink
        case b"gzip" | b"x-gzip":
            return Inflate(sink)
        case b"deflate":
            return Inflate(sink, "deflate")
    raise Unsupported("Content-Encoding must be gzip or deflate. Use one of them, or none.")


def _write(sink: Sink, batch: list[bytes], is_last: bool) -> None:
    for chunk in batch:
        sink.write(chunk)
    if is_last:
        sink.finish()
