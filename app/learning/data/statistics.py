"""Location and spread of each dense column."""

from dataclasses import dataclass

import numpy as np

from app.learning.arrays import ROUNDING, Array, require_finite
from app.learning.data.rows import Rows, Source
from app.system.sweep import block_rows


@dataclass(frozen=True)
class ColumnStatistics:
    mean: Array
    deviation: Array  # weighted, of the population; exactly 0 for a constant

    @classmethod
    def of(cls, rows: Source) -> ColumnStatistics:
        origin = middle(rows.preview.X.dense)

        def sums(block: Rows) -> tuple[float, Array, Array]:
            shifted = block.X.dense - origin
            first = block.w @ shifted
            return block.w.sum(), first, block.w @ np.square(shifted, out=shifted)

        weight, first, second = rows.sweep(sums, block_rows(len(origin)))
        offset = first / weight
        deviation = np.sqrt(np.maximum(require_finite(second) / weight - offset**2, 0))
        varies = np.ptp(rows.preview.X.dense, axis=0) > 1e-6 * np.abs(origin)
        require_finite(1 / second[varies])  # Squares that underflow would pass for a constant.
        deviation[deviation <= ROUNDING * np.abs(origin)] = 0
        return cls(origin + offset, deviation)

    @property
    def scale(self) -> Array:
        """The deviation, made safe to divide by."""
        return np.where(self.deviation > 0, self.deviation, 1.0)


def middle(A: Array) -> Array:
    """A median that is one of each column's own values, so a constant shifts to exact zeros."""
    some = A[:: max(len(A) // 32, 1)]
    median: Array = np.sort(some, axis=0)[len(some) // 2]
    return median


def safe_origin(A: Array) -> Array:
    """What to subtract before squaring: zeros if all columns are near enough to 0 already."""
    some = A[:: max(len(A) // 32, 1)]
    far = np.abs(some[0]) > 8 * np.ptp(some, axis=0)
    return middle(A) if far.any() else np.zeros(A.shape[1])
