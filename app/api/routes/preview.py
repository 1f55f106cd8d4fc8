"""A look at a file before it is fitted."""

from fastapi import APIRouter, Request

from app.api.batches import on_body
from app.api.openapi import data_body, failures
from app.serving.columns import Columns, ColumnsOptions, describe_columns
from app.serving.preview import Preview, PreviewOptions, preview

router = APIRouter(tags=["training"], responses=failures())


@router.post("/columns", openapi_extra=data_body(ColumnsOptions))
async def columns(request: Request) -> Columns:
    """The names and likely types of a file's columns, to choose a target from. Stores nothing."""
    return await on_body(request, describe_columns)


@router.post("/preview", openapi_extra=data_body(PreviewOptions))
async def preview_table(request: Request) -> Preview:
    """A file's first rows as a fit would read them, with each column's type. Stores nothing."""
    return await on_body(request, preview)
