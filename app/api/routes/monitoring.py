"""Comparing versions, and watching for drift."""

from fastapi import APIRouter

from app.api.openapi import failures

router = APIRouter(tags=["monitoring"], responses=failures())
