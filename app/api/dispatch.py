"""Answers a request for predictions where that is quickest without holding up other requests.

Parsing and writing JSON hold the GIL, so a thread only serves where those are brief.
"""

import asyncio
import secrets
from collections.abc import Iterator
from io import BytesIO
from typing import IO

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from app.api.http.disconnects import while_connected
from app.api.http.responses import PlainReply
from app.api.state import ServerState, state_of
from app.model.model import Model
from app.requests.payload import TEXT_FORMATS
from app.serving.memory import n_values
from app.serving.request import Answer, PredictRequest, answer_in_worker
from app.system.files import discard
from app.tables.table import Dataset

INLINE_BYTES = 16 * 2**10
INLINE_FLOPS, INLINE_VALUES = 2e6, 5_000
THREAD_FLOPS, THREAD_VALUES = 2e9, 100_000
# Up to this many rows times features, encoding takes little memory whatever the cells hold.
FEATURES, THREAD_ENCODING_BYTES = 250_000, 16 * 2**20
FEW_OUTPUTS = 50
REPLY_CHUNK_BYTES = 2**20


async def respond(request: Request, task: PredictRequest) -> Response:
    server, payload = state_of(request), task.payload
    server.note_prediction()
    content = payload.content
    inline = payload.format == "json" and isinstance(content, bytes) and len(content) < INLINE_BYTES
    if inline:
        parsed = task.read(None)
    elif payload.format in TEXT_FORMATS and await asyncio.to_thread(payload.is_small):
        async with server.computing:
            parsed = await asyncio.to_thread(task.read, None)
    else:
        return await while_connected(request, _from_worker(request, task))

    stored, rows, body = await server.models.get(parsed.ref), parsed.rows, BytesIO()
    assert isinstance(rows, Dataset)
    model, n_rows = stored.model, rows.X.n_rows
    flops, is_narrow = n_rows * model.work_per_row, n_rows * model.encoder.n_features <= FEATURES
    # The reply for one row of a few outputs is small, and counting it would show in its time.
    is_tiny = n_rows == 1 and model.function.n_outputs <= FEW_OUTPUTS
    values = 1 if is_tiny else n_values(model, parsed.outputs, rows, not parsed.streams)
    answer = None
    if inline and is_narrow and flops <= INLINE_FLOPS and values <= INLINE_VALUES:
        answer = task.answer(parsed, stored, rows, body)
    elif flops <= THREAD_FLOPS and values <= THREAD_VALUES:
        async with server.computing:
            if is_narrow or await asyncio.to_thread(_is_small_encoded, model, rows):
                answer = await asyncio.to_thread(task.answer, parsed, stored, rows, body)
    if answer is None:
        return await while_connected(request, _from_worker(request, task))
    _record(server, request, answer)
    return PlainReply(body.getvalue(), answer.headers)


def _is_small_encoded(model: Model, rows: Dataset) -> bool:
    return model.encoder.encoding_bytes(rows.X) <= THREAD_ENCODING_BYTES


def _record(server: ServerState, request: Request, answer: Answer) -> None:
    request.scope["model"] = answer.ref
    server.metrics.count_predictions(answer.ref.partition(":")[0], answer.n_rows, answer.n_unusual)


async def _from_worker(request: Request, task: PredictRequest) -> Response:
    """The reply is spooled whole before it is sent, so that a bad last row is still a 422."""
    server = state_of(request)
    path = server.spool.path / secrets.token_hex(8)
    try:
        answer = await server.run_batch(
            task.payload, answer_in_worker, task, server.registry.root, path
        )
        reply = StreamingResponse(_chunks(path.open("rb")))
        reply.raw_headers = [*answer.headers, (b"content-length", b"%d" % path.stat().st_size)]
        _record(server, request, answer)
        return reply
    finally:
        discard(path)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(REPLY_CHUNK_BYTES):
            yield chunk
