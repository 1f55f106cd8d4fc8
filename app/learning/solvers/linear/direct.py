"""Exact ridge and least squares from the primal factor."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from app.learning.arrays import Array, Precision
from app.learning.data.rows import Rows
from app.learning.functions.linear import LinearFunction
from app.learning.solvers.alphas import (
    per_output,
    spectral_grid,
)
from app.learning.solvers.base import (
    RowScores,
    Settings,
    Shape,
    Solution,
)
from app.learning.solvers.linear.problem import LinearSolver
from app.learning.solvers.linear.qr import QRFactor
from app.learning.solvers.linear.svd import SVD
from app.learning.solvers.path import MAX_PATH_VALUES, RidgePath, along_path
from app.system.sweep import block_rows

WELL_CONDITIONED = 0.01  # the weakest column's own share, above which few digits are lost
FIRM_PENALTY = 1e-6  # of the scatter's trace. It bounds the condition number, whatever the columns
ALWAYS_REFINED = 2_000  # values of X times targets
REFINED_IN_LONG_DOUBLE = 2_000_000
SATURATED = 1e-9  # a leverage this close to 1 is 1


class DirectRidge(LinearSolver):
    streams = has_leave_one_out = has_spectrum = True

    @classmethod
    def memory(cls, shape: Shape, settings: Settings) -> int:
        return cls.matrix_memory(shape, min(shape.n_rows, shape.width))

    @cached_property
    def factor(self) -> QRFactor:
        return QRFactor.of(self.problem)

    @cached_property
    def svd(self) -> SVD:
        return SVD.of(self.factor, self.problem.scale)

    def eigenvalues(self) -> Array:
        return self.svd.sigma**2

    def alpha_grid(self) -> Array:
        return spectral_grid(self.eigenvalues())

    def solve(self, alphas: Array, low_precision: bool = False) -> Solution:
        if self.is_long_path(alphas):
            return self._path(alphas)
        problem, factor = self.problem, self.factor
        coefficients = self._coefficients(alphas)
        function = factor.function(coefficients)
        size = len(problem.rows) * coefficients.size
        if not low_precision and (factor.min_pivot < WELL_CONDITIONED or size <= ALWAYS_REFINED):
            extended = size <= REFINED_IN_LONG_DOUBLE
            for _ in range(1 + 2 * (extended and factor.min_pivot < WELL_CONDITIONED)):
                function = self._refined(
                    function, alphas, np.longdouble if extended else np.float64
                )
        return Solution(function, self.squared_norm(function), rank=len(factor.R))

    def leave_one_out(self, alphas: Array) -> RowScores:
        """From rᵢ/(1 − hᵢ), the residual over the leverage's complement.

        Each is written as its least-squares value plus what shrinkage adds.
        At leverage 1 both least-squares values are 0, and the ratio is left to the shrinkage.
        """
        factor, svd, t = self.factor, self.svd, self.problem.n_targets
        squares = svd.sigma[:, None, None] ** 2
        alphas = np.maximum(alphas, 1e-14 * squares.min(initial=1))
        shrinkage = alphas / (squares + alphas)  # (rank, A, t or 1)
        rank, n_complements = len(squares), alphas.size
        to_complement = np.column_stack([np.ones(rank), shrinkage.reshape(rank, n_complements)])
        to_residual = np.concatenate([np.ones_like(shrinkage[:, :1]), shrinkage], axis=1)
        to_orthonormal = svd.directions / svd.sigma
        at_mean = factor.x_offset @ to_orthonormal
        y_mean, mean_leverage = factor.y_mean, self.problem.intercept / factor.weight

        input_map, origin = self.problem.input_map, self.problem.origin

        def left_out(block: Rows) -> Array:
            X = input_map(block.X).shifted(origin)
            U = X @ to_orthonormal
            U -= at_mean
            parts = along_path(U, to_residual, svd.UY)
            complements = np.square(U, out=U) @ to_complement
            least_residual = block.Y - y_mean - parts[:, 0]
            least_complement = 1 / block.w - mean_leverage - complements[:, 0]
            saturated = least_complement * block.w < SATURATED
            least_residual[saturated] = least_complement[saturated] = 0
            complement = (complements[:, 1:] + least_complement[:, None]) * block.w[:, None]
            residual = parts[:, 1:] + least_residual[:, None]
            residual /= complement.reshape(len(X), *alphas.shape)
            scores: Array = np.subtract(block.Y[:, None], residual, out=residual)
            return scores.reshape(len(X), -1)

        n_outputs = len(alphas) * t
        size = min(self.problem.block_rows(n_outputs // 4), MAX_PATH_VALUES // 2 // n_outputs)
        return RowScores(left_out, max(size, 16))

    def _path(self, alphas: Array) -> Solution:
        factor, svd = self.factor, self.svd
        to_spectrum = LinearFunction(
            svd.directions, -factor.x_offset @ svd.directions, factor.origin
        )
        sigma = svd.sigma[:, None, None]
        path = RidgePath(svd.UY, factor.y_mean, to_spectrum, 1 / (sigma + alphas / sigma))
        return Solution(path, path.squared_norm(np.ones(len(sigma))))

    def _coefficients(self, alphas: Array) -> Array:
        from scipy.linalg import cho_factor, cho_solve

        factor, scale = self.factor, self.problem.scale
        if alphas.size > 1 or "svd" in vars(self) or not self._is_benign(alphas.item()):
            return self.svd.coefficients(alphas)
        # One alpha does not pay for a decomposition.
        penalised = factor.R.T @ factor.R + np.diag(np.minimum(alphas.item() * scale**2, 1e300))
        coefficients: Array = cho_solve(cho_factor(penalised), factor.R.T @ factor.QY)
        return coefficients

    def _is_benign(self, alpha: float) -> bool:
        """Whether the columns, or else the penalty, keep the system well conditioned."""
        factor, scale = self.factor, self.problem.scale
        if len(factor.R) == len(scale) and factor.min_pivot >= WELL_CONDITIONED:
            return True
        return bool(alpha > FIRM_PENALTY * np.square(factor.R / scale).sum())

    def _refined(self, function: LinearFunction, alphas: Array, dtype: Precision) -> LinearFunction:
        """One Newton step, from a gradient summed over the rows themselves in `dtype`."""
        problem, factor, input_map = self.problem, self.factor, self.problem.input_map
        beta, origin = function.coefficients.astype(dtype), function.origin.astype(dtype)

        def gradient(block: Rows) -> tuple[Array, Array]:
            X = input_map(block.X).shifted(origin)
            Y = np.tile(block.Y, len(alphas))
            residual = (Y - (X @ beta + function.intercept)) * block.w[:, None]
            return X.transposed_times(residual), residual.sum(axis=0)

        slope, total = problem.rows.sweep(gradient, block_rows(problem.width, at_least=512))
        alpha = per_output(alphas, problem.n_targets)
        slope -= np.outer(factor.x_offset, total) + alpha * beta * problem.scale[:, None] ** 2
        step = self.svd.inverse_times(slope.astype(float), alpha)
        lift = problem.intercept * total / factor.weight - factor.x_offset @ step
        intercept = (function.intercept + lift).astype(float)
        return replace(function, coefficients=function.coefficients + step, intercept=intercept)
