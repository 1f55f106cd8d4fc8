"""A linear function."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.functions.base import Function, by_target
from app.learning.input_maps.base import InputMap


@dataclass(frozen=True)
class LinearFunction(Function):
    """intercept + (z − origin)·coefficients. The origin keeps far-off columns from cancelling."""

    is_linear = True
    origin: Array  # zeros where it is not needed, and always for sparse features

    def __call__(self, Z: Features) -> Array:
        values: Array = (Z.shifted(self.origin) if self._is_shifted else Z) @ self.coefficients
        values += self.intercept
        return values

    @property
    def work_per_row(self) -> int:
        return self.coefficients.size

    def export(self, input_map: InputMap, names: list[str]) -> dict[str, Any]:
        basis = {"name": input_map.name, **input_map.export()}
        return self.summary(input_map, names) | {"basis": basis}

    def summary(self, input_map: InputMap, names: list[str]) -> dict[str, Any]:
        at_zero = self.intercept - self.origin.astype(np.longdouble) @ self.coefficients
        coefficients, intercept = input_map.exported_coefficients(
            self.coefficients, at_zero.astype(np.float64)
        )
        return {
            "feature_names": input_map.feature_names(names),
            "coefficients": by_target(coefficients),
            "intercept": by_target(intercept),
        }

    @cached_property
    def _is_shifted(self) -> bool:
        return bool(self.origin.any())
