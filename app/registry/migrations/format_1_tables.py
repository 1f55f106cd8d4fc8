"""Format 1's encoder and targets, as format 2 has them."""

from typing import Any


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    return state
