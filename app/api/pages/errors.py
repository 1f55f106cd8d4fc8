"""A failure as a page, for a person who opened an address in a browser."""

import re
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response
from starlette.types import Scope

from app.api.http.negotiation import negotiate
from app.api.pages.render import INLINE_STYLE_POLICY, page

PAGE_PATHS = re.compile(r"/|/docs|/models/[^/]+/(report|predict|versions)")


def wants_page(scope: Scope) -> bool:
    """Java's default `Accept` prefers HTML too, so outside the pages a browser must say more."""
    accept: bytes = scope["header_map"].get(b"accept", b"")
    return (
        scope["method"] == "GET"
        and negotiate(accept, ("application/json", "text/html")) == "text/html"
        and (b"application/xhtml+xml" in accept or PAGE_PATHS.fullmatch(scope["path"]) is not None)
    )


def error_page(
    problem: dict[str, Any], headers: Mapping[str, str] | None, scope: Scope
) -> Response:
    """It holds its own styles, since whoever has not signed in cannot load them."""
    root = "../" * (scope["raw_path"].count(b"/") - 1) or "./"
    reply = page("error.html", INLINE_STYLE_POLICY, problem=problem, root=root)
    reply.status_code = problem["status"]
    reply.headers.update(headers or {})
    return reply
