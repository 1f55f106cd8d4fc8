"""Models that run elsewhere."""

import secrets

from fastapi import APIRouter, Request, Response

from app.api.http.disconnects import while_connected
from app.api.http.files import file_reply
from app.api.openapi import BINARY, failures
from app.api.routes.models import RefPath
from app.api.state import state_of
from app.export.task import write_onnx
from app.system.files import discard

router = APIRouter(prefix="/models", tags=["models"], responses=failures())

MEDIA_TYPE = "application/octet-stream"


@router.get(
    "/{ref}/onnx", response_class=Response, responses={200: {"content": {MEDIA_TYPE: BINARY}}}
)
async def export_onnx(request: Request, ref: RefPath) -> Response:
    """The model as an ONNX file, from typed columns to predictions.

    A kernel's centres, which the file holds, are training rows. Free text and precomputed kernels
    are a 422.
    """
    server = state_of(request)
    path = server.spool.path / secrets.token_hex(8)
    async for _ in request.stream():  # Once any body has passed, only a disconnect can come.
        pass
    try:
        with server.batches.place():
            writing = server.pool.run(server.batches, write_onnx, server.registry.root, ref, path)
            version = await while_connected(request, writing)
        request.scope["model"] = str(version)
        saved_as = f'attachment; filename="{version.name}-{version.number}.onnx"'.encode()
        headers = [(b"content-type", MEDIA_TYPE.encode()), (b"content-disposition", saved_as)]
        return file_reply(path, headers)
    finally:
        discard(path)
