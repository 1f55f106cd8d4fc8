"""The input map of a kernel with one gamma for each column."""

from dataclasses import dataclass

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.input_maps.base import InputMap


@dataclass(frozen=True)
class Scale(InputMap):
    """z = (x − origin)/unit. Features after the last unit are left out."""

    name = "scale"
    origin: Array
    unit: Array

    def __call__(self, X: Features) -> Features:
        return Features((X.first(len(self.unit)).toarray() - self.origin) / self.unit)

    def dense_width(self, X: Features) -> int:
        return len(self.unit)

    def exported_centres(self, centres: Array) -> Array:
        features: Array = centres * self.unit + self.origin
        return features
