"""JSON replies, and the one place where an exception becomes a reply."""

import asyncio
from collections.abc import Mapping
from typing import Any

import orjson
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from app.errors import RidgedError, Unavailable, Unparsable, explain
from app.requests.validation import validation_error

PROBLEM_JSON = "application/problem+json"
HEADERS_BY_STATUS = {
    401: {"WWW-Authenticate": 'Basic realm="ridged", charset="UTF-8", Bearer realm="ridged"'},
    408: {"Connection": "close"},
    503: {"Retry-After": "5"},
}


class PlainReply(Response):
    """A 200 without the header handling of `Response`, which shows in a one-row prediction."""

    status_code = 200
    background = None

    def __init__(self, body: bytes, headers: list[tuple[bytes, bytes]]) -> None:
        self.body = body
        self.raw_headers = [*headers, (b"content-length", b"%d" % len(body))]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        await send({"type": "http.response.body", "body": self.body})


def json_reply(
    content: Any,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    media_type: str = "application/json",
) -> Response:
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, status, headers, media_type)


def error_reply(exception: BaseException, scope: Scope | None) -> Response:
    """`scope` is None for a request that could not be parsed."""
    from app.api.pages.errors import error_page, wants_page  # The pages are built on this module.

    problem = _as_error(exception).problem()
    status = problem["status"]
    headers, path = HEADERS_BY_STATUS.get(status), scope["path"] if scope else ""
    if path == "/v2" or path.startswith("/v2/"):  # The Open Inference Protocol has its own form.
        return json_reply({"error": problem["detail"]}, status, headers)
    if scope and wants_page(scope):
        return error_page(problem, headers, scope)
    return json_reply(problem, status, headers, PROBLEM_JSON)


def _as_error(exception: BaseException) -> RidgedError:
    match exception:
        case RequestValidationError():
            return validation_error(
                {**error, "loc": error["loc"][1:]} for error in exception.errors()
            )
        case HTTPException():
            return RidgedError.with_status(exception.status_code, exception.detail)
        case asyncio.CancelledError():
            return Unavailable("The server is shutting down. Send the request again.")
        case ClientDisconnect():
            return Unparsable("The client left before the reply.")
    return explain(exception)
