"""Fitting, updating, and the jobs that do either in the background."""

import asyncio
import re
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response

from app.api.columns import Columns, ColumnsOptions, describe_columns
from app.api.disconnects import while_connected
from app.api.openapi import data_body, failures
from app.api.replies import json_reply
from app.api.routes.models import RefPath
from app.api.schemas import ModelRecord
from app.api.service import service_of
from app.registry.jobs import Job
from app.registry.refs import Ref
from app.training.jobs.tasks import Order, UpdateOptions
from app.training.jobs.trainer import Identity
from app.training.options import FitOptions

router = APIRouter(tags=["training"], responses=failures())

Prefer = Annotated[str | None, Header(description="`respond-async` answers 202 and a job at once.")]
IdempotencyKey = Annotated[
    str | None, Header(max_length=255, description="A repeat answers with the first result.")
]

ACCEPTED: dict[Any, Any] = {202: {"model": Job, "description": "A job; poll its `Location`."}}
FIT_EXAMPLES = {
    "A bare matrix": {"name": "line", "X": [[0], [1], [2]], "y": [10, 11, 12], "alpha": 1},
    "A table": {
        "name": "flats",
        "X": {
            "area": [40, 55, 70, 85, 100, 120],
            "floor": ["ground", "upper", "ground", "upper", "upper", "ground"],
            "rent": [610, 820, 950, 1190, 1350, 1480],
        },
        "target": "rent",
    },
    "A kernel": {"X": [[0], [1], [2], [3], [4]], "y": [0, 1, 4, 9, 16], "kernel": "rbf"},
}
UPDATE_EXAMPLES = {"Two more rows": {"X": [[3], [4]], "y": [13, 14]}}


@router.post(
    "/fit",
    status_code=201,
    response_model=ModelRecord,
    responses=ACCEPTED,
    openapi_extra=data_body(FitOptions, FIT_EXAMPLES),
)
async def fit(
    request: Request, prefer: Prefer = None, idempotency_key: IdempotencyKey = None
) -> Response:
    """Train a model and store it as a new version. Whatever is left out is tuned."""
    order = Order(await service_of(request).bodies.read(request))
    return await _carry_out(request, order, prefer, idempotency_key)


@router.post(
    "/models/{ref}/update",
    status_code=201,
    response_model=ModelRecord,
    responses=ACCEPTED,
    openapi_extra=data_body(UpdateOptions, UPDATE_EXAMPLES),
)
async def update(
    request: Request, ref: RefPath, prefer: Prefer = None, idempotency_key: IdempotencyKey = None
) -> Response:
    """Add rows to a dense ridge model, as a new version. 409 if a bare name moved meanwhile."""
    service, parsed = service_of(request), Ref.parse(ref)
    parent = await asyncio.to_thread(service.registry.resolve, parsed)
    order = Order(await service.bodies.read(request), parent, parent_must_be_newest=parsed.is_bare)
    return await _carry_out(request, order, prefer, idempotency_key)


@router.post("/columns", openapi_extra=data_body(ColumnsOptions))
async def columns(request: Request) -> Columns:
    """The names and likely types of a file's columns, to choose a target from. Stores nothing."""
    service = service_of(request)
    payload = await service.bodies.read(request)
    return await while_connected(request, service.run_batch(payload, describe_columns, payload))


@router.get("/jobs/{id}", response_model=Job)
def read_job(request: Request, id: str) -> Response:
    """A job's status and progress, from any server process. Jobs are kept for a day."""
    return json_reply(service_of(request).trainer.jobs.read(id).public())


@router.delete("/jobs/{id}", response_model=Job)
async def cancel_job(request: Request, id: str) -> Response:
    """Cancel a job, and answer with how it ended. One that is already over stays as it is."""
    return json_reply((await service_of(request).trainer.cancel(id)).public())


async def _carry_out(
    request: Request, order: Order, prefer: str | None, key: str | None
) -> Response:
    trainer, identity = service_of(request).trainer, None
    if key:
        fingerprint = await asyncio.to_thread(order.payload.fingerprint, request.scope["path"])
        identity = Identity(key, fingerprint)
    if prefer and re.search(r"\brespond-async\b", prefer, re.IGNORECASE):
        job = await trainer.submit(order, identity)
        headers = {"Location": f"/jobs/{job.id}", "Preference-Applied": "respond-async"}
        return json_reply(job.public(), 202, headers)
    record = await while_connected(request, trainer.run(order, identity))
    return json_reply(record, 201, {"Location": f"/models/{record['model']}"})
