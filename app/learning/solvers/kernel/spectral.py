"""The dual problem, (K + α/w)·c + b = y with Σc = 0, for every alpha from one eigendecomposition.

Scaled by √w, the constraint is orthogonality to √w, so K is decomposed on its complement.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.learning.arrays import Array, require_finite
from app.learning.data.features import Features
from app.learning.data.rows import Rows
from app.learning.functions import Function, KernelFunction, KernelSpace, PrimalFunction
from app.learning.solvers.base import Part, Solution, Solver, per_output, spectral_grid
from app.learning.solvers.linear.problem import Primal
from app.learning.solvers.linear.qr import Factor


@dataclass(frozen=True)
class _Eigensystem:
    values: Array  # exactly 0 where only rounding is left
    vectors: Array  # √w∘U, so that c = vectors·diag(1/(λ + α))·UY
    UY: Array
    noise: float  # the size of that rounding
    K_mean: Array  # the weighted mean of K's rows; 0 without an intercept


class DualSpectral(Solver):
    has_spectrum = True

    def __init__(self, rows: Rows, intercept: bool) -> None:
        self.rows, self.intercept = rows, intercept
        self.y_mean = rows.w @ rows.Y / rows.w.sum() * intercept

    @abstractmethod
    def kernel_matrix(self) -> Array: ...

    @abstractmethod
    def function(self, dual: Array, intercept: Array) -> Function: ...

    @cached_property
    def system(self) -> _Eigensystem:
        w, K = self.rows.w, require_finite(self.kernel_matrix())
        root, K_mean = np.sqrt(w), w @ K / w.sum() * self.intercept
        size = float(w @ np.diag(K)) or 1.0
        if self.intercept:
            # Centre K, and lift the constant's eigenvalue from 0 to the top, to drop it cleanly.
            K -= K_mean
            K -= (K_mean - (w @ K_mean + 2 * size) / w.sum())[:, None]
        K *= root
        K *= root[:, None]
        values, U = np.linalg.eigh(require_finite(K))
        kept = slice(len(w) - self.intercept)
        noise = 2e-15 * size
        vectors = U[:, kept] * root[:, None]
        values = np.where(values[kept] > noise, values[kept], 0)
        return _Eigensystem(values, vectors, vectors.T @ (self.rows.Y - self.y_mean), noise, K_mean)

    def eigenvalues(self) -> Array:
        values: Array = self.system.values[self.system.values > 0]
        return values

    def alpha_grid(self) -> Array:
        grid = spectral_grid(self.eigenvalues())
        return np.unique(np.maximum(grid, 100 * self.system.noise))

    def solve(self, alphas: Array, rough: bool = False) -> Solution:
        system, t = self.system, len(self.y_mean)
        values = system.values[:, None]
        # Directions that K does not see add nothing to f but rounding, which a tiny alpha inflates.
        penalised = values + per_output(alphas, t)
        seen = (values > 0) | (penalised > 1e6 * system.noise)
        weights = np.tile(system.UY, len(alphas)) / np.where(seen, penalised, np.inf)
        dual = system.vectors @ weights
        intercept = np.tile(self.y_mean, len(alphas)) - system.K_mean @ dual
        squared_norm = (values * weights**2).sum(axis=0)
        return Solution(self.function(dual, intercept), squared_norm, rank=len(self.eigenvalues()))

    def leave_one_out(self, alphas: Array, score: Callable[[Rows, Array], Part]) -> Part:
        """cᵢ/(M⁻¹)ᵢᵢ, with M the bordered matrix. Both are scaled by α, to reach its limit 0."""
        system, (n, t) = self.system, self.rows.Y.shape
        alphas = np.maximum(alphas, system.noise)
        shrinkage = alphas / (system.values[:, None, None] + alphas)
        dual = system.vectors @ (shrinkage * system.UY[:, None]).reshape(len(shrinkage), -1)
        diagonal = np.square(system.vectors) @ shrinkage.reshape(len(shrinkage), -1)
        return score(self.rows, dual.reshape(n, -1, t) / diagonal.reshape(n, *alphas.shape))


class KernelSpectral(DualSpectral):
    def __init__(self, rows: Rows, space: KernelSpace, intercept: bool) -> None:
        super().__init__(rows, intercept)
        self.space = space

    def kernel_matrix(self) -> Array:
        return self.space.among(self.rows.X)

    def function(self, dual: Array, intercept: Array) -> Function:
        return KernelFunction(self.space, self.space.centres(self.rows.X), dual, intercept)


class WideRidge(DualSpectral):
    """Ridge with fewer rows than features: the linear kernel on φ, then β = Φᵀc."""

    def __init__(self, rows: Rows, problem: Primal) -> None:
        super().__init__(rows, problem.intercept)
        self.problem = problem

    @cached_property
    def scaled(self) -> Features:
        X = self.problem.basis(self.rows.X).shifted(self.problem.origin)
        unit = self.problem.unit[: X.dense.shape[1]]
        return X if (unit == 1).all() else Features(X.dense / unit, X.sparse)

    @cached_property
    def factor(self) -> Factor:
        """Uᵀ√w·Φ is not triangular, but it serves wherever R does."""
        problem, system, w = self.problem, self.system, self.rows.w
        seen = system.values > 0
        rows = np.column_stack([w / w.sum() * self.intercept, system.vectors[:, seen]])
        x_offset, R = np.vsplit(self.scaled.transposed_times(rows).T * problem.unit, [1])
        leftover = np.square(system.UY[~seen]).sum(axis=0)
        return Factor(
            w.sum(), problem.origin, x_offset[0], self.y_mean, R, system.UY[seen], leftover, 0.0
        )

    def kernel_matrix(self) -> Array:
        return self.scaled.row_gram()

    def function(self, dual: Array, intercept: Array) -> Function:
        coefficients = self.scaled.transposed_times(dual) / self.problem.unit[:, None]
        return PrimalFunction(self.problem.basis, self.problem.origin, coefficients, intercept)
