"""How the encoder and the targets are stored."""

from typing import Any

from app.registry.codec import Layout
from app.tables.encoding.encoder import Encoder
from app.tables.encoding.targets import Targets

LAYOUTS: list[Layout] = []


def dump(encoder: Encoder, targets: Targets) -> dict[str, Any]:
    return {"encoder": encoder.state(), "targets": targets.state()}


def load(state: dict[str, Any]) -> dict[str, Any]:
    return {
        "encoder": Encoder.from_state(state["encoder"]),
        "targets": Targets.from_state(state["targets"]),
    }
