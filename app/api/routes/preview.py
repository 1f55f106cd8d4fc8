"""`/preview`."""

from fastapi import APIRouter, Request

from app.api.http.disconnects import while_connected
from app.api.openapi import data_body, failures
from app.api.state import state_of
from app.serving.preview import Preview, PreviewOptions, preview

router = APIRouter(tags=["training"], responses=failures())


@router.post("/preview", openapi_extra=data_body(PreviewOptions))
async def preview_table(request: Request) -> Preview:
    """A file's first rows as a fit would read them, with each column's type. Stores nothing."""
    server = state_of(request)
    payload = await server.bodies.read(request)
    return await while_connected(request, server.run_batch(payload, preview, payload))
