"""A stationary kernel on any number of rows, solved exactly on each leaf of a tree.

Time is linear in the rows. Only their z is held, in float32, and leaves are independent tasks.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from app.learning.arrays import Array, require_finite
from app.learning.data.features import Features
from app.learning.data.rows import Rows
from app.learning.functions.kernel import KernelFunction
from app.learning.functions.leaf_tree import OVERLAP, LeafTree, sample_size
from app.learning.functions.local import LocalFunction
from app.learning.input_maps.base import InputMap
from app.learning.losses import LOSSES
from app.learning.solvers.base import RowScores, Settings, Shape, Solution, Solver
from app.learning.solvers.kernel.inverse import KernelInverse
from app.learning.solvers.kernel.problem import TYPICAL_NOISE, KernelProblem
from app.learning.solvers.newton import make_solver
from app.system.cores import available_cores
from app.system.sweep import add, each, slices

LEAVES_PER_CORE = 8  # in one task: enough to even out their sizes
MAPPED_ROWS = 1 << 14  # at a time


@dataclass(frozen=True)
class _Fit[F: (KernelFunction, LocalFunction)]:
    """Of a leaf or of all, at one alpha."""

    function: F
    squared_norm: Array
    fitted: Array  # by row
    left_out: Array


class Local(Solver[KernelProblem]):
    """`settings.size` is the rows of a leaf."""

    name = "local"
    # Newton's method runs inside each leaf, since their blend minimises nothing.
    losses = ("squared", *(name for name, loss in LOSSES.items() if loss.is_smooth))
    serves_newton, streams, has_leave_one_out = False, True, True

    def __init__(self, problem: KernelProblem, settings: Settings) -> None:
        super().__init__(problem, settings)
        mapped = problem.rows.sweep(partial(_mapped, problem.input_map), MAPPED_ROWS)
        rows = Rows.stack(mapped)
        self.rows = rows = rows[np.argsort(rows.index)]  # Threads and files give any order.
        sample = rows.sample(sample_size(len(rows), settings.size)).X.dense.astype(np.float64)
        self.tree = LeafTree.of(sample, len(rows), settings.size)
        self.routes = sorted(self.tree.route(rows.X.dense), key=lambda route: route[0])
        self._fits: dict[tuple[float, ...], _Fit[LocalFunction]] = {}

    @classmethod
    def memory(cls, shape: Shape, settings: Settings) -> int:
        leaf = replace(shape, n_rows=min(settings.size, shape.n_rows))
        by_row = OVERLAP * (12 * shape.width + 150 * shape.n_targets) + 8 * shape.width + 150
        at_work = available_cores() * KernelInverse.memory(leaf, settings)
        return round(shape.n_rows * by_row) + at_work

    @property
    def typical_alpha(self) -> float:
        return TYPICAL_NOISE * float(self.rows.w.mean())

    @property
    def is_approximate(self) -> bool:
        return True

    def solve(self, alphas: Array, low_precision: bool = False) -> Solution:
        fits = [self._fit(alpha) for alpha in alphas]
        return Solution(
            fits[0].function.beside([other.function for other in fits[1:]]),
            np.concatenate([fit.squared_norm for fit in fits]),
            RowScores.by_lookup(self.rows.index, np.hstack([fit.fitted for fit in fits])),
        )

    def leave_one_out(self, alphas: Array) -> RowScores:
        left_out = np.hstack([self._fit(alpha).left_out for alpha in alphas])
        return RowScores.by_lookup(self.rows.index, left_out)

    def _fit(self, alpha: Array) -> _Fit[LocalFunction]:
        key = tuple(np.broadcast_to(alpha, self.problem.n_targets).tolist())
        if key not in self._fits:
            self._fits[key] = self._blended(self._leaves(alpha))
        return self._fits[key]

    def _leaves(self, alpha: Array) -> list[_Fit[KernelFunction]]:
        rows, bare = self.rows, replace(self.problem, input_map=InputMap())
        problems = [bare.on(Rows.of(rows.X[i], rows.Y[i], rows.w[i])) for _, i, _ in self.routes]
        tasks = [problems[s] for s in slices(len(problems), LEAVES_PER_CORE * available_cores())]
        solve = partial(_solved_leaves, self.settings, alpha[None])
        leaves: list[_Fit[KernelFunction]] = self.problem.rows.executor(solve, tasks, add)
        return leaves

    def _blended(self, leaves: list[_Fit[KernelFunction]]) -> _Fit[LocalFunction]:
        fitted, left_out = np.zeros((2, *self.rows.Y.shape))
        for (_, rows, shares), leaf in zip(self.routes, leaves, strict=True):
            fitted[rows] += shares[:, None] * leaf.fitted
            left_out[rows] += shares[:, None] * leaf.left_out
        overlap = sum(len(leaf.fitted) for leaf in leaves) / len(fitted)
        squared_norm = np.sum([leaf.squared_norm for leaf in leaves], axis=0) / overlap
        function = LocalFunction.of(self.tree, [leaf.function for leaf in leaves])
        return _Fit(function, squared_norm, fitted, left_out)


def _mapped(input_map: InputMap, block: Rows) -> list[Rows]:
    Z = require_finite(input_map(block.X).dense.astype(np.float32))
    return [replace(block, X=Features(Z))]


def _solved_leaves(
    settings: Settings, alphas: Array, problems: list[KernelProblem]
) -> list[_Fit[KernelFunction]]:
    found: dict[int, _Fit[Any]] = {}

    def solve(index: int) -> None:
        problem, rows = problems[index], problems[index].rows.collect()
        solver = make_solver(KernelInverse, problem, settings)
        solution = solver.solve(alphas, low_precision=True)
        fitted = solution.fitted or RowScores.by_function(problem, solution.function)
        scores = fitted.of_block(rows), solver.leave_one_out(alphas).of_block(rows)
        found[index] = _Fit(solution.function, solution.squared_norm, *scores)

    each(solve, range(len(problems)))
    return [found[index] for index in range(len(problems))]
