"""Format 1's learned parts, as format 2 has them. Format 1 stored each under its class's name."""

from typing import Any

TAGS = {
    "Basis": "basis.identity",
    "Monomials": "basis.polynomial",
    "Fourier": "basis.fourier",
    "Haar": "basis.wavelet",
    **{
        name: f"kernel.{name.lower()}"
        for name in ("Linear", "Polynomial", "Rbf", "Laplacian", "Matern", "Chi2", "Precomputed")
    },
}


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    return state | {"function": _retagged(state["function"])}


def _retagged(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    members = {key: _retagged(member) for key, member in value.items()}
    return members | {"type": TAGS.get(value["type"], value["type"])}
