"""Exact ridge and least squares from the primal factor."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from app.learning.arrays import Array, Precision
from app.learning.data.features import Features
from app.learning.data.rows import Rows
from app.learning.data.sweep import block_rows
from app.learning.functions import PrimalFunction
from app.learning.solvers.base import Part, Solution, Solver, per_output, spectral_grid
from app.learning.solvers.linear.problem import Primal
from app.learning.solvers.linear.qr import Factor
from app.learning.solvers.linear.svd import Spectrum

WELL_CONDITIONED = 0.01  # the weakest column's own share, above which few digits are lost
ALWAYS_REFINED = 2_000  # values of X times targets
REFINED_IN_LONG_DOUBLE = 2_000_000
SATURATED = 1e-9  # a leverage this close to 1 is 1


class PrimalDirect(Solver):
    has_spectrum = True

    def __init__(self, problem: Primal) -> None:
        self.problem = problem

    @cached_property
    def factor(self) -> Factor:
        return Factor.of(self.problem)

    @cached_property
    def spectrum(self) -> Spectrum:
        return Spectrum.of(self.factor, self.problem.unit)

    def eigenvalues(self) -> Array:
        return self.spectrum.sigma**2

    def alpha_grid(self) -> Array:
        return spectral_grid(self.eigenvalues())

    def solve(self, alphas: Array, rough: bool = False) -> Solution:
        problem, factor = self.problem, self.factor
        coefficients = self._coefficients(alphas)
        function = factor.function(problem.basis, coefficients)
        size = len(problem.rows) * coefficients.size
        if not rough and (factor.weakest < WELL_CONDITIONED or size <= ALWAYS_REFINED):
            extended = size <= REFINED_IN_LONG_DOUBLE
            for _ in range(1 + 2 * (extended and factor.weakest < WELL_CONDITIONED)):
                function = self._refined(
                    function, alphas, np.longdouble if extended else np.float64
                )
        return Solution(function, problem.squared_norm(function.coefficients), rank=len(factor.R))

    def leave_one_out(self, alphas: Array, score: Callable[[Rows, Array], Part]) -> Part:
        """rᵢ/(1 − hᵢ), each written as its least-squares value plus what shrinkage adds.

        At leverage 1 both least-squares values are 0, and the ratio is left to the shrinkage.
        """
        factor, spectrum, t = self.factor, self.spectrum, self.problem.n_targets
        squares = spectrum.sigma[:, None, None] ** 2
        alphas = np.maximum(alphas, 1e-14 * squares.min(initial=1))
        shrinkage = alphas / (squares + alphas)  # (rank, A, t or 1)
        rank, n_slacks = len(squares), alphas.size
        to_slack = np.column_stack([np.ones(rank), shrinkage.reshape(rank, n_slacks)])
        lost = (shrinkage * spectrum.UY[:, None]).reshape(rank, len(alphas) * t)
        to_residual = np.column_stack([spectrum.UY, lost])
        to_orthonormal = spectrum.directions / spectrum.sigma
        at_mean = factor.x_offset @ to_orthonormal
        y_mean, mean_leverage = factor.y_mean, self.problem.intercept / factor.weight

        def residuals(X: Features, block: Rows) -> Part:
            U = X @ to_orthonormal
            U -= at_mean
            parts = U @ to_residual
            slacks = np.square(U, out=U) @ to_slack
            least_residual = block.Y - y_mean - parts[:, :t]
            least_slack = 1 / block.w - mean_leverage - slacks[:, 0]
            saturated = least_slack * block.w < SATURATED
            least_residual[saturated] = least_slack[saturated] = 0
            slack = (slacks[:, 1:] + least_slack[:, None]) * block.w[:, None]
            residual = parts[:, t:].reshape(len(X), -1, t) + least_residual[:, None]
            residual /= slack.reshape(len(X), *alphas.shape)
            return score(block, residual)

        return self.problem.sweep(residuals, outputs=len(alphas) * t // 4)

    def _coefficients(self, alphas: Array) -> Array:
        factor, unit = self.factor, self.problem.unit
        benign = len(factor.R) == len(unit) and factor.weakest >= WELL_CONDITIONED
        if alphas.size > 1 or not benign or "spectrum" in vars(self):
            return self.spectrum.coefficients(alphas)
        # One alpha does not pay for a decomposition.
        penalised = factor.R.T @ factor.R + np.diag(np.minimum(alphas.item() * unit**2, 1e300))
        coefficients: Array = cho_solve(cho_factor(penalised), factor.R.T @ factor.QY)
        return coefficients

    def _refined(self, function: PrimalFunction, alphas: Array, dtype: Precision) -> PrimalFunction:
        """One Newton step, from a gradient summed over the rows themselves in `dtype`."""
        problem, factor = self.problem, self.factor
        beta, origin = function.coefficients.astype(dtype), function.origin.astype(dtype)

        def gradient(block: Rows) -> tuple[Array, Array]:
            X = function.basis(block.X).shifted(origin)
            Y = np.tile(block.Y, len(alphas))
            pull = (Y - (X @ beta + function.level)) * block.w[:, None]
            return X.transposed_times(pull), pull.sum(axis=0)

        slope, total = problem.rows.sweep(gradient, block_rows(problem.width, at_least=512))
        alpha = per_output(alphas, problem.n_targets)
        slope -= np.outer(factor.x_offset, total) + alpha * beta * problem.unit[:, None] ** 2
        step = self.spectrum.inverse_times(slope.astype(float), alpha)
        lift = problem.intercept * total / factor.weight - factor.x_offset @ step
        level = (function.level + lift).astype(float)
        return replace(function, coefficients=function.coefficients + step, level=level)
