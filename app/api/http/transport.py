"""Uvicorn's HTTP protocol, with two mends, and less two costs that show in a one-row prediction.

It ignores an offer to upgrade, where Uvicorn drops the request's body, and it limits the time and
size of a request's head. A reply's head and body go out in one system call rather than two, and a
connection has one idle timer rather than a new one for each request.
"""

import asyncio
from functools import cache
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from app.api.http.responses import error_reply
from app.errors import HeadersTooLarge, RidgedError, TimedOut, Unparsable
from app.settings import Settings

MAX_HEAD_BYTES = 2**20


class GatheringTransport:
    """Holds what is written until the event loop's next turn."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport = transport
        self._call_soon = loop.call_soon
        self._pending: list[bytes] = []
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._pending:
            self._call_soon(self.flush)
        self._pending.append(data)

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        pending, self._pending = self._pending, []
        if not self.is_closing():
            self._transport.write(b"".join(pending))


class LeanProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, GatheringTransport(transport, self.loop)))
        self._was_used = True
        self._close_if_idle()
        self._slow_head: object = None  # The scope of the last request whose head came in pieces.
        self._head_bytes = 0

    def data_received(self, data: bytes | memoryview) -> None:
        while data:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                if not self._should_upgrade():  # CONNECT, which no route takes.
                    return
                data = self._decline_upgrade() + data[upgrade.args[0] :]
            except httptools.HttpParserError:
                self._refuse(Unparsable("The request is not valid HTTP/1.1."))
                return
        if self.scope and "method" not in self.scope:
            self._limit_head(len(data))

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle_timer.cancel()
        super().connection_lost(exc)

    def on_response_complete(self) -> None:
        self._was_used = True
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()

    def _close_if_idle(self) -> None:
        """Closes a connection that has gone a whole keep-alive period without a request."""
        if self._was_used or self._is_replying():
            self._was_used = False
            self._idle_timer = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle)
        else:
            self.transport.close()

    def eof_received(self) -> None:
        """A client may close its half after the request; the connection ends right after this."""
        cast(GatheringTransport, self.transport).flush()

    def _should_upgrade(self) -> bool:
        """When this holds, Uvicorn leaves the request to `data_received`."""
        return any(name == b"upgrade" for name, _ in self.headers)

    def _decline_upgrade(self) -> bytes:
        """Starts a new parser, and gives the request's head without its offer, to parse again."""
        version = self.parser.get_http_version().encode()
        lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
        lines += (b"%b: %b" % header for header in self.headers if header[0] != b"upgrade")
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As Uvicorn does.
        return b"\r\n".join([*lines, b"", b""])

    def _limit_head(self, n_bytes: int) -> None:
        if self._slow_head is not self.scope:
            self._slow_head, self._head_bytes = self.scope, 0
            self.loop.call_later(_head_seconds(), self._time_out, self.scope)
        self._head_bytes += n_bytes
        if self._head_bytes > MAX_HEAD_BYTES:
            self._refuse(HeadersTooLarge(f"The headers are over {MAX_HEAD_BYTES:,} bytes."))

    def _time_out(self, scope: object) -> None:
        if scope is not self.scope or "method" in self.scope or self.transport.is_closing():
            return
        if self._is_replying():  # The rest of the head may be waiting behind an earlier request.
            self.loop.call_later(_head_seconds(), self._time_out, scope)
            return
        self._refuse(
            TimedOut(
                f"The headers took over {_head_seconds():g} seconds. Send the request again, or "
                "raise RIDGED_UPLOAD_TIMEOUT."
            )
        )

    def _is_replying(self) -> bool:
        return bool(self.cycle) and not self.cycle.response_complete

    def _refuse(self, error: RidgedError) -> None:
        """Answer a request that never reached the app, and close the connection."""
        self.logger.warning(str(error))
        reply = error_reply(error, None)
        reply.headers["Connection"] = "close"
        headers = b"".join(b"%b: %b\r\n" % header for header in reply.raw_headers)
        self.transport.write(b"".join([STATUS_LINE[error.status], headers, b"\r\n", reply.body]))
        self.transport.close()


@cache
def _head_seconds() -> float:
    return Settings().upload_timeout
