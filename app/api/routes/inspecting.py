"""What a model has learned: its coefficients, diagnostics and effects, and its ONNX file."""

from fastapi import APIRouter, Request, Response

from app.api.http.disconnects import while_connected
from app.api.http.files import file_reply
from app.api.http.responses import json_reply
from app.api.openapi import BINARY, failures
from app.api.routes.models import RefPath
from app.api.schemas import Coefficients, ModelEffects
from app.api.state import state_of
from app.export.task import write_onnx
from app.model.diagnostics import diagnostics_of
from app.model.effects import effects_of
from app.model.record import Diagnostics

router = APIRouter(prefix="/models", tags=["models"], responses=failures())

ONNX = "application/octet-stream"


@router.get("/{ref}/coefficients", response_model=Coefficients)
async def read_coefficients(request: Request, ref: RefPath) -> Response:
    """All that is needed to evaluate the model elsewhere. A kernel's centres are training rows."""
    server = state_of(request)
    stored = await server.models.get(ref)
    return await server.compute(lambda: json_reply({"model": stored.ref, **stored.model.export()}))


@router.get("/{ref}/diagnostics")
async def read_diagnostics(request: Request, ref: RefPath) -> Diagnostics:
    """The spectrum, risk against alpha, the learning curve and a sample of residuals."""
    server = state_of(request)
    stored = await server.models.get(ref)
    return await server.compute(lambda: diagnostics_of(stored.model))


@router.get("/{ref}/effects", response_model=ModelEffects)
async def read_effects(request: Request, ref: RefPath) -> Response:
    """Partial dependence: the mean prediction when one column is set to each of some values."""
    server = state_of(request)
    stored = await server.models.get(ref)
    return await server.compute(
        lambda: json_reply({"model": stored.ref, **effects_of(stored.model).model_dump()})
    )


@router.get("/{ref}/onnx", response_class=Response, responses={200: {"content": {ONNX: BINARY}}})
async def export_onnx(request: Request, ref: RefPath) -> Response:
    """The model as an ONNX file, from typed columns to predictions.

    A kernel's centres, which the file holds, are training rows. Free text and precomputed kernels
    are a 422.
    """
    server = state_of(request)
    async for _ in request.stream():  # Once any body has passed, only a disconnect can come.
        pass
    with server.spool.file() as path, server.batches.place():
        writing = server.pool.run(server.batches, write_onnx, server.registry.root, ref, path)
        version = await while_connected(request, writing)
        request.scope["model"] = str(version)
        saved_as = f'attachment; filename="{version.name}-{version.number}.onnx"'.encode()
        return file_reply(
            path, [(b"content-type", ONNX.encode()), (b"content-disposition", saved_as)]
        )
