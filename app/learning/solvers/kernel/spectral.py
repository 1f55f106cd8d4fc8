"""Kernel ridge on few rows, for every alpha from one eigendecomposition."""

import numpy as np

from app.learning.arrays import Array
from app.learning.functions.kernel import KernelFunction
from app.learning.solvers.base import Settings, Shape
from app.learning.solvers.dual import DualSpectral
from app.learning.solvers.kernel.problem import TYPICAL_NOISE, KernelProblem, bytes_per_row


class KernelSpectral(DualSpectral[KernelProblem]):
    @classmethod
    def memory(cls, shape: Shape, settings: Settings) -> int:
        return shape.n_rows * bytes_per_row(shape) + 56 * shape.n_rows**2

    @property
    def typical_alpha(self) -> float:
        return TYPICAL_NOISE * float((np.diag(self.kernel_matrix()) * self.rows.w).mean())

    def squared_norm(self, function: KernelFunction) -> Array:
        dual = function.coefficients
        norms: Array = np.einsum("ij,ij->j", dual, self.kernel_matrix() @ dual)
        return norms

    def kernel_matrix(self) -> Array:
        return self.problem.gram(self.rows)

    def function(self, dual: Array, intercept: Array) -> KernelFunction:
        problem = self.problem
        centres = problem.kernel.centres(problem.mapped(self.rows), self.rows.index)
        return problem.function(centres, dual, intercept)
