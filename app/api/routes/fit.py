"""Fitting, updating, and the jobs that do either in the background."""

import asyncio
import re
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from pydantic import BaseModel

from app.api.http.disconnects import while_connected
from app.api.http.proxies import public_path
from app.api.http.responses import json_reply
from app.api.openapi import data_body, failures
from app.api.routes.models import RefPath
from app.api.schemas import ModelRecord
from app.api.state import state_of
from app.jobs.manager import IdempotencyKey
from app.jobs.store import Job, NamedJob
from app.jobs.task import FitRequest
from app.registry.refs import Ref
from app.training.options import FitOptions, UpdateOptions

router = APIRouter(tags=["training"], responses=failures())

Prefer = Annotated[str | None, Header(description="`respond-async` answers 202 and a job at once.")]
KeyHeader = Annotated[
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


class JobList(BaseModel):
    jobs: list[NamedJob]


@router.post(
    "/fit",
    status_code=201,
    response_model=ModelRecord,
    responses=ACCEPTED,
    openapi_extra=data_body(FitOptions, FIT_EXAMPLES),
)
async def fit(
    request: Request, prefer: Prefer = None, idempotency_key: KeyHeader = None
) -> Response:
    """Train a model and store it as a new version. Whatever is left out is tuned."""
    fit_request = FitRequest(await state_of(request).bodies.read(request))
    return await _carry_out(request, fit_request, prefer, idempotency_key)


@router.post(
    "/models/{ref}/update",
    status_code=201,
    response_model=ModelRecord,
    responses=ACCEPTED,
    openapi_extra=data_body(UpdateOptions, UPDATE_EXAMPLES),
)
async def update(
    request: Request, ref: RefPath, prefer: Prefer = None, idempotency_key: KeyHeader = None
) -> Response:
    """Add rows to a dense ridge model, as a new version. 409 if a bare name moved meanwhile."""
    server, parsed = state_of(request), Ref.parse(ref)
    parent = await asyncio.to_thread(server.registry.resolve, parsed)
    fit_request = FitRequest(
        await server.bodies.read(request), parent, parent_must_be_newest=parsed.is_bare
    )
    return await _carry_out(request, fit_request, prefer, idempotency_key)


@router.get("/jobs", response_model=JobList)
def list_jobs(request: Request) -> Response:
    """The jobs that are queued or running, in any server process, oldest first."""
    jobs = state_of(request).jobs.store.unfinished()
    return json_reply({"jobs": [job.public() | {"name": job.name} for job in jobs]})


@router.get("/jobs/{id}", response_model=Job)
def read_job(request: Request, id: str) -> Response:
    """A job's status and progress, from any server process. Jobs are kept for a day."""
    return json_reply(state_of(request).jobs.store.read(id).public())


@router.delete("/jobs/{id}", response_model=Job)
async def cancel_job(request: Request, id: str) -> Response:
    """Cancel a job, and answer with how it ended. One that is already over stays as it is."""
    return json_reply((await state_of(request).jobs.cancel(id)).public())


async def _carry_out(
    request: Request, fit_request: FitRequest, prefer: str | None, key: str | None
) -> Response:
    jobs, idempotency = state_of(request).jobs, None
    if key:
        fingerprint = await asyncio.to_thread(
            fit_request.payload.fingerprint, request.scope["path"]
        )
        idempotency = IdempotencyKey(key, fingerprint)
    if prefer and re.search(r"\brespond-async\b", prefer, re.IGNORECASE):
        job = await jobs.submit(fit_request, idempotency)
        headers = {
            "Location": public_path(request, f"/jobs/{job.id}"),
            "Preference-Applied": "respond-async",
        }
        return json_reply(job.public(), 202, headers)
    record = await while_connected(request, jobs.run(fit_request, idempotency))
    request.scope["model"] = record["model"]
    return json_reply(record, 201, {"Location": public_path(request, f"/models/{record['model']}")})
