"""The OpenAPI document. Routes read their own bodies, so their schemas are declared here."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, Field, create_model
from pydantic.json_schema import models_json_schema

from app.api.http.responses import PROBLEM_JSON
from app.requests.problem import Problem
from app.tables.io.formats import MEDIA_TYPES

BINARY = {"schema": {"type": "string", "format": "binary"}}
COMPONENT = "#/components/schemas/{model}"

Cell = float | str | bool | None
Rows = list[list[Cell]] | list[dict[str, Cell]] | dict[str, list[Cell]]
JSON_FIELDS: dict[str, Any] = {
    "X": (
        Rows | None,
        Field(None, description="Rows, as lists or objects, or an object of columns."),
    ),
    "y": (list[Cell] | list[list[float | None]] | None, Field(None, description="True values.")),
}
WEIGHTS_FIELD: dict[str, Any] = {
    "sample_weight": (
        list[float] | str | None,
        Field(None, description="Weights, or their column."),
    )
}
FILE_FIELD: dict[str, Any] = {
    "file": (bytes, Field(b"", description="A table, typed by its extension; `.csv.gz` too."))
}

_declared: dict[type[BaseModel], None] = {}


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    """A media type object that refers to `model`, which joins the document's components."""
    _declared[model] = None
    return {"schema": {"$ref": COMPONENT.format(model=model.__name__)}}


def failures(model: type[BaseModel] = Problem, media_type: str = PROBLEM_JSON) -> dict[Any, Any]:
    content = {media_type: schema_of(model)}
    return {
        "4XX": {"description": "The request was refused, and stored nothing.", "content": content},
        "5XX": {"description": "503 busy, 507 disk full, 500 damaged.", "content": content},
    }


def json_body(model: type[BaseModel]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {"application/json": schema_of(model)}}}


def data_body(options: type[BaseModel], examples: dict[str, Any] | None = None) -> dict[str, Any]:
    """The ways to send rows with `options`. JSON is among them when it has `examples`."""
    stem = options.__name__.removesuffix("Options")
    content: dict[str, Any] = {}
    if examples:
        fields = JSON_FIELDS | (WEIGHTS_FIELD if "sample_weight" in options.model_fields else {})
        content["application/json"] = {
            **schema_of(create_model(f"{stem}Request", __base__=options, **fields)),
            "examples": {title: {"value": value} for title, value in examples.items()},
        }
    form = create_model(f"{stem}Form", __base__=options, **FILE_FIELD)
    content["multipart/form-data"] = schema_of(form)
    query = {
        "name": "options",
        "in": "query",
        "description": "For a file sent as the body. A list is a repeated key, a map is JSON text.",
        "style": "form",
        "explode": True,
        "example": {},
        **schema_of(options),
    }
    content |= dict.fromkeys(MEDIA_TYPES, BINARY)
    return {"requestBody": {"content": content}, "parameters": [query]}


def document(app: FastAPI) -> dict[str, Any]:
    if app.openapi_schema is None:
        schema = get_openapi(
            title=app.title, version=app.version, description=app.description, routes=app.routes
        )
        _, declared = models_json_schema(
            [(model, "validation") for model in _declared], ref_template=COMPONENT
        )
        schema["components"]["schemas"] |= declared["$defs"]
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}, {}]
        app.openapi_schema = schema
    return app.openapi_schema
