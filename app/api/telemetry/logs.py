"""Logs as JSON lines on standard error. They never hold a header, a query string or a body."""

import asyncio
import logging
import sys
import time
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

FLUSH_SECONDS, BATCH = 0.1, 100
LINE = orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z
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


class AccessLog:
    """A line for each request, written in batches: `logging` would cost more than a prediction."""

    def __init__(self) -> None:
        self._requests: list[tuple[float, str, str, str, int, float, str | None]] = []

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
        if not self._requests:
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.flush)
        self._requests.append((time.time(), request_id, method, path, status, seconds, model))
        if len(self._requests) == BATCH:
            self.flush()

    def flush(self) -> None:
        requests, self._requests, lines = self._requests, [], bytearray()
        for when, request_id, method, path, status, seconds, model in requests:
            entry = {
                "time": datetime.fromtimestamp(when, UTC),
                "level": "info",
                "message": "request",
                "request_id": request_id,
                "method": method,
                "path": path[:200],
                "status": status,
                "microseconds": int(seconds * 1e6),
            }
            if model is not None:
                entry["model"] = model
            line = orjson.dumps(entry, option=LINE)
            if len(lines) + len(line) > ATOMIC_BYTES:
                _write(lines)
            lines += line
        _write(lines)


def _write(lines: bytearray) -> None:
    with suppress(OSError):  # A full or closed log must not fail requests.
        sys.stderr.buffer.write(lines)
        sys.stderr.buffer.flush()
    lines.clear()
