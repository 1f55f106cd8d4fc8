"""The `state` of a stored model, in the current format."""

from typing import Any

from app.model.model import Model
from app.model.record import Diagnostics, FitRecord
from app.registry.codec import Codec
from app.registry.schema import learning, tables

CODEC = Codec([*tables.LAYOUTS, *learning.LAYOUTS])
PARTS = ("function", "scoring", "intervals", "summary")


def dump_model(model: Model) -> dict[str, Any]:
    """The record and the diagnostics are stored as the API answers them."""
    return {
        "record": model.record.model_dump(),
        "diagnostics": model.findings.model_dump(),
        **tables.dump(model.encoder, model.targets),
        **{key: CODEC.encode(getattr(model, key)) for key in PARTS},
    }


def load_model(state: dict[str, Any]) -> Model:
    return Model(
        record=FitRecord.model_validate(state["record"]),
        findings=Diagnostics.model_validate(state["diagnostics"]),
        **tables.load(state),
        **{key: CODEC.decode(state[key]) for key in PARTS},
    )
