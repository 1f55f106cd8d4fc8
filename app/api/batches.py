"""Work on a request's rows that is always left to a worker."""

from collections.abc import Callable
from typing import Any

from starlette.requests import Request

from app.api.http.disconnects import while_connected
from app.api.state import state_of


async def on_body[T](request: Request, function: Callable[..., T], *arguments: Any) -> T:
    """`function(monitor, payload, *arguments)`, which is stopped if the client leaves."""
    server = state_of(request)
    payload = await server.bodies.read(request)
    return await while_connected(request, server.run_batch(payload, function, payload, *arguments))
