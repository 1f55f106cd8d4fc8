"""Models that run elsewhere."""

from fastapi import APIRouter

from app.api.openapi import failures

router = APIRouter(prefix="/models", tags=["models"], responses=failures())
