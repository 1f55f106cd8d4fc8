"""Ridge with fewer rows than features: the linear kernel on z, then β = Zᵀc."""

from functools import cached_property

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.functions.linear import LinearFunction
from app.learning.solvers.base import Settings, Shape, Solution
from app.learning.solvers.dual import DualSpectral
from app.learning.solvers.linear.problem import LinearProblem, LinearSolver
from app.learning.solvers.linear.qr import QRFactor
from app.learning.solvers.path import RidgePath

UNEQUAL_SPREADS = 1e4  # beyond this ratio among columns, X·Xᵀ would drown the smaller ones


def has_even_spreads(problem: LinearProblem) -> bool:
    preview = problem.rows.preview
    dense = problem.input_map(preview.X[:: max(len(preview) // 16, 1)]).dense
    spread = np.ptp(dense, axis=0) / problem.scale[: dense.shape[1]]
    spread = np.concatenate([spread[spread > 0], np.ones(problem.width - dense.shape[1])])
    return not len(spread) or bool(spread.max() < UNEQUAL_SPREADS * np.median(spread))


class WideRidge(DualSpectral[LinearProblem], LinearSolver):
    @classmethod
    def memory(cls, shape: Shape, settings: Settings) -> int:
        return cls.matrix_memory(shape, shape.n_rows)

    @cached_property
    def scaled(self) -> Features:
        X = self.problem.input_map(self.rows.X).shifted(self.problem.origin)
        scale = self.problem.scale[: X.dense.shape[1]]
        return X if (scale == 1).all() else Features(X.dense / scale, X.sparse)

    @cached_property
    def factor(self) -> QRFactor:
        """Uᵀ√w·Z is not triangular, but it serves wherever R does."""
        problem, system, w = self.problem, self.system, self.rows.w
        seen = system.values > 0
        rows = np.column_stack([w / w.sum() * self.intercept, system.vectors[:, seen]])
        x_offset, R = np.vsplit(self.scaled.transposed_times(rows).T * problem.scale, [1])
        residual_ss = np.square(system.UY[~seen]).sum(axis=0)
        return QRFactor(
            w.sum(), problem.origin, x_offset[0], self.y_mean, R, system.UY[seen], residual_ss, 0.0
        )

    def solve(self, alphas: Array, low_precision: bool = False) -> Solution:
        if not self.is_long_path(alphas):
            return super().solve(alphas, low_precision)
        system, scaled, origin = self.system, self.scaled, self.problem.origin
        vectors, K_mean, scale = system.vectors, system.K_mean, self.problem.scale

        def project(Z: Features) -> Array:
            dense = Z.shifted(origin).dense
            products = dense / scale[: dense.shape[1]] @ scaled.dense.T - K_mean
            if Z.sparse is not None:
                products += (scaled.sparse @ Z.sparse.T).T.toarray()
            projected: Array = products @ vectors
            return projected

        path = RidgePath(system.UY, self.y_mean, project, self.gains(alphas))
        return Solution(path, path.squared_norm(system.values))

    def kernel_matrix(self) -> Array:
        return self.scaled.row_gram()

    def function(self, dual: Array, intercept: Array) -> LinearFunction:
        coefficients = self.scaled.transposed_times(dual)
        coefficients /= self.problem.scale[:, None]
        return LinearFunction(coefficients, intercept, self.problem.origin)
