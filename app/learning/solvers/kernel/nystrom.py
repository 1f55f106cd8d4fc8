"""Kernel ridge on m sampled centres, for any number of rows.

Solves (KₙₘᵀW·Kₙₘ + α·Kₘₘ)·c = KₙₘᵀW·y by conjugate gradients, with Kₙₘ centred implicitly and
never stored. The same matrix, from a sample of the rows, is the preconditioner.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy.linalg import blas

from app.learning import progress
from app.learning.arrays import Array, require_finite
from app.learning.data.rows import Rows, Source
from app.learning.data.sweep import block_rows, slices
from app.learning.functions import KernelFunction, KernelSpace
from app.learning.linalg.cg import conjugate_gradients
from app.learning.linalg.cholesky import PanelCholesky, shifted_until_definite
from app.learning.solvers.base import (
    LARGEST_FACTORISATION,
    Solution,
    Solver,
    Stopping,
    alpha_bands,
    grid_around,
    middle_alpha,
    per_output,
    statistical_tolerance,
)

SAMPLED_ROWS_PER_CENTRE = 4
JITTER = 1e-15  # of the matrix's trace: a ridge on c that keeps near-equal centres apart


class Nystrom(Solver):
    name = "nystrom"

    def __init__(
        self, rows: Source, space: KernelSpace, intercept: bool, stopping: Stopping, n_centres: int
    ) -> None:
        self.rows, self.space, self.intercept, self.stopping = rows, space, intercept, stopping
        # More rows earn a better preconditioner, which keeps the number of sweeps level.
        self.sample = rows.sample(
            max(SAMPLED_ROWS_PER_CENTRE * n_centres, min(len(rows) // 8, 200_000))
        )
        self.chosen = self.sample.X[:n_centres]
        self.centres = space.centres(self.chosen)
        self.right = space.right(self.centres)

    @cached_property
    def K_mm(self) -> Array:
        return require_finite(self.space.among(self.chosen))

    @property
    def typical_diagonal(self) -> float:
        return float(np.diag(self.K_mm).mean() * self.sample.w.mean()) or 1.0

    def alpha_grid(self) -> Array:
        return grid_around(0.03 * self.typical_diagonal, ratio=5, each_side=2)

    def solve(self, alphas: Array, rough: bool = False) -> Solution:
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
        return Solution(
            KernelFunction(self.space, self.centres, dual, intercept),
            squared_norm=(dual * (self.K_mm @ dual)).sum(axis=0),
            iterations=iterations,
            converged=converged,
        )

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

        tol = self.stopping.tolerance(statistical_tolerance(alpha, self.typical_diagonal))
        limit = self.stopping.max_iter or 200
        return conjugate_gradients(multiply, lambda R, _columns: factor.solve(R), B, tol, limit)

    def _sweep(self, reduce: Callable[[Array, Array, Array], Array]) -> Array:
        """Adds up `reduce(K, Y, w)` over strips of Kₙₘ, each used while it is still in cache."""
        space, right, strip = self.space, self.right, block_rows(len(self.right), at_least=16)

        def step(block: Rows) -> Array:
            left, Y, w = space.left(block.X), block.Y, block.w[:, None]
            return sum(  # type: ignore[return-value]
                reduce(space.kernel.pair(left[rows], right), Y[rows], w[rows])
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
        m, sample = len(self.centres), self.sample
        root = np.sqrt(sample.w * weight / sample.w.sum())[:, None]
        gram = np.zeros((m, m))
        for rows in slices(len(sample), 1024):
            progress.advance(rows.start / len(sample))
            K = self.space.matrix(self.space.left(sample.X[rows]), self.right)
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
    if len(lower) <= LARGEST_FACTORISATION:
        blas.dsyrk(1, K.T, 1, lower.T, overwrite_c=1)
        return
    for columns in slices(len(lower), 1024):
        lower[columns.start :, columns] += K[:, columns.start :].T @ K[:, columns]
