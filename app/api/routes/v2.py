"""The protocol's routes. `{name}` may be any ref, and `{version}` a number or an alias."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from app import __version__
from app.api.dispatch import THREAD_BYTES, respond
from app.api.openapi import BINARY, failures, json_body
from app.api.state import state_of
from app.model.model import NO_OPTIONS, Model
from app.model.outputs import applicable
from app.serving.tensors import Datatype, datatype_of
from app.serving.v2 import HEADER_LENGTH, InferRequest, TensorRequest


class InferenceError(BaseModel):
    error: str


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


class ModelMetadata(BaseModel):
    name: str
    platform: str
    versions: list[str]
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ModelReady(BaseModel):
    name: str
    ready: bool


class OutputTensor(TensorMetadata):
    data: list[Any] | None = None
    parameters: dict[str, int] | None = None


class InferReply(BaseModel):
    model_name: str
    model_version: str
    id: str | None = None
    parameters: dict[str, str] | None = None
    outputs: list[OutputTensor]


router = APIRouter(
    prefix="/v2",
    tags=["open inference protocol"],
    responses=failures(InferenceError, "application/json"),
)

MODEL, VERSION = "/models/{name}", "/models/{name}/versions/{version}"
COLUMN_DATATYPES: dict[str, Datatype] = {"number": "FP64", "boolean": "BOOL"}


def _documented(path: str) -> dict[str, Any]:
    """The path parameters, which these routes read for themselves."""
    examples = {"name": "line", "version": "1"}
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}, "example": one}
        for name, one in examples.items()
        if f"{{{name}}}" in path
    ]
    return {"parameters": parameters}


@router.get("/", include_in_schema=False)
@router.get("")
async def server_metadata() -> ServerMetadata:
    return ServerMetadata(name="ridged", version=__version__, extensions=["binary_tensor_data"])


@router.get("/health/live")
async def server_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready")
async def server_ready(request: Request) -> dict[str, bool]:
    state_of(request).check_ready()
    return {"ready": True}


async def model_metadata(request: Request) -> ModelMetadata:
    server = state_of(request)
    stored = await server.models.get(_ref(request))
    entry = await asyncio.to_thread(server.registry.entry, stored.version.name)
    return ModelMetadata(
        name=entry.name,
        platform="ridged",
        versions=[str(number) for number in entry.versions],
        inputs=_inputs(stored.model),
        outputs=_outputs(stored.model),
    )


async def model_ready(request: Request) -> ModelReady:
    """Loads the model, so this also warms the cache."""
    stored = await state_of(request).models.get(_ref(request))
    return ModelReady(name=stored.version.name, ready=True)


async def infer(request: Request) -> Response:
    payload = await state_of(request).bodies.read(request, "json", THREAD_BYTES)
    header_length = request.scope["header_map"].get(HEADER_LENGTH)
    return await respond(request, TensorRequest(payload, _ref(request), header_length))


for path in (MODEL, VERSION):
    router.get(path, openapi_extra=_documented(path))(model_metadata)
    router.get(f"{path}/ready", openapi_extra=_documented(path))(model_ready)
    router.post(
        f"{path}/infer",
        response_model=InferReply,
        responses={200: {"content": {"application/octet-stream": BINARY}}},
        openapi_extra=_documented(path) | json_body(InferRequest),
    )(infer)


def _ref(request: Request) -> str:
    name: str = request.path_params["name"]
    version = request.path_params.get("version")
    return name if version is None else f"{name}{':' if version.isdigit() else '@'}{version}"


def _inputs(model: Model) -> list[TensorMetadata]:
    columns = model.record.columns
    if all((c.name, c.type) == (f"x{index}", "number") for index, c in enumerate(columns)):
        return [TensorMetadata(name="input", datatype="FP64", shape=[-1, len(columns)])]
    return [
        TensorMetadata(name=c.name, datatype=COLUMN_DATATYPES.get(c.type, "BYTES"), shape=[-1])
        for c in columns
    ]


def _outputs(model: Model) -> list[TensorMetadata]:
    """Those that a request without parameters gets. Only the first can hold labels."""
    first = datatype_of(model.targets.classes or [0.0])
    return [
        TensorMetadata(
            name=output.name,
            datatype="FP64" if index else first,
            shape=[-1, *map(len, output.axes(model, NO_OPTIONS))],
        )
        for index, output in enumerate(applicable(model, NO_OPTIONS))
    ]
