"""Types of options that several routes take."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_not_boolean)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_not_boolean)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_boolean)]
Names = Annotated[
    list[str],
    Field(fail_fast=True),
    BeforeValidator(_listed, json_schema_input_type=str | list[str]),
]
SourcePath = Annotated[
    str | None,
    Field(description="A file, folder or glob under RIDGED_DATA_DIR, in place of a body."),
]
