"""Comparing versions, and watching for drift."""

from fastapi import APIRouter, Request

from app.api.batches import on_body
from app.api.openapi import data_body, failures
from app.api.routes.models import RefPath
from app.api.state import state_of
from app.model.comparison import Comparison
from app.model.drift import Drift
from app.serving import monitoring

router = APIRouter(tags=["monitoring"], responses=failures())

EVALUATE_EXAMPLES = {
    "Two refs on the same rows": {"models": ["line:1", "line"], "X": [[3], [4]], "y": [13, 14]}
}
DRIFT_EXAMPLES = {"A bare matrix": {"X": [[1], [2], [30]]}}


@router.post("/evaluate", openapi_extra=data_body(monitoring.EvaluateOptions, EVALUATE_EXAMPLES))
async def evaluate(request: Request) -> Comparison:
    """Score models on the same labelled rows, and say whether each is better than the first."""
    comparison = await on_body(request, monitoring.evaluate, state_of(request).settings)
    request.scope["model"] = ",".join(result.model for result in comparison.results)
    return comparison


@router.post(
    "/models/{ref}/drift", openapi_extra=data_body(monitoring.DriftOptions, DRIFT_EXAMPLES)
)
async def drift(request: Request, ref: RefPath) -> Drift:
    """Say whether these rows, and their predictions, are spread otherwise than in training."""
    found = await on_body(request, monitoring.drift, state_of(request).settings, ref)
    request.scope["model"] = found.model
    return found
