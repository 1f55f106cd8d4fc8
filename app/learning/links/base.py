"""What every link offers."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

from app.learning.arrays import Array


@dataclass(frozen=True)
class Link(ABC):
    """Scores have outputs on their last axis."""

    name: ClassVar[str]
    # Whether it must see out-of-sample scores before its predictions are right.
    needs_calibration: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, scores: Array) -> Array:
        """Means in the user's units, or the probability of each class."""

    @property
    def is_fixed(self) -> bool:
        """Whether the loss of its predictions is the loss that is fitted, whatever the rows."""
        return False

    def transform(self, Y: Array) -> Array:
        """The targets on the scale that is fitted."""
        return Y

    def inverse_transform(self, values: Array) -> Array:
        """From that scale back to the user's, for a target or a bound."""
        return values

    def calibrated(self, scores: Array, Y: Array, w: Array) -> Self:
        return self

    def pooled(self, other: Self, share: float) -> Self:
        """Between this calibration and another, which has `share` of the rows behind them."""
        return self

    def without_floor(self) -> Self:
        """For targets that have turned out to be negative at times."""
        return self

    def export(self) -> dict[str, Any]:
        """What it takes to apply the link elsewhere."""
        return {"name": self.name, **asdict(self)}
