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
from app.system.sweep import block_rows, slices


class RidgeCG(LinearSolver):
    name, streams = "cg", True

    def alpha_grid(self) -> Array:
        return grid_around(self.typical_alpha / 3, ratio=4, each_side=2)

    def solve(self, alphas: Array, low_precision: bool = False) -> Solution:
        """A batch of outputs at a time, since the iteration holds a dozen vectors for each."""
        problem, moments = self.problem, self.problem.diagonal_moments
        by_output = per_output(alphas, problem.n_targets)
        targets = np.arange(len(by_output)) % problem.n_targets
        tol = self.settings.tolerance(1e-3 if low_precision else 1e-9)
        coefficients, iterations, converged = np.empty((problem.width, len(targets))), 0, True
        for batch in slices(len(targets), block_rows(problem.width // 8, at_least=8)):
            xy = moments.xy[:, targets[batch]]
            coefficients[:, batch], steps, done = self._iterated(xy, by_output[batch], tol)
            iterations, converged = max(iterations, steps), converged and done
        function = moments.function(coefficients)
        norm = self.squared_norm(function)
        return Solution(function, norm, iterations=iterations, converged=converged)

    def _iterated(self, xy: Array, alphas: Array, tol: float) -> tuple[Array, int, bool]:
        problem, moments = self.problem, self.problem.diagonal_moments
        penalty = np.outer(problem.scale**2, alphas)
        # Scaling by the diagonal would steer least squares away from the minimum norm.
        penalised, unit = penalty + moments.xx[:, None], problem.scale[:, None] ** 2
        diagonal = np.where(penalty > 0, penalised, unit)
        return conjugate_gradients(
            lambda V, columns: problem.scatter_times(V) + penalty[:, columns] * V,
            lambda R, columns: R / diagonal[:, columns],
            np.ascontiguousarray(xy),
            tol,
            self.settings.max_iter or 5000,
        )
