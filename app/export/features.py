"""Features in a graph. Indicators stay positions, so that many levels cost no memory."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from app.export.graph import Tensor, op, side_by_side, where
from app.learning.arrays import Array


@dataclass(frozen=True)
class Indicators:
    positions: Tensor  # (n,); one past the last for a row that has none
    fallback: Array  # the features of such a row

    def __matmul__(self, V: Array) -> Tensor:
        return op("Gather", np.vstack([V, self.fallback @ V]), self.positions)

    def toarray(self) -> Tensor:
        positions, width = self.positions.unsqueeze(1), len(self.fallback)
        one_hot = positions.equals(np.arange(width)).cast()
        return where(positions.equals(width), self.fallback, one_hot)


@dataclass(frozen=True)
class Features:
    """The twin of `learning.data.features.Features`."""

    dense: Tensor
    n_dense: int
    sparse: list[Indicators] = field(default_factory=list)

    def take(self, rows: Tensor) -> Features:
        sparse = [replace(each, positions=each.positions.take(rows)) for each in self.sparse]
        return Features(self.dense.take(rows), self.n_dense, sparse)

    def __matmul__(self, V: Array) -> Tensor:
        ends = np.cumsum([self.n_dense, *(len(each.fallback) for each in self.sparse)])
        blocks: list[Any] = [self.dense, *self.sparse]
        parts = zip(blocks, np.split(V, ends[:-1]), strict=True)
        products: list[Tensor] = [part @ rows for part, rows in parts if len(rows)]
        return sum(products[1:], products[0])

    def toarray(self) -> Tensor:
        return side_by_side(self.dense, *(each.toarray() for each in self.sparse))
