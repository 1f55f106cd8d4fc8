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

from app.api.http.access import Access
from app.api.http.responses import error_reply
from app.api.state import ServerState
from app.api.telemetry import logs

log = logging.getLogger("ridged")

Endpoint = Callable[[Request], Awaitable[Response]]

REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,64}")
# Any other method is counted as one, so that clients cannot make up series.
METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE"})


class RequestMiddleware:
    """A POST to one of `fast_routes` skips the framework, which costs more than a prediction."""

    def __init__(self, app: ASGIApp, server: ServerState, fast_routes: Sequence[Route]) -> None:
        self._app = app
        self._server = server
        self._fast_routes = fast_routes
        self._by_fixed_path = {each.path: each for each in fast_routes if not each.param_convertors}
        self._access = Access(server.settings)
        self._logs_all = server.settings.access_log
        self._ids = map(f"{secrets.token_hex(4)}-%x".__mod__, itertools.count(1))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began = perf_counter()
        headers = scope["header_map"] = dict(scope["headers"])
        server = scope["server_state"] = self._server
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
            endpoint = self._fast_endpoint(scope)
            app = await endpoint(Request(scope, receive)) if endpoint else self._app
            await app(scope, receive, send_with_id)
        except (Exception, asyncio.CancelledError) as error:
            reply = error_reply(error, scope)
            if reply.status_code in (500, 507):
                log.exception("The request failed.")
            if not status:
                await reply(scope, receive, send_with_id)

        seconds, method = perf_counter() - began, scope["method"]
        route = getattr(scope.get("route"), "path", "unmatched")
        series = "request", method if method in METHODS else "other", route, status
        server.metrics.observe(series, seconds)
        if self._logs_all or status >= 400:
            model = scope.get("model")
            server.access_log.add(request_id, method, scope["path"], status, seconds, model)

    def _fast_endpoint(self, scope: Scope) -> Endpoint | None:
        if scope["method"] != "POST":
            return None
        if route := self._by_fixed_path.get(scope["path"]):
            scope["route"] = route
            return route.endpoint
        for route in self._fast_routes:
            if match := route.path_regex.fullmatch(scope["path"]):
                scope["route"], scope["path_params"] = route, match.groupdict()
                return route.endpoint
        return None
