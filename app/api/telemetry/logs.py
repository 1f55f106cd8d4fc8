"""Logs as JSON lines on standard error. They never hold a header, a query string or a body."""

import asyncio
import logging
import sys
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import msgspec
import orjson

FLUSH_SECONDS, BATCH = 0.1, 100
# Writes up to this size are atomic on a pipe, so that processes do not split each other's lines.
ATOMIC_BYTES = 4096

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "pid": record.process,
            "request_id": request_id.get(),
            "traceback": record.exc_info and self.formatException(record.exc_info),
            **getattr(record, "facts", {}),
        }
        given = {key: value for key, value in line.items() if value is not None}
        return orjson.dumps(given, option=orjson.OPT_UTC_Z).decode()


LOG_CONFIG: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": f"{__name__}.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "INFO"},
    # Its warnings quote bytes of the body.
    "loggers": {"python_multipart": {"level": "CRITICAL"}},
}


class _Line(msgspec.Struct, gc=False, omit_defaults=True):
    time: datetime
    level: str
    message: str
    request_id: str
    method: str
    path: str
    status: int
    microseconds: int
    model: str | None = None


_encode_lines = msgspec.json.Encoder().encode_lines


class AccessLog:
    """A line for each request, written in batches: `logging` would cost more than a prediction."""

    def __init__(self) -> None:
        self._lines: list[_Line] = []

    def add(
        self,
        request_id: str,
        method: str,
        path: str,
        status: int,
        seconds: float,
        model: str | None,
    ) -> None:
        """`model` is the version that answered, or None."""
        lines, now, took = self._lines, datetime.now(UTC), int(seconds * 1e6)
        if not lines:
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.flush)
        lines.append(
            _Line(now, "info", "request", request_id, method, path[:200], status, took, model)
        )
        if len(lines) == BATCH:
            self.flush()

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        text = _encode_lines(lines)
        while text:
            end = text.rfind(b"\n", 0, ATOMIC_BYTES) + 1 or len(text)
            with suppress(OSError):  # A full or closed log must not fail requests.
                sys.stderr.buffer.write(text[:end])
                sys.stderr.buffer.flush()
            text = text[end:]
