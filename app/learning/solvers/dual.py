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
    spectral_grid,
)
from app.learning.solvers.base import (
    Problem,
    RowScores,
    Settings,
    Solution,
    Solver,
)
from app.learning.solvers.path import MAX_PATH_VALUES, along_path
from app.system.sweep import block_rows


@dataclass(frozen=True)
class _Eigensystem:
    values: Array  # exactly 0 where only rounding is left
    vectors: Array  # √w∘U, so that c = vectors·diag(1/(λ + α))·UY
    UY: Array
    noise: float  # the size of that rounding
    K_mean: Array  # the weighted mean of K's rows; 0 without an intercept


class DualSpectral[P: Problem](Solver[P]):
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

    def gains(self, alphas: Array) -> Array:
        """1/(λ + α), by eigenvalue and alpha."""
        system = self.system
        values = system.values[:, None, None]
        # Directions that K does not see add nothing to f but rounding, which a tiny alpha inflates.
        seen = (values > 0) | (values + alphas > 1e6 * system.noise)
        return 1 / np.where(seen, values + alphas, np.inf)

    def solve(self, alphas: Array, low_precision: bool = False) -> Solution:
        system, n_outputs = self.system, len(alphas) * len(self.y_mean)
        weights = (self.gains(alphas) * system.UY[:, None]).reshape(len(system.UY), n_outputs)
        dual = system.vectors @ weights
        intercept = np.tile(self.y_mean, len(alphas)) - system.K_mean @ dual
        squared_norm = system.values @ weights**2
        return Solution(self.function(dual, intercept), squared_norm, rank=len(self.eigenvalues()))

    def leave_one_out(self, alphas: Array) -> RowScores:
        """cᵢ/(M⁻¹)ᵢᵢ, with M the bordered matrix. Both are scaled by α, to reach its limit 0."""
        system, index, Y = self.system, self.rows.index, self.rows.Y
        alphas = np.maximum(alphas, system.noise)
        shrinkage = alphas / (system.values[:, None, None] + alphas)

        def left_out(rows: Array | slice) -> Array:
            vectors = system.vectors[rows]
            residuals = along_path(vectors, shrinkage, system.UY)
            residuals /= np.tensordot(np.square(vectors), shrinkage, 1)
            scores: Array = np.subtract(Y[rows, None], residuals, out=residuals)
            return scores.reshape(len(vectors), -1)

        if len(alphas) * Y.size <= MAX_PATH_VALUES:
            return RowScores.by_lookup(index, left_out(slice(None)))
        position = RowScores.by_lookup(index, np.arange(len(Y))).of_block
        size = block_rows(len(alphas) * Y.shape[1] // 4, at_least=16)
        return RowScores(lambda block: left_out(position(block)[:, 0]), size)
