"""The input map of a learned kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.input_maps.base import InputMap
from app.system.sweep import block_rows, each, slices


@dataclass(frozen=True)
class LearnedMap(InputMap):
    """z = h·warped + x·linear − origin, where h holds a warp of each number v:

        hⱼ = Σₖ slopesⱼₖ·clip(vⱼ − startsⱼₖ, 0, widthsⱼₖ)

    A warp rises, is linear between its knots, and is level outside them. A number is a
    feature, less a multiple of a partner where the two are nearly copies of one another.
    """

    name = "learned"
    numbers: Array  # (d,): their positions among the features
    starts: Array  # (d, segments), in the user's units
    widths: Array  # (d, segments); 0 where a warp has fewer segments
    slopes: Array  # (d, segments)
    warped: Array  # (d, m)
    linear: Array  # (features, m); 0 for the numbers
    origin: Array  # (m,)
    partners: Array | None = None  # (d,): positions among the features; None if no number has one
    ratios: Array | None = None  # (d,): v = x[numbers] − ratios·x[partners]

    def __call__(self, X: Features) -> Features:
        """In memory that does not grow with the number of segments or levels."""
        size = 4 * block_rows(self.starts.size, at_least=4)
        if len(X) <= size:
            return Features(self._on_block(X))
        Z = np.empty((len(X), len(self.origin)))

        def fill(rows: slice) -> None:
            Z[rows] = self._on_block(X[rows])

        each(fill, slices(len(X), size))
        return Features(Z)

    def dense_width(self, X: Features) -> int:
        return len(self.origin)

    @property
    def work_per_row(self) -> int:
        return int(20 * self.starts.size + self.warped.size // 2)

    def export(self) -> dict[str, Any]:
        given = {k: v for k, v in super().export().items() if v is not None}
        return {"input_map": {k: np.ascontiguousarray(v) for k, v in given.items()}}

    def _on_block(self, X: Features) -> Array:
        values = X.dense.take(self.numbers, axis=1)
        if self.partners is not None:
            values -= X.dense.take(self.partners, axis=1) * self.ratios
        ramps = values[:, :, None] - self.starts
        np.maximum(ramps, 0, out=ramps)
        np.minimum(ramps, self.widths, out=ramps)
        Z: Array = np.vecdot(ramps, self.slopes) @ self.warped + X @ self.linear - self.origin
        return Z
