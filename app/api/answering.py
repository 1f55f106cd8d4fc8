"""Answers a question where that is quickest without holding up other requests.

Parsing and writing JSON hold the GIL, so a thread only serves where those are brief.
"""

import asyncio
import secrets
from collections.abc import Iterator
from io import BytesIO
from typing import IO

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from app.api.disconnects import while_connected
from app.api.questions import Question, answer_in_worker, outputs_per_row
from app.api.replies import PlainReply
from app.api.service import Service, service_of
from app.registry.disk import discard
from app.tables.table import Dataset
from app.training.jobs.payload import TEXT_FORMATS

INLINE_BYTES = 16 * 2**10
INLINE_FLOPS, INLINE_OUTPUTS = 2e6, 5_000
THREAD_FLOPS, THREAD_OUTPUTS = 2e9, 100_000
REPLY_CHUNK_BYTES = 2**20


async def respond(request: Request, question: Question) -> Response:
    service, payload = service_of(request), question.payload
    service.note_prediction()
    content = payload.content
    inline = payload.format == "json" and isinstance(content, bytes) and len(content) < INLINE_BYTES
    if inline:
        query = question.read(None)
    elif payload.format in TEXT_FORMATS and await asyncio.to_thread(payload.is_small):
        async with service.computing:
            query = await asyncio.to_thread(question.read, None)
    else:
        return await while_connected(request, _from_worker(service, question))

    stored = await service.models.get(query.ref)
    assert isinstance(query.rows, Dataset)
    n_rows = query.rows.X.n_rows
    flops, outputs = n_rows * stored.model.work_per_row, n_rows * outputs_per_row(stored.model)
    body = BytesIO()
    if inline and flops <= INLINE_FLOPS and outputs <= INLINE_OUTPUTS:
        headers = question.answer(query, stored, body)
    elif flops <= THREAD_FLOPS and outputs <= THREAD_OUTPUTS:
        async with service.computing:
            headers = await asyncio.to_thread(question.answer, query, stored, body)
    else:
        return await while_connected(request, _from_worker(service, question))
    return PlainReply(body.getvalue(), headers)


async def _from_worker(service: Service, question: Question) -> Response:
    """The reply is spooled whole before it is sent, so that a bad last row is still a 422."""
    path = service.spool.path / secrets.token_hex(8)
    try:
        headers = await service.run_batch(
            question.payload, answer_in_worker, question, service.registry.root, path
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
