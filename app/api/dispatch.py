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
from app.requests.payload import TEXT_FORMATS
from app.serving.request import PredictRequest, answer_in_worker, outputs_per_row
from app.system.files import discard
from app.tables.table import Dataset

INLINE_BYTES = 16 * 2**10
INLINE_FLOPS, INLINE_OUTPUTS = 2e6, 5_000
THREAD_FLOPS, THREAD_OUTPUTS = 2e9, 100_000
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
        return await while_connected(request, _from_worker(server, task))

    stored = await server.models.get(parsed.ref)
    assert isinstance(parsed.rows, Dataset)
    n_rows = parsed.rows.X.n_rows
    flops, outputs = n_rows * stored.model.work_per_row, n_rows * outputs_per_row(stored.model)
    body = BytesIO()
    if inline and flops <= INLINE_FLOPS and outputs <= INLINE_OUTPUTS:
        headers = task.answer(parsed, stored, body)
    elif flops <= THREAD_FLOPS and outputs <= THREAD_OUTPUTS:
        async with server.computing:
            headers = await asyncio.to_thread(task.answer, parsed, stored, body)
    else:
        return await while_connected(request, _from_worker(server, task))
    return PlainReply(body.getvalue(), headers)


async def _from_worker(server: ServerState, task: PredictRequest) -> Response:
    """The reply is spooled whole before it is sent, so that a bad last row is still a 422."""
    path = server.spool.path / secrets.token_hex(8)
    try:
        headers = await server.run_batch(
            task.payload, answer_in_worker, task, server.registry.root, path
        )
        reply = StreamingResponse(_chunks(path.open("rb")))
        reply.raw_headers = [*headers, (b"content-length", b"%d" % path.stat().st_size)]
        return reply
    finally:
        discard(path)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(REPLY_CHUNK_BYTES):
            yield chunk
