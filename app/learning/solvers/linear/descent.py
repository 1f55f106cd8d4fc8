"""Gradient descent, and its stochastic form, on the ridge objective divided by Σw.

The parameters θ are the scaled coefficients, then the intercept, and start at zero.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from app.errors import Invalid
from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.data.rows import KeyRange, Rows
from app.learning.functions.base import DecisionFunction
from app.learning.functions.linear import LinearFunction
from app.learning.solvers.alphas import (
    grid_around,
    per_output,
)
from app.learning.solvers.base import (
    Settings,
    Solution,
    SolverName,
)
from app.learning.solvers.linear.problem import LinearProblem, LinearSolver
from app.system import progress
from app.system.sweep import slices

VALIDATION_SHARE = 0.15  # of the rows, held out to decide when to stop early
MAX_TRACE = 1000


class GradientDescent(LinearSolver):
    name: SolverName = "gd"
    serves_newton = False
    streams: ClassVar[bool] = True
    default_stopping = 1e-9, 10_000
    tolerated_rise = 1e-9  # of the first objective: a stable step never goes up

    def __init__(self, problem: LinearProblem, settings: Settings) -> None:
        self.validation_rows = None
        self.whole: GradientDescent | None = None
        self.is_part = False
        if settings.early_stopping:
            problem, self.validation_rows = _hold_out(problem)
        super().__init__(problem, settings)
        self.moments = problem.diagonal_moments
        mean = problem.origin + self.moments.x_offset
        self.centre = mean * settings.centred
        self.mean_offset = (mean - self.centre) / problem.scale

    def stand_in_for(self, whole: Callable[[], Self]) -> None:
        """An unfinished descent depends on its step, which is part of what is validated."""
        if self.settings.step_size is None:
            self.whole = whole()
        self.is_part = True

    def alpha_grid(self) -> Array:
        return grid_around(self.typical_alpha, ratio=4, each_side=4)

    def hessian_times(self, theta: Array) -> Array:
        """Of the mean loss, without the penalty."""
        scale = self.problem.scale[:, None]
        spread = self.problem.scatter_times(theta[:-1] / scale) / scale / self.moments.weight
        at_mean = (self.mean_offset @ theta[:-1] + theta[-1]) * self.problem.intercept
        product: Array = 2 * np.vstack([spread + np.outer(self.mean_offset, at_mean), at_mean])
        return product

    @cached_property
    def curvature(self) -> float:
        """The Hessian's largest eigenvalue, by power iteration."""
        vector = np.random.default_rng(0).normal(size=(self.problem.width + 1, 1))
        for _ in range(30):
            vector = self.hessian_times(vector / (np.linalg.norm(vector) or 1))
        return float(np.linalg.norm(vector)) or 1.0

    def safe_step(self, decay: Array) -> Array:
        return 1 / (self.curvature + decay)

    def stepped(self, theta: Array, gradient: Array, step: Array, decay: Array) -> Array:
        moved: Array = theta - step * gradient
        return moved

    def solve(self, alphas: Array, low_precision: bool = False) -> Solution:
        problem, moments, settings = self.problem, self.moments, self.settings
        rate = 2 * per_output(alphas, problem.n_targets) / moments.weight
        decay = np.outer(np.arange(problem.width + 1) < problem.width, rate)
        safe = self._default_step(alphas, low_precision)
        step = safe if settings.step_size is None else np.full_like(safe, settings.step_size)
        if self.whole:
            step = self.whole._default_step(alphas, low_precision)
        if self.is_part:  # where the step for all the rows may be too long
            step = np.minimum(step, 1.5 * safe)
        cross = moments.xy / problem.scale[:, None] / moments.weight
        rhs = 2 * np.vstack([cross + np.outer(self.mean_offset, moments.y_mean), moments.y_mean])
        rhs = np.tile(rhs, len(alphas))
        start = np.tile(moments.yy / moments.weight + moments.y_mean**2, len(alphas))
        tol = settings.tolerance(1e-5 if low_precision else self.default_stopping[0])
        goal = tol * np.linalg.norm(rhs, axis=0)
        limit = settings.max_iter or self.default_stopping[1]

        theta, gradient, objective = np.zeros_like(rhs), -rhs, start
        trace, best = [float(start.mean())], _BestSoFar(theta)
        while not (converged := bool((np.linalg.norm(gradient, axis=0) <= goal).all())):
            if len(trace) > limit or best.is_stale(len(trace)):
                break
            progress.advance(len(trace) / limit)
            theta = self.stepped(theta, gradient, step, decay)
            gradient = self.hessian_times(theta) + decay * theta - rhs
            previous, objective = objective, start + (theta * (gradient - rhs)).sum(axis=0) / 2
            if not (objective <= np.minimum(previous, start) + self.tolerated_rise * start).all():
                raise Invalid(
                    f"The descent diverged at iteration {len(trace)} with `step_size` "
                    f"{step.max():.3g}. Try {min(safe.min(), step.min() / 4):.3g}, or leave it out."
                )
            trace.append(float(objective.mean()))
            if self.validation_rows:
                best.offer(theta, self._validation_risk(self.validation_rows, theta), len(trace))
        if self.validation_rows:
            theta, converged = best.theta, False
        return Solution(
            self._function(theta),
            squared_norm=np.square(theta[:-1]).sum(axis=0),
            iterations=len(trace) - 1,
            converged=converged,
            trace=trace[:: -(-len(trace) // MAX_TRACE)],
            params={"step_size": float(step.min()), "early_stopping": settings.early_stopping}
            | {"tol": settings.tolerance(self.default_stopping[0]), "max_iter": limit},
        )

    def _default_step(self, alphas: Array, low_precision: bool) -> Array:
        rate = 2 * per_output(alphas, self.problem.n_targets) / self.moments.weight
        return self.safe_step(rate if low_precision else np.full_like(rate, rate.max()))

    def _function(self, theta: Array) -> LinearFunction:
        problem = self.problem
        coefficients = theta[:-1] / problem.scale[:, None]
        intercept = theta[-1] + (problem.origin - self.centre) @ coefficients
        return LinearFunction(coefficients, intercept, problem.origin)

    def _validation_risk(self, rows: Rows, theta: Array) -> Array:
        Y = np.tile(rows.Y, theta.shape[1] // rows.Y.shape[1])
        scores = DecisionFunction(self.problem.input_map, self._function(theta))(rows.X)
        risk: Array = rows.w @ np.square(Y - scores)
        return risk


class StochasticDescent(GradientDescent):
    """Mini-batches with variance reduction (SVRG), which converges under a constant step.

    Each batch estimates only how the gradient has changed since the epoch's exact one.
    """

    name, streams = "sgd", False
    default_stopping = 1e-6, 200
    tolerated_rise = 10

    def __init__(self, problem: LinearProblem, settings: Settings) -> None:
        super().__init__(problem, settings)
        self.rows = self.problem.rows.collect()
        self.batch = int(np.clip(len(self.rows) // 200, 1, 512))
        self.random = np.random.default_rng(settings.seed)

    def safe_step(self, decay: Array) -> Array:
        scale = self.problem.scale
        offset = np.linalg.norm((self.problem.origin - self.centre) / scale)

        def heaviest(X: Features, block: Rows) -> float:
            norms = np.sqrt(X.squared() @ scale[:, None] ** -2)[:, 0] + offset
            return float((block.w * (norms**2 + self.problem.intercept)).max())

        row_curvature = 2 * self.problem.sweep(heaviest, combine=max) / self.rows.w.mean()
        step: Array = 0.5 / (self.curvature + row_curvature / self.batch + decay)
        return step

    def stepped(self, theta: Array, gradient: Array, step: Array, decay: Array) -> Array:
        problem, scale = self.problem, self.problem.scale[:, None]
        order = self.random.permutation(len(self.rows))
        weights = self.rows.w * (2 / self.batch / self.rows.w.mean())
        moved, change = np.zeros_like(theta), np.zeros_like(theta)
        for batch in slices(len(order), self.batch):
            X, beta = problem.input_map(self.rows.X[order[batch]]), moved[:-1] / scale
            residual = (X @ beta + (moved[-1] - self.centre @ beta)) * weights[order[batch], None]
            change[-1] = residual.sum(axis=0) * problem.intercept
            change[:-1] = (X.transposed_times(residual) - self.centre[:, None] * change[-1]) / scale
            moved -= step * (gradient + change + decay * moved)
        return theta + moved


class _BestSoFar:
    """Each output's iterate of least held-out risk."""

    def __init__(self, theta: Array) -> None:
        self.theta, self.risk = theta.copy(), np.full(theta.shape[1], np.inf)
        self.found_at: int | None = None

    def offer(self, theta: Array, risk: Array, iteration: int) -> None:
        better = risk < self.risk * (1 - 1e-6)
        if better.any():
            self.theta[:, better], self.risk[better] = theta[:, better], risk[better]
            self.found_at = iteration

    def is_stale(self, iteration: int) -> bool:
        return self.found_at is not None and iteration > 10 + 1.25 * self.found_at


def _hold_out(problem: LinearProblem) -> tuple[LinearProblem, Rows]:
    rows = problem.rows.collect()
    validation_rows = KeyRange(
        float(np.quantile(rows.split_key, 1 - VALIDATION_SHARE, method="higher")), 1
    )
    if validation_rows.holds(rows.split_key).all():
        raise Invalid("`early_stopping` needs rows to hold out. Send more rows, or leave it out.")
    return replace(problem, rows=rows.select(~validation_rows)), rows.select(validation_rows)
