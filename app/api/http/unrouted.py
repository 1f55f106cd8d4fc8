"""Replies to a request that no route takes.

Starlette's own `Allow` names the methods of only one of a path's routes, and its redirects
name a scheme, which behind a proxy is the wrong one.
"""

from collections.abc import Sequence
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from app.api.http.proxies import public_path
from app.api.http.responses import error_reply
from app.errors import NotFound, WrongMethod


async def unrouted_reply(routes: Sequence[Route], request: Request, _: Exception) -> Response:
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    methods = _methods(routes, path)
    if methods and request.method not in methods:
        allowed = ", ".join(methods)
        reply = error_reply(WrongMethod(f"This route takes only {allowed}."), request.scope)
        reply.headers["Allow"] = allowed
        return reply
    if not methods and _methods(routes, bare := path.rstrip("/")):
        return RedirectResponse(public_path(request, quote(bare, "/:@")) + (query and f"?{query}"))
    return error_reply(NotFound("There is no such route. /docs lists them."), request.scope)


def _methods(routes: Sequence[Route], path: str) -> list[str]:
    matching = (route for route in routes if route.path_regex.fullmatch(path))
    return sorted({method for route in matching for method in route.methods or ()})
