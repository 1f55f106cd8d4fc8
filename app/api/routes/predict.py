"""`/predict`."""

from fastapi import APIRouter, Request, Response

from app.api.dispatch import THREAD_BYTES, respond
from app.api.http.negotiation import negotiate
from app.api.openapi import BINARY, data_body, failures
from app.api.schemas import Predictions
from app.api.state import state_of
from app.serving.predict import JSON, PredictOptions, TableRequest
from app.serving.table_reply import ARROW_FILE, ARROW_STREAM, CSV

router = APIRouter(tags=["predicting"], responses=failures())

TABLE_TYPES = (CSV, ARROW_STREAM, ARROW_FILE)
REPLY_TYPES = (JSON, *TABLE_TYPES)
EXAMPLES = {
    "A bare matrix": {"model": "line", "X": [[3]]},
    "Named rows, with an interval": {
        "model": "flats",
        "X": [{"area": 62, "floor": "upper"}],
        "interval": 0.8,
    },
    "With true values": {"model": "line", "X": [[3], [4]], "y": [13, 14]},
}


@router.post(
    "/predict",
    response_model=Predictions,
    responses={200: {"content": dict.fromkeys(TABLE_TYPES, BINARY)}},
    openapi_extra=data_body(PredictOptions, EXAMPLES),
)
async def predict(request: Request) -> Response:
    """One prediction per row; with true values, the risk too. `Accept` can ask for a table."""
    payload = await state_of(request).bodies.read(request, in_memory=THREAD_BYTES)
    media_type = negotiate(request.scope["header_map"].get(b"accept", b""), REPLY_TYPES)
    return await respond(request, TableRequest(payload, media_type))
