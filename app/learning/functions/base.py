"""What every function offers, and how one is evaluated on features."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.input_maps.base import InputMap
from app.system.sweep import block_rows, each, slices


@dataclass(frozen=True)
class Function(ABC):
    """It is linear in `coefficients` and `intercept`, whose last axis is the outputs."""

    is_linear: ClassVar[bool] = False  # in z too

    coefficients: Array
    intercept: Array

    @abstractmethod
    def __call__(self, Z: Features) -> Array:
        """(n, outputs), for one block of mapped rows."""

    @property
    @abstractmethod
    def work_per_row(self) -> int:
        """About how many arithmetic operations a row takes."""

    def summary(self, input_map: InputMap, names: list[str]) -> dict[str, Any]:
        """What the record shows of the function, for features of these names."""
        return {"feature_names": names, "intercept": by_target(self.intercept)}

    @abstractmethod
    def export(self, input_map: InputMap, names: list[str]) -> dict[str, Any]:
        """That, and all else that it takes to evaluate the function elsewhere."""

    def block_rows(self, width: int) -> int:
        """How many rows to take at a time, if each holds `width` values."""
        return 4 * block_rows(width, at_least=16)

    @property
    def n_outputs(self) -> int:
        return int(self.coefficients.shape[-1])

    def with_nearness(self, Z: Features, unseen: bool = False) -> tuple[Array, Array | None]:
        """The values; and from 0 to 1, how like its nearest centre each row is, if it has centres.

        With `unseen`, that is as if the rows themselves had not been trained on.
        """
        return self(Z), None

    def with_parameters(self, coefficients: Array, intercept: Array) -> Self:
        return replace(self, coefficients=coefficients, intercept=intercept)

    def outputs(self, chosen: slice) -> Self:
        return self.with_parameters(self.coefficients[..., chosen], self.intercept[..., chosen])

    def beside(self, others: list[Self]) -> Self:
        """With the outputs of the others after its own. They differ in nothing else."""
        if not others:
            return self
        return self.with_parameters(
            np.concatenate([f.coefficients for f in (self, *others)], axis=-1),
            np.concatenate([f.intercept for f in (self, *others)], axis=-1),
        )


@dataclass(frozen=True)
class DecisionFunction:
    """Scores from features: a function after its input map."""

    input_map: InputMap
    function: Function

    def __call__(self, X: Features) -> Array:
        """(n, outputs), in memory that does not grow with the number of features or centres."""
        if len(X) == 1 or 0 < len(X) <= self.block_rows(X):
            return self.function(self.input_map(X))
        scores = np.empty((len(X), self.function.n_outputs))

        def fill(rows: slice) -> None:
            scores[rows] = self.function(self.input_map(X[rows]))

        if len(X):
            each(fill, slices(len(X), self.block_rows(X)))
        return scores

    @property
    def is_a_sum(self) -> bool:
        """Whether each feature adds a multiple of itself, whatever the others are."""
        return self.function.is_linear and self.input_map.name == "identity"

    def block_rows(self, X: Features) -> int:
        held = self.input_map.dense_width(X) + self.function.n_outputs
        return self.function.block_rows(held)


def by_target(values: Array) -> Any:
    """Puts targets first, and drops that axis when there is only one."""
    first = values.T if values.shape[-1] > 1 else values.T[0]
    return np.ascontiguousarray(first) if first.ndim else float(first)
