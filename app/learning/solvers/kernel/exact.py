"""The exact dual problem for many rows: conjugate gradients on a kernel that is never stored.

Scaled by s = √w, the system is (sKs + α)·u = s∘y with c = s∘u, and u ⟂ s if there is an
intercept. Only the preconditioner tells the direct solver from the iterative one.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from app.learning.arrays import Array, Precision, require_finite
from app.learning.functions.kernel import TILE, KernelFunction, kernel_matrix
from app.learning.linalg.cg import Operator, conjugate_gradients
from app.learning.linalg.cholesky import PanelCholesky, shifted_until_definite
from app.learning.solvers.alphas import (
    alpha_bands,
    middle_alpha,
    per_output,
    statistical_tolerance,
)
from app.learning.solvers.base import (
    RowScores,
    Settings,
    Shape,
    Solution,
    Solver,
)
from app.learning.solvers.kernel.problem import TYPICAL_NOISE, KernelProblem, bytes_per_row
from app.system import progress
from app.system.sweep import slices, sweep

SINGLE_PRECISION_ALPHA = 2e-8  # of the trace: above it, float32 rounding is small beside alpha
LEAST_ALPHA = 1e-14  # of the trace: below it, float64 rounding would decide the solution
ACCEPTED_RESIDUAL = 1e-6


class ExactKernel(Solver[KernelProblem]):
    def __init__(self, problem: KernelProblem, settings: Settings) -> None:
        super().__init__(problem, settings)
        self.rows = rows = problem.rows.collect()
        self.kernel, self.intercept = problem.kernel, problem.intercept
        self.centres, self.left, self.right = problem.prepared(rows)
        self.root = np.sqrt(rows.w)[:, None]
        self.y_mean = rows.w @ rows.Y / rows.w.sum() * self.intercept

    @abstractmethod
    def inverse(self, alpha: float) -> Callable[[Array], Array]:
        """An approximate (sKs + α)⁻¹."""

    @abstractmethod
    def passes(self, alpha: Array, low_precision: bool) -> tuple[float, Precision]:
        """The residual to reach, and the precision of the products on the way there."""

    @cached_property
    def trace(self) -> float:
        some = slice(None, None, max(len(self.rows) // 64, 1))
        diagonal = np.diag(self.kernel.pair(self.left[some], self.right[some]))
        return float(require_finite(diagonal).mean() * self.rows.w.sum()) or 1.0

    @property
    def typical_alpha(self) -> float:
        return TYPICAL_NOISE * self.trace / len(self.rows)

    def squared_norm(self, function: KernelFunction) -> Array:
        U = function.coefficients / self.root
        norms: Array = (U * self.product(U)).sum(axis=0)
        return norms

    def loose_tolerance(self, alpha: Array) -> float:
        return 3 * statistical_tolerance(alpha, self.trace / len(self.rows))

    def tolerates_float32(self, alpha: float) -> bool:
        return 1e-20 < SINGLE_PRECISION_ALPHA * self.trace < alpha < 1e20

    def product(self, V: Array, dtype: Precision = np.float64) -> Array:
        """sKs·V, from one triangle of K, a tile at a time."""
        left, right = self.left.astype(dtype, copy=False), self.right.astype(dtype, copy=False)
        V = V * self.root
        size = np.abs(V).max(axis=0) + 1e-300
        V = (V / size).astype(dtype, order="C")
        tiles = slices(len(V), TILE if dtype is np.float64 else TILE * 7 // 5)

        def strip(i: int) -> Array:
            rows, part = tiles[i], np.zeros(V.shape)
            for columns in tiles[: i + 1]:
                K = self.kernel.pair(left[rows], right[columns])
                part[rows] += K @ V[columns]
                if columns != rows:
                    part[columns] += K.T @ V[rows]
            return part

        product: Array = sweep(strip, range(len(tiles))) * size * self.root
        return product

    def solve(self, alphas: Array, low_precision: bool = False) -> Solution:
        alpha = np.maximum(per_output(alphas, len(self.y_mean)), LEAST_ALPHA * self.trace)
        y_mean = np.tile(self.y_mean, len(alphas))
        B = (np.tile(self.rows.Y, len(alphas)) - y_mean) * self.root
        U, KU, iterations, converged = np.empty_like(B), np.empty_like(B), 0, True
        for band in alpha_bands(alpha):
            U[:, band], KU[:, band], taken, reached = self._iterate(
                B[:, band], alpha[band], low_precision
            )
            iterations, converged = iterations + taken, converged and reached
        intercept = y_mean - self.intercept * (self.root * KU).sum(axis=0) / self.rows.w.sum()
        return Solution(
            self.problem.function(self.centres, U * self.root, intercept),
            squared_norm=(U * KU).sum(axis=0),
            fitted=RowScores.by_lookup(self.rows.index, KU / self.root + intercept),
            iterations=iterations,
            converged=converged,
        )

    def _iterate(
        self, B: Array, alpha: Array, low_precision: bool
    ) -> tuple[Array, Array, int, bool]:
        """U, sKs·U, the iterations, and whether they were enough.

        Each pass solves for the last one's true residual, so float32 inside costs no digits.
        """
        sizes = require_finite(np.linalg.norm(B, axis=0)) + 1e-300
        precondition = self._preconditioner(alpha)
        tol, dtype = self.passes(alpha, low_precision)
        limit, enough = self.settings.max_iter or 400, 3 * tol if low_precision else tol

        def multiply(V: Array, columns: Array) -> Array:
            return self._centred(self.product(V, dtype) + alpha[columns] * V)

        U, KU, R = np.zeros_like(B), np.zeros_like(B), B
        error, iterations = 1.0, 0
        while error > enough and iterations < limit:
            goal = max(
                tol / error / (1 if low_precision else 2), 2e-4 if dtype is np.float32 else 0
            )
            shares = np.log([error, error * goal]) / np.log(tol / 4 + 1e-17)
            with progress.stage(None, *np.clip(shares, 0, 1)):
                step, taken, _ = conjugate_gradients(
                    multiply, precondition, R, goal, limit - iterations
                )
            U, iterations = U + step, iterations + taken
            KU = self.product(U)
            R = self._centred(B - KU - alpha * U)
            error, previous = float((np.linalg.norm(R, axis=0) / sizes).max()), error
            if error > previous / 4:  # this precision has no more to give
                if dtype is np.float64:
                    break
                dtype = np.float64
        return U, KU, iterations, error <= max(tol, ACCEPTED_RESIDUAL)

    def _centred(self, V: Array) -> Array:
        centred: Array = V - self.intercept * self.root * (self.root.T @ V / self.rows.w.sum())
        return centred

    def _preconditioner(self, alpha: Array) -> Operator:
        """One inverse, at the middle alpha, serves all columns. It keeps Σc = 0."""
        inverse = self.inverse(middle_alpha(alpha))
        ones = inverse(self.root)
        border = ones / (self.root.T @ ones) * self.intercept

        def constrained(R: Array, _columns: Array) -> Array:
            Z = inverse(R)
            Z -= border * (self.root.T @ Z)
            return Z

        return constrained


class KernelCholesky(ExactKernel):
    """Factors in float32, twice as fast and half as large; a few float64 steps restore the rest."""

    has_leave_one_out = True

    @classmethod
    def memory(cls, shape: Shape, settings: Settings) -> int:
        return shape.n_rows * bytes_per_row(shape) + 5 * shape.n_rows**2

    def passes(self, alpha: Array, low_precision: bool) -> tuple[float, Precision]:
        return self.loose_tolerance(alpha) / 1000 if low_precision else 1e-10, np.float64

    def inverse(self, alpha: float) -> Callable[[Array], Array]:
        dtype = np.float32 if self.tolerates_float32(alpha) else np.float64
        return self._factor(alpha, dtype).solve

    def leave_one_out(self, alphas: Array) -> RowScores:
        """cᵢ/(M⁻¹)ᵢᵢ, from one factorisation for each distinct alpha."""
        n, t = self.rows.Y.shape
        residuals = np.empty((n, len(alphas), t))
        for alpha in np.unique(alphas):
            factor = self._factor(alpha, np.float64)
            solved = factor.solve(
                np.column_stack([np.ones(n), self.rows.Y - self.y_mean]) * self.root
            )
            ones, U = solved[:, :1], solved[:, 1:]
            border = ones / (self.root.T @ ones) * self.intercept
            diagonal = factor.inverse_diagonal()[:, None] - border * ones
            left_out = (U - border * (self.root.T @ U)) / diagonal / self.root
            np.copyto(residuals, left_out[:, None], where=alphas == alpha)
            del factor  # before the next one is built
        return RowScores.by_lookup(self.rows.index, self.rows.Y[:, None] - residuals)

    def _factor(self, alpha: float, dtype: Precision) -> PanelCholesky:
        left, right, root = (
            A.astype(dtype, copy=False) for A in (self.left, self.right, self.root)
        )

        def panel(columns: slice) -> Array:
            K = kernel_matrix(self.kernel, left[columns.start :], right[columns], dtype)
            if (root != 1).any():
                K *= root[columns.start :]
                K *= root[columns].T
            return K

        rounding = float(np.finfo(dtype).eps) * self.trace
        return shifted_until_definite(partial(PanelCholesky, len(left), panel), alpha, rounding)


class KernelCG(ExactKernel):
    """Needs memory for n × rank values, not n × n."""

    name = "cg"

    @classmethod
    def memory(cls, shape: Shape, settings: Settings) -> int:
        n, rank = shape.n_rows, settings.size
        return n * (bytes_per_row(shape) + 24 * _neighbours(n) + 8 * rank) + 32 * rank**2

    def passes(self, alpha: Array, low_precision: bool) -> tuple[float, Precision]:
        tol = self.settings.tolerance(
            self.loose_tolerance(alpha) if low_precision else ACCEPTED_RESIDUAL
        )
        return tol, np.float32 if self.tolerates_float32(middle_alpha(alpha)) else np.float64

    def inverse(self, alpha: float) -> Callable[[Array], Array]:
        from app.learning.linalg.preconditioner import LowRankVecchia

        landmarks = np.argsort(self.rows.sample_key)[: self.settings.size]
        inverse = LowRankVecchia(
            self.kernel,
            self.left,
            self.right,
            alpha / self.rows.w,
            landmarks,
            _neighbours(len(self.rows)),
        )
        return lambda R: inverse.solve(R / self.root) / self.root


def _neighbours(n_rows: int) -> int:
    """More rows make an iteration dearer, and so pay for a better preconditioner."""
    return int(np.clip(n_rows // 56, 200, 640))
