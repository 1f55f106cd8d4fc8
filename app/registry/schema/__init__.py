"""The `state` of a stored model, in the current format."""

from typing import Any

from app.model.model import Model
from app.model.record import Diagnostics, FitRecord
from app.registry.codec import Codec
from app.registry.schema import learning, tables

CODEC = Codec([*tables.LAYOUTS, *learning.LAYOUTS])
PARTS = (
    "encoder",
    "targets",
    "input_map",
    "function",
    "link",
    "loss",
    "intervals",
    "statistics",
    "never_negative",
    "background",
    "fingerprint",
)


def dump_model(model: Model) -> dict[str, Any]:
    """The record and the diagnostics are stored as the API answers them."""
    return {
        "record": model.record.model_dump(),
        "diagnostics": model.diagnostics.model_dump(),
        **{key: CODEC.encode(getattr(model, key)) for key in PARTS},
    }


def load_model(state: dict[str, Any]) -> Model:
    return Model(
        record=FitRecord.model_validate(state["record"]),
        diagnostics=Diagnostics.model_validate(state["diagnostics"]),
        **{key: CODEC.decode(state[key]) for key in PARTS if key in state},
    )
