"""What every input map offers, and the map that changes nothing."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

from app.learning.arrays import Array
from app.learning.data.features import Features


@dataclass(frozen=True)
class InputMap:
    """z(x) = x. Each row is mapped on its own."""

    name: ClassVar[str] = "identity"

    def __call__(self, X: Features) -> Features:
        return X

    def dense_width(self, X: Features) -> int:
        """How many values it holds for each row while it maps such features."""
        return int(X.dense.shape[1])

    @property
    def work_per_row(self) -> int:
        """About how many arithmetic operations a row takes, beyond a few for each feature."""
        return 0

    def feature_names(self, inputs: list[str]) -> list[str]:
        return inputs

    def export(self) -> dict[str, Any]:
        """What it takes to apply the map elsewhere."""
        return asdict(self)

    def exported_coefficients(self, coefficients: Array, intercept: Array) -> tuple[Array, Array]:
        """A linear function of z, over the features as `feature_names` spells them."""
        return coefficients, intercept

    def exported_centres(self, centres: Array) -> Array:
        """Points of z, in the user's units if the map can be undone."""
        return centres
