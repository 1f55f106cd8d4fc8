"""The OpenAPI document. Routes read their own bodies, so their schemas are declared here."""

import json
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, Field, create_model
from pydantic.json_schema import models_json_schema

from app.api.http.responses import PROBLEM_JSON
from app.requests.problem import Problem
from app.tables.io.formats import MEDIA_TYPES

BINARY: dict[str, Any] = {"schema": {"type": "string", "format": "binary"}}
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
    "file": (
        bytes,
        Field(
            b"",
            description="A table, typed by its extension; `.csv.gz` too.",
            json_schema_extra=BINARY["schema"],
        ),
    )
}

_declared: dict[type[BaseModel], None] = {}
_sent_as_text: set[str] = set()  # The models that a form or a query string holds.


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
    # Swagger UI would otherwise join a list's items with commas.
    repeated = {name: {"style": "form", "explode": True} for name in options.model_fields}
    content["multipart/form-data"] = {**schema_of(form), "encoding": repeated}
    _sent_as_text.update((form.__name__, options.__name__))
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
        components = schema["components"]["schemas"]
        components |= declared["$defs"]
        for name, component in components.items():
            for field in component.get("properties", {}).values():
                _suit_generators(field)
                if name in _sent_as_text:
                    _as_text(field)
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}, {}]
        app.openapi_schema = schema
    return app.openapi_schema


def _suit_generators(field: dict[str, Any]) -> None:
    """Say in words what tools would misread in a field's schema.

    They take a field with a default for a required one, or send that default where it does not
    apply. And they have no enums of fractions.
    """
    if (default := field.pop("default", None)) not in (None, ""):
        _describe(field, f"Default: `{json.dumps(default)}`.")
    for choice in (field, *field.get("anyOf", ())):
        if any(isinstance(value, float) for value in choice.get("enum", ())):
            values = (str(value) for value in choice.pop("enum") if value is not None)
            _describe(field, f"One of {', '.join(values)}.")


def _as_text(field: dict[str, Any]) -> None:
    """Outside JSON there is no null, which tools would send as a word, and a map is JSON text."""
    choices = [choice for choice in field.pop("anyOf", ()) if choice != {"type": "null"}]
    for choice in choices or [field]:
        if choice.get("type") == "object":
            choice["type"] = "string"
            choice.pop("additionalProperties", None)
            _describe(field, "Write a map as JSON text.")
    field |= {"anyOf": choices} if len(choices) > 1 else next(iter(choices), {})
    # Without an empty example, Swagger UI fills the field in with a value of its own.
    field["example"] = [] if any(c.get("type") == "array" for c in (field, *choices)) else ""


def _describe(field: dict[str, Any], sentence: str) -> None:
    field["description"] = f"{field.get('description', '')} {sentence}".strip()
