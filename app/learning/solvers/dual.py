"""The dual problem, (K + α/w)·c + b = y with Σc = 0, for every alpha from one eigendecomposition.

Scaled by √w, the constraint is orthogonality to √w, so K is decomposed on its complement.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.learning.arrays import Array, require_finite
from app.learning.functions.base import Function
from app.learning.solvers.alphas import (
    per_output,
    spectral_grid,
)
from app.learning.solvers.base import (
    P,
    RowScores,
    Settings,
    Solution,
    Solver,
)


@dataclass(frozen=True)
class _Eigensystem:
    values: Array  # exactly 0 where only rounding is left
    vectors: Array  # √w∘U, so that c = vectors·diag(1/(λ + α))·UY
    UY: Array
    noise: float  # the size of that rounding
    K_mean: Array  # the weighted mean of K's rows; 0 without an intercept


class DualSpectral(Solver[P]):
    has_leave_one_out = has_spectrum = True

    def __init__(self, problem: P, settings: Settings) -> None:
        super().__init__(problem, settings)
        self.rows, self.intercept = problem.rows.collect(), problem.intercept
        self.y_mean = self.rows.w @ self.rows.Y / self.rows.w.sum() * self.intercept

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

    def solve(self, alphas: Array, low_precision: bool = False) -> Solution:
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

    def leave_one_out(self, alphas: Array) -> RowScores:
        """cᵢ/(M⁻¹)ᵢᵢ, with M the bordered matrix. Both are scaled by α, to reach its limit 0."""
        system, (n, t) = self.system, self.rows.Y.shape
        alphas = np.maximum(alphas, system.noise)
        shrinkage = alphas / (system.values[:, None, None] + alphas)
        dual = system.vectors @ (shrinkage * system.UY[:, None]).reshape(len(shrinkage), -1)
        diagonal = np.square(system.vectors) @ shrinkage.reshape(len(shrinkage), -1)
        residuals = dual.reshape(n, -1, t) / diagonal.reshape(n, *alphas.shape)
        return RowScores.by_lookup(self.rows.index, self.rows.Y[:, None] - residuals)
