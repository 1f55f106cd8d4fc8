"""Ridge by conjugate gradients, for more features than a p × p matrix allows: text, mostly."""

import numpy as np

from app.learning.arrays import Array
from app.learning.linalg.cg import conjugate_gradients
from app.learning.solvers.base import Solution, Solver, Stopping, grid_around, per_output
from app.learning.solvers.linear.problem import Primal


class PrimalCG(Solver):
    name = "cg"

    def __init__(self, problem: Primal, stopping: Stopping) -> None:
        self.problem, self.stopping = problem, stopping

    def alpha_grid(self) -> Array:
        return grid_around(self.problem.mean_squared_norm / 3, ratio=4, each_side=2)

    def solve(self, alphas: Array, rough: bool = False) -> Solution:
        problem, moments = self.problem, self.problem.diagonal_moments
        penalty = np.outer(problem.unit**2, per_output(alphas, problem.n_targets))
        # Scaling by the diagonal would steer least squares away from the minimum norm.
        diagonal = np.where(penalty > 0, penalty + moments.xx[:, None], problem.unit[:, None] ** 2)
        coefficients, iterations, converged = conjugate_gradients(
            lambda V, columns: problem.scatter_times(V) + penalty[:, columns] * V,
            lambda R, columns: R / diagonal[:, columns],
            np.tile(moments.xy, len(alphas)),
            self.stopping.tolerance(1e-3 if rough else 1e-9),
            self.stopping.max_iter or 5000,
        )
        return Solution(
            moments.function(problem.basis, coefficients),
            problem.squared_norm(coefficients),
            iterations=iterations,
            converged=converged,
        )
