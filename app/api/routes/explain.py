"""What each column does to a model's predictions."""

import asyncio

from fastapi import APIRouter, Request, Response
from pydantic import Field

from app.api.http.responses import json_reply
from app.api.openapi import failures
from app.api.routes.models import RefPath
from app.api.state import state_of
from app.model.effects import Effects, effects_of

router = APIRouter(prefix="/models", tags=["models"], responses=failures())


class ModelEffects(Effects):
    model: str = Field(description="The version that answered.", examples=["line:1"])


@router.get("/{ref}/effects", response_model=ModelEffects)
async def read_effects(request: Request, ref: RefPath) -> Response:
    """Partial dependence: the mean prediction when one column is set to each of some values."""
    server = state_of(request)
    stored = await server.models.get(ref)
    async with server.computing:
        effects = await asyncio.to_thread(lambda: effects_of(stored.model).model_dump())
    return await asyncio.to_thread(json_reply, {"model": stored.ref, **effects})
