"""The web pages: the model list with its upload form, the reports, and the API browser."""

from itertools import islice

from fastapi import APIRouter
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from app.api.http.proxies import public_url
from app.api.pages.render import INLINE_STYLE_POLICY, page, static_file
from app.api.state import state_of
from app.errors import Damaged
from app.registry.catalog import Entry

NAMES_PER_PAGE = 50

router = APIRouter(include_in_schema=False)


@router.get("/")
def home(request: Request, after: str = "") -> Response:
    entries = list(islice(state_of(request).registry.entries(after), NAMES_PER_PAGE + 1))
    listed = entries[:NAMES_PER_PAGE]
    return page(
        "home.html",
        entries=[(entry, _aliases(entry)) for entry in listed],
        next=listed[-1].name if entries[NAMES_PER_PAGE:] else None,
    )


@router.get("/models/{ref}/report")
async def report(request: Request, ref: str) -> Response:
    from app.api.pages.report import report_page

    server = state_of(request)
    stored = await server.models.get(ref)
    needs_key = server.settings.api_key is not None
    async with server.computing:
        return await run_in_threadpool(report_page, stored, public_url(request), needs_key)


@router.get("/docs")
def docs() -> Response:
    return page("docs.html", INLINE_STYLE_POLICY)  # Swagger UI styles its elements inline.


@router.get("/static/{name}")
async def static(request: Request, name: str) -> Response:
    return await static_file(name, request.scope)


def _aliases(entry: Entry) -> dict[str, int] | None:
    """None if they cannot be read, so that one damaged name does not take the list down."""
    try:
        return entry.state().aliases
    except Damaged:
        return None
