"""`/predict`."""

from functools import lru_cache

from fastapi import APIRouter, Request, Response

from app.api.dispatch import respond
from app.api.openapi import BINARY, data_body, failures
from app.api.schemas import Predictions
from app.api.state import state_of
from app.serving.predict import JSON, PredictOptions, TableRequest
from app.serving.table_reply import ARROW_FILE, ARROW_STREAM, CSV

router = APIRouter(tags=["predicting"], responses=failures())

TABLE_TYPES = (CSV, ARROW_STREAM, ARROW_FILE)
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
    payload = await state_of(request).bodies.read(request)
    media_type = _negotiate(request.scope["header_map"].get(b"accept", b""))
    return await respond(request, TableRequest(payload, media_type))


@lru_cache(maxsize=64)
def _negotiate(accept: bytes) -> str:
    """The best liked of the media types that `accept` names, and otherwise JSON."""
    best, best_quality = JSON, 0.0
    for choice in accept.decode("latin-1").lower().replace(" ", "").split(","):
        media_type, *parameters = choice.split(";")
        quality = next((_number(text[2:]) for text in parameters if text.startswith("q=")), 1.0)
        if media_type in (JSON, *TABLE_TYPES) and quality > best_quality:
            best, best_quality = media_type, quality
    return best


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return 0.0
