"""The linear problem: rows of z(x), reduced block by block to p × p or less."""

from abc import ABC
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.learning.arrays import Array, require_finite
from app.learning.data.features import Features
from app.learning.data.rows import Rows
from app.learning.data.statistics import safe_origin
from app.learning.functions.linear import LinearFunction
from app.learning.solvers.base import Problem, Settings, Shape, Solver
from app.learning.solvers.path import MAX_PATH_VALUES
from app.system.cores import available_cores
from app.system.sweep import BLOCK_VALUES, Combine, add, block_rows

WIDE = 1024  # above this many features, a p × p part is too large for each thread to hold one
SPARSE_BLOCK_VALUES = 1 << 21
KEPT_ROWS, KEPT_SCORES = 200_000, 2_000_000  # the most that validation keeps
MAX_ALPHAS = 60  # of a spectrum's grid
COEFFICIENT_COPIES = 4  # as solved, refitted for the learning curve, squared, and stored
ITERATED_VECTORS = 60  # for each target: of a dozen alphas in five folds, or an iteration's own


@dataclass(frozen=True)
class Centre:
    """The rows' weighted mean; 0 without an intercept."""

    weight: float
    origin: Array
    x_offset: Array  # the mean of z, less the origin
    y_mean: Array

    def function(self, coefficients: Array) -> LinearFunction:
        """With the intercept that is best for these coefficients."""
        y_mean = np.tile(self.y_mean, coefficients.shape[1] // len(self.y_mean))
        return LinearFunction(coefficients, y_mean - self.x_offset @ coefficients, self.origin)


@dataclass(frozen=True)
class Moments(Centre):
    """Weighted sums of products about the centre, in the features' own units."""

    xx: Array  # the scatter matrix, or only its diagonal
    xy: Array
    yy: Array


@dataclass(frozen=True)
class LinearProblem(Problem):
    """f = b + z·β, with ‖f‖ = ‖scale∘β‖."""

    scale: Array  # (p,)

    @property
    def width(self) -> int:
        return len(self.scale)

    @cached_property
    def origin(self) -> Array:
        """Subtracted from z before anything is squared."""
        origin = np.zeros(self.width)
        if self.intercept:
            dense = self.input_map(self.rows.preview.X).dense
            origin[: dense.shape[1]] = safe_origin(dense)
        return origin

    @cached_property
    def moments(self) -> Moments:
        """With the whole scatter matrix."""
        return self._moments(
            lambda X: X.column_gram(), lambda mean: np.outer(mean, mean), square_parts=True
        )

    @cached_property
    def diagonal_moments(self) -> Moments:
        return self._moments(lambda X: X.column_squares(), np.square, square_parts=False)

    @property
    def mean_squared_norm(self) -> float:
        """Of a centred, scaled row, times the mean weight: the scale of alpha."""
        return float((self.diagonal_moments.xx / self.scale**2).sum() / len(self.rows))

    def block_rows(self, outputs: int) -> int:
        X = self.rows.preview.X
        size = block_rows(self.input_map.dense_width(X) + outputs, at_least=32)
        if X.sparse is None:
            return size
        return max(
            size, min(16 * size, 4096, 16 * BLOCK_VALUES // max(outputs, 1))
        )  # SciPy is slow to start.

    def sweep[Part](
        self,
        step: Callable[[Features, Rows], Part],
        outputs: int = 1,
        square_parts: bool = False,
        combine: Combine = add,
        least_rows: int = 0,
    ) -> Part:
        """Calls `step(z(x) − origin, block)`. It makes `outputs` values a row, or p × p in all."""
        input_map, origin = self.input_map, self.origin
        size = max(self.block_rows(outputs), least_rows)
        if square_parts:
            size = max(size, min(8 * self.width, 4096))
        threads = 1 if square_parts and self.width > WIDE else 0
        return self.rows.sweep(
            lambda block: step(input_map(block.X).shifted(origin), block), size, combine, threads
        )

    def scatter_times(self, V: Array) -> Array:
        """The scatter matrix times V, without forming the matrix if it would be large."""
        if self.width <= WIDE:
            product: Array = self.moments.xx @ V
            return product
        at_mean = self.diagonal_moments.x_offset @ V
        X, least_rows = self.rows.preview.X, 0
        if X.sparse is not None:  # Cutting a sparse matrix costs as much as multiplying by it.
            held = self.input_map.dense_width(X) + X.sparse.nnz // len(X) + V.shape[1]
            least_rows = SPARSE_BLOCK_VALUES // held
        return self.sweep(
            lambda X, block: X.transposed_times((X @ V - at_mean) * block.w[:, None]),
            least_rows=least_rows,
        )

    def _moments(
        self,
        square_rows: Callable[[Features], Array],
        square_mean: Callable[[Array], Array],
        square_parts: bool,
    ) -> Moments:
        preview = self.rows.preview
        y_origin = preview.w / preview.w.sum() @ preview.Y * self.intercept

        def sums(X: Features, block: Rows) -> tuple[float, Array, Array, Array, Array]:
            root = np.sqrt(block.w)
            X = X.weighted(root)
            Y = np.vstack([root, (block.Y - y_origin).T * root])
            yy = np.vecdot(Y, Y)
            return yy[0], Y[1:] @ root, square_rows(X), X.transposed_times(Y.T), yy[1:]

        weight, y_sum, xx, xy, yy = self.sweep(sums, self.n_targets, square_parts)
        x_offset, y_offset = xy[:, 0] / weight * self.intercept, y_sum / weight * self.intercept
        xx -= square_mean(x_offset * np.sqrt(weight))
        xy = xy[:, 1:] - weight * np.outer(x_offset, y_offset)
        yy = require_finite(yy - weight * y_offset**2)
        y_mean = y_origin + y_offset
        return Moments(weight, self.origin, x_offset, y_mean, require_finite(xx), xy, yy)


class LinearSolver(Solver[LinearProblem], ABC):
    @classmethod
    def memory(cls, shape: Shape, settings: Settings) -> int:
        """The scatter matrix where it is small, and an iteration's vectors for a grid."""
        vectors = ITERATED_VECTORS * 8 * shape.width * shape.n_targets
        return cls.matrix_memory(shape, shape.width * (shape.width <= WIDE)) + vectors

    @staticmethod
    def matrix_memory(shape: Shape, side: int) -> int:
        """For a few matrices of `side` rows, and one more for each thread that adds them up.

        And for the coefficients, the scores along a path of alphas, or those that a link is
        calibrated on, whichever takes most.
        """
        n, p, t = shape.n_rows, shape.width, shape.n_targets
        matrix = side * (side if shape.is_sparse and n <= p else p)
        threads = 1 if p > WIDE else available_cores()
        path = min(MAX_ALPHAS * t * max(n, p), MAX_PATH_VALUES)
        kept = min(min(n, KEPT_ROWS) * t, KEPT_SCORES)
        in_turn = max(COEFFICIENT_COPIES * p * t, 5 * path + 2 * kept, 9 * kept)
        return 8 * ((6 + 2 * threads) * matrix + in_turn)

    @property
    def typical_alpha(self) -> float:
        return self.problem.mean_squared_norm

    def is_long_path(self, alphas: Array) -> bool:
        """Whether the coefficients for all these alphas are too many to hold at once."""
        n_values = self.problem.width * len(alphas) * self.problem.n_targets
        return len(alphas) > 1 and n_values > MAX_PATH_VALUES

    def squared_norm(self, function: LinearFunction) -> Array:
        scaled = function.coefficients * self.problem.scale[:, None]
        norms: Array = np.einsum("ij,ij->j", scaled, scaled)
        return norms
