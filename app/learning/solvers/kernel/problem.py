"""The problem of a sum of kernels."""

from dataclasses import dataclass

from app.learning.arrays import Array
from app.learning.data.rows import Rows
from app.learning.functions.kernel import KernelFunction, kernel_matrix, prepared_centres
from app.learning.kernels.base import Kernel
from app.learning.solvers.base import Problem, Shape

TYPICAL_NOISE = 0.03  # alpha over k(x, x), where a grid of alphas starts


@dataclass(frozen=True)
class KernelProblem(Problem):
    kernel: Kernel

    def mapped(self, rows: Rows) -> Array:
        return self.input_map(rows.X).dense

    def prepared(self, rows: Rows) -> tuple[Array, Array, Array]:
        """The rows as centres, and prepared for the left and the right side of the kernel."""
        Z = self.mapped(rows)
        centres = self.kernel.centres(Z, rows.index)
        return centres, self.kernel.left(Z), prepared_centres(self.kernel, centres)

    def gram(self, rows: Rows) -> Array:
        return kernel_matrix(self.kernel, *self.prepared(rows)[1:])

    def function(self, centres: Array, dual: Array, intercept: Array) -> KernelFunction:
        return KernelFunction(dual, intercept, self.kernel, centres)


def bytes_per_row(shape: Shape) -> int:
    """The prepared rows on both sides, and a dozen vectors for each of five alphas."""
    return 8 * (5 * shape.width + 60 * shape.n_targets)
