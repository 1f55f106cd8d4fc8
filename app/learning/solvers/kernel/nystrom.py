"""Kernel ridge on m sampled centres, for any number of rows.

Solves (KₙₘᵀW·Kₙₘ + α·Kₘₘ)·c = KₙₘᵀW·y by conjugate gradients, with Kₙₘ centred implicitly and
never stored. The same matrix, from a sample of the rows, is the preconditioner.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from app.learning.arrays import Array, require_finite
from app.learning.data.rows import Rows
from app.learning.functions.kernel import KernelFunction, kernel_matrix
from app.learning.linalg.cg import conjugate_gradients
from app.learning.linalg.cholesky import PanelCholesky, shifted_until_definite
from app.learning.solvers.alphas import (
    alpha_bands,
    middle_alpha,
    per_output,
    statistical_tolerance,
)
from app.learning.solvers.base import (
    MAX_FACTORISATION,
    Settings,
    Shape,
    Solution,
    Solver,
)
from app.learning.solvers.kernel.problem import TYPICAL_NOISE, KernelProblem, bytes_per_row
from app.system import progress
from app.system.sweep import block_rows, slices

SAMPLED_ROWS_PER_CENTRE, MAX_SAMPLED_ROWS = 4, 200_000
JITTER = 1e-15  # of the matrix's trace: a ridge on c that keeps near-equal centres apart


class Nystrom(Solver[KernelProblem]):
    name, streams = "nystrom", True

    def __init__(self, problem: KernelProblem, settings: Settings) -> None:
        super().__init__(problem, settings)
        self.rows, self.intercept, m = problem.rows, problem.intercept, settings.size
        # More rows earn a better preconditioner, which keeps the number of sweeps level.
        self.sample = self.rows.sample(
            max(SAMPLED_ROWS_PER_CENTRE * m, min(len(self.rows) // 8, MAX_SAMPLED_ROWS))
        )
        self.centres, self._left, self.right = problem.prepared(self.sample[:m])

    @classmethod
    def memory(cls, shape: Shape, settings: Settings) -> int:
        sample = min(shape.n_rows, MAX_SAMPLED_ROWS) * bytes_per_row(shape) // 4
        return sample + 32 * settings.size**2

    @cached_property
    def K_mm(self) -> Array:
        return require_finite(kernel_matrix(self.problem.kernel, self._left, self.right))

    @property
    def typical_diagonal(self) -> float:
        return float(np.diag(self.K_mm).mean() * self.sample.w.mean()) or 1.0

    @property
    def typical_alpha(self) -> float:
        return TYPICAL_NOISE * self.typical_diagonal

    @property
    def is_approximate(self) -> bool:
        return len(self.centres) < len(self.rows)

    def squared_norm(self, function: KernelFunction) -> Array:
        norms: Array = (function.coefficients * (self.K_mm @ function.coefficients)).sum(axis=0)
        return norms

    def solve(self, alphas: Array, low_precision: bool = False) -> Solution:
        alpha = per_output(alphas, self.sample.Y.shape[1])
        weight, K_mean, y_mean, cross = self._moments()
        with progress.stage(None, 0, 0.3):
            gram = self._sampled_gram(weight, K_mean)
        cross = np.tile(cross, len(alphas))
        dual, iterations, converged = np.empty_like(cross), 0, True
        with progress.stage(None, 0.3, 1):
            for band in alpha_bands(alpha):
                dual[:, band], taken, reached = self._iterate(
                    cross[:, band], alpha[band], gram, K_mean
                )
                iterations, converged = iterations + taken, converged and reached
        intercept = np.tile(y_mean, len(alphas)) - K_mean @ dual
        function = self.problem.function(self.centres, dual, intercept)
        norm = self.squared_norm(function)
        return Solution(function, norm, iterations=iterations, converged=converged)

    def _iterate(
        self, B: Array, alpha: Array, gram: Array, K_mean: Array
    ) -> tuple[Array, int, bool]:
        middle = middle_alpha(alpha)
        jitter = JITTER * (np.trace(gram) + middle * np.trace(self.K_mm)) + 1e-300
        factor = self._factor(gram, middle, jitter)

        def multiply(V: Array, columns: Array) -> Array:
            at_mean = K_mean @ V
            pulled = self._sweep(lambda K, _Y, w: ((K @ V - at_mean) * w).T @ K).T
            product: Array = pulled + alpha[columns] * (self.K_mm @ V) + jitter * V
            return product

        tol = self.settings.tolerance(statistical_tolerance(alpha, self.typical_diagonal))
        limit = self.settings.max_iter or 200
        return conjugate_gradients(multiply, lambda R, _columns: factor.solve(R), B, tol, limit)

    def _sweep(self, reduce: Callable[[Array, Array, Array], Array]) -> Array:
        """Adds up `reduce(K, Y, w)` over strips of Kₙₘ, each used while it is still in cache."""
        input_map, kernel, right = self.problem.input_map, self.problem.kernel, self.right
        strip = block_rows(len(right), at_least=16)

        def step(block: Rows) -> Array:
            left, Y, w = kernel.left(input_map(block.X).dense), block.Y, block.w[:, None]
            return sum(  # type: ignore[return-value]
                reduce(kernel.pair(left[rows], right), Y[rows], w[rows])
                for rows in slices(len(left), strip)
            )

        return self.rows.sweep(step, 64 * strip)

    def _moments(self) -> tuple[float, Array, Array, Array]:
        """The total weight, the means of Kₙₘ and y, and KₙₘᵀW·y about those means."""
        y_origin = self.sample.Y.mean(axis=0) * self.intercept

        def sums(K: Array, Y: Array, w: Array) -> Array:
            weighted = np.hstack([w, (Y - y_origin) * w]).T
            return np.column_stack([weighted.sum(axis=1), weighted @ K])

        totals = require_finite(self._sweep(sums))
        weight = totals[0, 0]
        K_mean, y_offset = (x / weight * self.intercept for x in (totals[0, 1:], totals[1:, 0]))
        cross = totals[1:, 1:].T - weight * np.outer(K_mean, y_offset)
        return weight, K_mean, y_origin + y_offset, cross

    def _sampled_gram(self, weight: float, K_mean: Array) -> Array:
        """The lower triangle of the centred KₙₘᵀW·Kₙₘ, as the sample estimates it."""
        m, sample, kernel = len(self.centres), self.sample, self.problem.kernel
        root = np.sqrt(sample.w * weight / sample.w.sum())[:, None]
        gram = np.zeros((m, m))
        for rows in slices(len(sample), 1024):
            progress.advance(rows.start / len(sample))
            K = kernel_matrix(kernel, kernel.left(self.problem.mapped(sample[rows])), self.right)
            K -= K_mean
            K *= root[rows]
            _add_gram(gram, K)
        return gram

    def _factor(self, gram: Array, alpha: float, jitter: float) -> PanelCholesky:
        def panel(columns: slice) -> Array:
            block: Array = alpha * self.K_mm[columns.start :, columns]
            block += gram[columns.start :, columns]
            return block

        return shifted_until_definite(partial(PanelCholesky, len(gram), panel), jitter)


def _add_gram(lower: Array, K: Array) -> None:
    from scipy.linalg import blas

    if len(lower) <= MAX_FACTORISATION:
        blas.dsyrk(1, K.T, 1, lower.T, overwrite_c=1)
        return
    for columns in slices(len(lower), 1024):
        lower[columns.start :, columns] += K[:, columns.start :].T @ K[:, columns]
