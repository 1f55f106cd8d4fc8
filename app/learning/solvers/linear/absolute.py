"""Absolute loss, as reweighted least squares with the weights of an interior-point method.

Minimise Σ w(u + v) + α‖β‖² with y − f = u − v and u, v ≥ 0. The dual variable d lies in
(−w, w), and the central path is u(w − d) = v(w + d) = μ. A Newton step towards it is a ridge
fit with weights 1/2q, where q = u/(w − d) + v/(w + d). Some twenty steps reach the optimum.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import Rows
from app.learning.functions.base import DecisionFunction, Function
from app.learning.functions.linear import LinearFunction
from app.learning.linalg.cholesky import PanelCholesky
from app.learning.solvers.alphas import (
    grid_around,
    per_output,
)
from app.learning.solvers.base import (
    Settings,
    Shape,
    Solution,
)
from app.learning.solvers.linear.direct import DirectRidge
from app.learning.solvers.linear.problem import LinearProblem, LinearSolver
from app.learning.solvers.linear.wide import WideRidge, has_even_spreads
from app.system import progress

MAX_STEPS = 100
# Beyond so many features a step takes a plain Cholesky factor, and the next makes up for its error.
NARROW = 100


class LeastAbsolute(LinearSolver):
    losses, serves_newton = ("absolute",), False

    def __init__(self, problem: LinearProblem, settings: Settings) -> None:
        super().__init__(problem, settings)
        self.rows = problem.rows.collect()

    @classmethod
    def memory(cls, shape: Shape, settings: Settings) -> int:
        return DirectRidge.memory(shape, settings) + 200 * shape.n_rows

    def alpha_grid(self) -> Array:
        Y = self.rows.Y
        spread = float(np.abs(Y - np.median(Y, axis=0)).mean()) or 1.0
        return grid_around(self.typical_alpha / spread, ratio=8, each_side=2)

    def solve(self, alphas: Array, low_precision: bool = False) -> Solution:
        t = self.problem.n_targets
        functions, steps = zip(
            *(
                self._solve_one(self.rows.Y[:, output % t], alpha, 1e-4 if low_precision else 1e-12)
                for output, alpha in enumerate(per_output(alphas, t))
            ),
            strict=True,
        )
        function = functions[0].beside(list(functions[1:]))
        return Solution(
            function,
            self.squared_norm(function),
            iterations=max(steps),
            converged=max(steps) < MAX_STEPS,
        )

    def _ridge(self, Y: Array, weights: Array, alpha: float) -> tuple[LinearFunction, Array]:
        problem = replace(self.problem, rows=replace(self.rows, Y=Y, w=weights))
        function = self._by_cholesky(problem, alpha)
        if function is None:
            solver = DirectRidge(problem, self.settings)
            function = solver.solve(np.array([[alpha]]), low_precision=True).function
        assert isinstance(function, LinearFunction)
        return function, DecisionFunction(problem.input_map, function)(self.rows.X)

    def _by_cholesky(self, problem: LinearProblem, alpha: float) -> Function | None:
        """None where that would gain little, or lose too many digits."""
        if alpha == 0 or problem.width <= NARROW:
            return None
        with suppress(np.linalg.LinAlgError):
            if len(self.rows) > problem.width:
                return _by_primal(problem, alpha)
            if self._dual is not None:
                return _by_dual(*self._dual, problem.rows.collect(), alpha)
        return None

    @cached_property
    def _dual(self) -> tuple[WideRidge, Array] | None:
        """With the rows' products, which no weight changes."""
        if not has_even_spreads(self.problem):
            return None
        wide = WideRidge(self.problem, self.settings)
        return wide, wide.kernel_matrix()

    def _solve_one(self, y: Array, alpha: float, tol: float) -> tuple[LinearFunction, int]:
        w = self.rows.w
        spread = float(np.abs(y - np.median(y) * self.problem.intercept).mean()) or 1.0
        function, fitted = self._ridge(y[:, None], w / (2 * spread), alpha)
        residual = y - fitted[:, 0]
        margin = np.abs(residual).mean() / 2 + 1e-6 * spread
        u, v = np.maximum(residual, 0) + margin, np.maximum(-residual, 0) + margin
        above, below = w.copy(), w.copy()  # w − d and w + d
        infeasible = length = 1.0
        for steps in range(MAX_STEPS):
            gap = u @ above + v @ below
            # Very near the optimum the weights span so much that rounding cuts the steps short.
            enough = max(tol, 1e-6) if length < 0.1 else tol
            if gap <= enough * (w @ (u + v) + 1e-4 * spread * w.sum()) and infeasible < max(
                tol, 1e-6
            ):
                return function, steps
            progress.advance()
            # The step is linear in μ: fit its two parts at once, and choose μ afterwards.
            q = u / above + v / below
            goals = np.column_stack([y + q * (below - above) / 2, w / below - w / above])
            parts, fitted = self._ridge(goals, 0.5 / q, alpha)
            duals = (goals - fitted) / q[:, None]
            mu = 0.0
            for centring in (False, True):
                change = duals[:, 0] + mu * duals[:, 1] - (below - above) / 2
                du, dv = (mu * w + u * change) / above - u, (mu * w - v * change) / below - v
                length = _longest_step((u, du), (v, dv), (above, -change), (below, change))
                if not centring:
                    mu = float(np.clip((1 - length) ** 3, 1e-3, 0.3)) * gap / (2 * w.sum())
            u, v = u + length * du, v + length * dv
            above, below = above - length * change, below + length * change
            infeasible *= 1 - length
            mix = length * np.array([[1], [mu]])
            function = replace(
                function,
                coefficients=(1 - length) * function.coefficients + parts.coefficients @ mix,
                intercept=(1 - length) * function.intercept + parts.intercept @ mix,
            )
        return function, MAX_STEPS


def _by_primal(problem: LinearProblem, alpha: float) -> Function:
    moments = problem.moments
    return moments.function(_solved(moments.xx, alpha * problem.scale**2, moments.xy))


def _by_dual(wide: WideRidge, K: Array, rows: Rows, alpha: float) -> Function:
    """(K + α/w)·c + b = y, with Σc = 0 for an intercept."""
    solved = _solved(K, alpha / rows.w, np.column_stack([np.ones(len(rows)), rows.Y]))
    intercept = wide.intercept * solved[:, 1:].sum(axis=0) / solved[:, 0].sum()
    return wide.function(solved[:, 1:] - np.outer(solved[:, 0], intercept), intercept)


def _solved(A: Array, diagonal: Array, B: Array) -> Array:
    """(A + diag(diagonal))⁻¹ B."""

    def panel(columns: slice) -> Array:
        below = A[columns.start :, columns].copy()
        below[np.diag_indices(below.shape[1])] += diagonal[columns]
        return below

    return PanelCholesky(len(A), panel, 0).solve(B)


def _longest_step(*positives: tuple[Array, Array]) -> float:
    """The most of a full step that keeps each value positive under its change."""
    fastest_fall = max(float((-change / value).max()) for value, change in positives)
    return min(1.0, 0.99 / max(fastest_fall, 1e-300))
