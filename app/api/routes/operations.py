"""Health, metrics and the OpenAPI document."""

import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from app import __version__
from app.api.http.proxies import public_path
from app.api.http.responses import json_reply
from app.api.openapi import document, failures
from app.api.schemas import Health
from app.api.state import state_of

router = APIRouter(tags=["operations"], responses=failures())

PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


@router.get("/health")
async def health(request: Request) -> Health:
    """200 while the registry can be read and workers can start, else 503. Needs no key."""
    state_of(request).check_ready()
    return Health(status="ok", version=__version__)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """Prometheus metrics, summed over all server processes."""
    server = state_of(request)
    server.publish_gauges()
    gauges = {
        "memory_budget_bytes": ("RIDGED_MEMORY", server.settings.memory),
        "memory_reserved_bytes": ("Memory booked by running tasks", server.pool.budget.total()),
    }
    text = await asyncio.to_thread(server.metrics.exposition, gauges)
    return Response(text, media_type=PROMETHEUS_TEXT)


@router.get("/openapi.json", include_in_schema=False)
def openapi(request: Request) -> Response:
    prefix = public_path(request)
    return json_reply(document(request.app) | ({"servers": [{"url": prefix}]} if prefix else {}))
