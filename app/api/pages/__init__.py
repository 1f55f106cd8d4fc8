"""The web pages. They are rendered here, and act through the same API as any other client."""

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from app.api.http.proxies import public_url
from app.api.pages.predict import predict_page
from app.api.pages.render import INLINE_STYLE_POLICY, page, static_file
from app.api.pages.report import report_page
from app.api.pages.versions import home_page, versions_page
from app.api.state import state_of
from app.registry.refs import Ref

router = APIRouter(include_in_schema=False)


@router.get("/")
def home(request: Request, after: str = "", job: str = "") -> Response:
    """The form follows `job`, so the list of running fits leaves it out."""
    server = state_of(request)
    others = [each for each in server.jobs.store.unfinished() if each.id != job]
    return home_page(server.registry, others, after)


@router.get("/models/{ref}/report")
async def report_on(request: Request, ref: str) -> Response:
    server = state_of(request)
    stored = await server.models.get(ref)
    needs_key = server.settings.api_key is not None
    return await server.compute(lambda: report_page(stored, public_url(request), needs_key))


@router.get("/models/{ref}/predict")
async def predict_with(
    request: Request, ref: str, threshold: Annotated[float, Query(ge=0, le=100)] = 50
) -> Response:
    """`threshold` is in percent, as the page shows it."""
    return await run_in_threadpool(predict_page, await state_of(request).models.get(ref), threshold)


@router.get("/models/{ref}/versions")
def versions_of(request: Request, ref: str, before: int | None = None) -> Response:
    return versions_page(state_of(request).registry, Ref.parse(ref).name, before)


@router.get("/docs")
def docs() -> Response:
    return page("docs.html", INLINE_STYLE_POLICY)  # Swagger UI styles its elements inline.


@router.get("/static/{name}")
async def static(request: Request, name: str) -> Response:
    return await static_file(name, request.scope)
