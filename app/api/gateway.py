"""The one layer that every request passes: its id, access, errors, metrics and log line."""

import asyncio
import itertools
import logging
import re
import secrets
from collections.abc import Awaitable, Callable, Sequence
from time import perf_counter

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api import logs
from app.api.access import Access
from app.api.replies import error_reply
from app.api.service import Service

log = logging.getLogger("ridged")

Endpoint = Callable[[Request], Awaitable[Response]]

REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,64}")
# Any other method is counted as one, so that clients cannot make up series.
METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE"})


class Gateway:
    """`express` routes skip the framework's layers, which cost more than a small prediction."""

    def __init__(self, app: ASGIApp, service: Service, express: Sequence[Route]) -> None:
        self._app = app
        self._service = service
        self._express = express
        self._access = Access(service.settings)
        self._logs_all = service.settings.access_log
        prefix = secrets.token_hex(4)
        self._ids = (f"{prefix}-{number:x}" for number in itertools.count(1))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began = perf_counter()
        headers = scope["header_map"] = dict(scope["headers"])
        service = scope["service"] = self._service
        given_id = headers.get(b"x-request-id", b"")
        usable = given_id and REQUEST_ID.fullmatch(given_id)
        request_id = given_id.decode() if usable else next(self._ids)
        logs.request_id.set(request_id)
        status = 0

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id.encode())]
            return send(message)

        try:
            self._access.check(scope, headers)
            endpoint = self._express_endpoint(scope)
            app = await endpoint(Request(scope, receive)) if endpoint else self._app
            await app(scope, receive, send_with_id)
        except (Exception, asyncio.CancelledError) as error:
            reply = error_reply(error, scope["path"])
            if reply.status_code in (500, 507):
                log.exception("The request failed.")
            if not status:
                await reply(scope, receive, send_with_id)

        seconds, method = perf_counter() - began, scope["method"]
        route = getattr(scope.get("route"), "path", "unmatched")
        series = "request", method if method in METHODS else "other", route, status
        service.metrics.observe(series, seconds)
        if self._logs_all or status >= 400:
            service.access_log.add(request_id, method, scope["path"], status, seconds)

    def _express_endpoint(self, scope: Scope) -> Endpoint | None:
        if scope["method"] == "POST":
            for route in self._express:
                if match := route.path_regex.fullmatch(scope["path"]):
                    scope["route"], scope["path_params"] = route, match.groupdict()
                    return route.endpoint
        return None
