"""What each column does to a model's predictions."""

from fastapi import APIRouter

from app.api.openapi import failures

router = APIRouter(prefix="/models", tags=["models"], responses=failures())
