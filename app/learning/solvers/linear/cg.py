"""Ridge by conjugate gradients, for more features than a p × p matrix allows: text, mostly."""

import numpy as np

from app.learning.arrays import Array
from app.learning.linalg.cg import conjugate_gradients
from app.learning.solvers.alphas import (
    grid_around,
    per_output,
)
from app.learning.solvers.base import (
    Solution,
)
from app.learning.solvers.linear.problem import LinearSolver


class RidgeCG(LinearSolver):
    name, streams = "cg", True

    def alpha_grid(self) -> Array:
        return grid_around(self.typical_alpha / 3, ratio=4, each_side=2)

    def solve(self, alphas: Array, low_precision: bool = False) -> Solution:
        problem, moments = self.problem, self.problem.diagonal_moments
        penalty = np.outer(problem.scale**2, per_output(alphas, problem.n_targets))
        # Scaling by the diagonal would steer least squares away from the minimum norm.
        diagonal = np.where(penalty > 0, penalty + moments.xx[:, None], problem.scale[:, None] ** 2)
        coefficients, iterations, converged = conjugate_gradients(
            lambda V, columns: problem.scatter_times(V) + penalty[:, columns] * V,
            lambda R, columns: R / diagonal[:, columns],
            np.tile(moments.xy, len(alphas)),
            self.settings.tolerance(1e-3 if low_precision else 1e-9),
            self.settings.max_iter or 5000,
        )
        function = moments.function(coefficients)
        norm = self.squared_norm(function)
        return Solution(function, norm, iterations=iterations, converged=converged)
