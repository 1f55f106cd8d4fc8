"""Answers a request for predictions where that is quickest without holding up other requests.

That is the event loop for about a millisecond's work, a thread for some more, and otherwise a
worker. Parsing and writing JSON hold the GIL, so a thread only serves where those are brief.
"""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from io import BytesIO
from typing import Any, Literal

from starlette.requests import Request
from starlette.responses import Response

from app.api.http.access import predicts_only
from app.api.http.disconnects import while_connected
from app.api.http.files import file_reply
from app.api.http.responses import PlainReply
from app.api.state import ServerState, state_of
from app.model.model import Model
from app.registry.store import StoredModel
from app.requests.payload import TEXT_FORMATS
from app.serving.memory import n_values
from app.serving.request import Answer, ParsedRequest, PredictRequest, answer_in_worker
from app.tables.table import Dataset, NeedsReading

# The event loop reads any cells of a body up to the first size, and plain ones up to the second.
ANY_CELLS_BYTES, INLINE_BYTES, THREAD_BYTES = 16 * 2**10, 256 * 2**10, 2**20
INLINE_FLOPS, INLINE_VALUES = 1e7, 20_000
THREAD_FLOPS, THREAD_VALUES = 2e9, 100_000
FEATURES, THREAD_ENCODING_BYTES = 250_000, 16 * 2**20  # The first is rows times features.
FEW_SCORES = 100

Parsed = ParsedRequest[Any, Dataset]  # Only a worker reads in parts.
Place = Literal["loop", "thread", "worker"]
Reply = tuple[Answer, bytes]


async def respond(request: Request, task: PredictRequest) -> Response:
    server, content = state_of(request), task.payload.content
    server.note_prediction()
    reply = None
    if isinstance(content, bytes) and task.payload.format in TEXT_FORMATS:
        if parsed := task.read_plain() if len(content) <= INLINE_BYTES else None:
            stored = await _model_for(server, request, parsed)
            place, is_narrow = _size_up(stored.model, parsed)
            if place == "loop":
                takes_any = is_narrow and len(content) < ANY_CELLS_BYTES
                reply = (_answer if takes_any else _answer_if_plain)(task, parsed, stored)
        reply = reply or await _from_thread(request, task, parsed)
    if reply is None:
        return await while_connected(request, _from_worker(request, task))
    answer, body = reply
    _record(server, request, answer)
    return PlainReply(body, answer.headers)


def _model_for(server: ServerState, request: Request, parsed: Parsed) -> Awaitable[StoredModel]:
    if parsed.outputs.explain:
        parsed.outputs.require_api_key(predicts_only(request.scope))
    return server.models.get(parsed.ref)


def _size_up(model: Model, parsed: Parsed) -> tuple[Place, bool]:
    """Where to answer, and whether encoding takes little memory whatever the cells hold."""
    rows, outputs = parsed.rows, parsed.outputs
    n_rows = len(rows.X.rows)
    flops, is_narrow = model.work(n_rows, outputs), n_rows * model.encoder.n_features <= FEATURES
    # The reply for a few scores is small, and counting it would show in its time.
    is_tiny = n_rows * model.function.n_outputs <= FEW_SCORES and not outputs.explain
    values = 1 if is_tiny else n_values(model, outputs, rows, not parsed.streams)
    if flops <= INLINE_FLOPS and values <= INLINE_VALUES and not outputs.explain:
        return "loop", is_narrow
    return "thread" if flops <= THREAD_FLOPS and values <= THREAD_VALUES else "worker", is_narrow


def _answer(task: PredictRequest, parsed: Parsed, stored: StoredModel) -> Reply:
    body = BytesIO()
    return task.answer(parsed, stored, parsed.rows, body), body.getvalue()


def _answer_if_plain(task: PredictRequest, parsed: Parsed, stored: StoredModel) -> Reply | None:
    """Cells that need no reading take little time and memory."""
    with suppress(NeedsReading), parsed.rows.hurried():
        return _answer(task, parsed, stored)
    return None


def _answer_if_small(task: PredictRequest, parsed: Parsed, stored: StoredModel) -> Reply | None:
    if reply := _answer_if_plain(task, parsed, stored):
        return reply
    is_small = stored.model.encoder.encoding_bytes(parsed.rows.X) <= THREAD_ENCODING_BYTES
    return _answer(task, parsed, stored) if is_small else None


def _read_if_small(task: PredictRequest) -> Parsed | None:
    return task.read_plain() or (task.read(None) if task.payload.is_small() else None)


async def _from_thread(
    request: Request, task: PredictRequest, parsed: Parsed | None
) -> Reply | None:
    server = state_of(request)
    async with server.computing:  # Throughout, so that few bodies lie parsed at once.
        if (parsed := parsed or await asyncio.to_thread(_read_if_small, task)) is None:
            return None
        stored = await _model_for(server, request, parsed)
        place, is_narrow = _size_up(stored.model, parsed)
        answer = _answer if is_narrow else _answer_if_small
        return None if place == "worker" else await asyncio.to_thread(answer, task, parsed, stored)


def _record(server: ServerState, request: Request, answer: Answer) -> None:
    request.scope["model"] = answer.ref
    server.metrics.count_predictions(answer.ref.partition(":")[0], answer.n_rows, answer.n_unusual)


async def _from_worker(request: Request, task: PredictRequest) -> Response:
    """The reply is spooled whole before it is sent, so that a bad last row is still a 422."""
    server = state_of(request)
    root, key_is_limited = server.registry.root, predicts_only(request.scope)
    with server.spool.file() as path:
        answer = await server.run_batch(
            task.payload, answer_in_worker, task, root, path, key_is_limited
        )
        _record(server, request, answer)
        return file_reply(path, answer.headers)
