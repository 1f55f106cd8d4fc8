"""The shapes of replies, for the OpenAPI document. The tests hold the real replies to them."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from app.errors import Notice
from app.model.effects import Effects
from app.model.outputs import OUTPUTS, Numbers
from app.model.record import FitRecord, Label, Metrics


class ModelRecord(FitRecord):
    model: str = Field(description="The ref of this version.", examples=["line:1"])
    name: str
    version: int
    created_at: str = Field(json_schema_extra={"format": "date-time"})
    parent: str | None = Field(description="The version that an update started from.")


_OUTPUT_FIELDS: dict[str, Any] = {
    output.name: (
        (output.schema, Field(description=output.description))
        if output is OUTPUTS[0]
        else (output.schema | None, Field(None, description=output.description))
    )
    for output in OUTPUTS
}
Predictions = create_model(
    "Predictions",
    model=(str, Field(description="The version that answered.", examples=["line:1"])),
    **_OUTPUT_FIELDS,
    classes=(list[Label] | None, Field(None, description="In the order of `probabilities`.")),
    empirical_risk=(float | None, Field(None, description="On the rows with true values.")),
    metrics=(Metrics | None, None),
    warnings=(list[Notice], ...),
)


class NameSummary(BaseModel):
    name: str
    latest: int
    versions: list[int]
    aliases: dict[str, int]
    error: str | None = Field(
        None, description="Why the aliases cannot be read.", exclude_if=lambda value: value is None
    )


class ModelList(BaseModel):
    models: list[NameSummary]
    next: str | None = Field(description="The `cursor` of the next page.")


class Coefficients(BaseModel):
    """All that is needed to evaluate the model elsewhere."""

    model_config = ConfigDict(extra="allow")

    model: str
    encoding: list[dict[str, Any]] = Field(description="How each column becomes features.")
    targets: list[str]
    classes: list[Label] | None = None
    target_transform: Literal["log", "log1p", "power"] | None = None
    link: dict[str, Any] = Field(description="How scores become predictions.")
    basis: dict[str, Any] | None = None
    coefficients: Numbers | None = None
    dual_coefficients: Numbers | None = None
    centers: list[list[float]] | None = None
    intercept: float | list[float]
    std_errors: Numbers | None = Field(None, description="Of `coefficients`, for direct ridge.")
    intercept_std_error: float | list[float] | None = None


class ModelEffects(Effects):
    model: str = Field(description="The version that answered.", examples=["line:1"])


class AliasTarget(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"version": 1}]})

    version: int = Field(ge=1, lt=10**18, strict=True)
    previous: int | None = Field(
        None, ge=1, strict=True, description="Refuse with a 409 unless it still points at this one."
    )


class AliasChange(BaseModel):
    name: str
    alias: str
    version: int | None = Field(description="Null once the alias has been removed.")
    previous: int | None = Field(description="Put this back to roll back.")


class Health(BaseModel):
    status: Literal["ok"]
    version: str
