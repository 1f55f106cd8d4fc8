"""A stationary kernel on a few thousand rows: one inverse factor gives the fit and leave-one-out.

It solves (K + α/w)·c + b = y with Σc = 0. With P the inverse of K + α/w on the complement of the
constant, c = P·y, and a row's leverage is 1 − Pᵢᵢ·α/wᵢ. Rows with one z are pooled first, which
changes neither result.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from app.learning.arrays import Array, Precision, require_finite
from app.learning.data.features import Features
from app.learning.functions.kernel import KernelFunction
from app.learning.linalg.cholesky import shifted_until_definite
from app.learning.linalg.triangular import fits_single_precision, inverse_cholesky
from app.learning.solvers.alphas import per_output
from app.learning.solvers.base import RowScores, Settings, Shape, Solution, Solver
from app.learning.solvers.kernel.problem import TYPICAL_NOISE, KernelProblem, bytes_per_row
from app.system.sweep import block_rows, each, slices

GRID = 2.0**-30  # rows of z that agree to this are one centre
LEAST_NOISE = 1e-13  # stands in for alpha 0, at which leave-one-out is a limit


@dataclass(frozen=True)
class _Fit:
    """At one alpha. The last axis is the targets."""

    coefficients: Array
    intercept: Array
    fitted: Array  # by centre
    left_out: Array  # by row


class KernelInverse(Solver[KernelProblem]):
    has_leave_one_out = True

    def __init__(self, problem: KernelProblem, settings: Settings) -> None:
        super().__init__(problem, settings)
        self.rows = problem.rows.collect()
        Z = require_finite(problem.mapped(self.rows))
        first, self.centre_of = _distinct(Z)
        self.centres, self.weight = Z[first], np.bincount(self.centre_of, self.rows.w)
        self._fits: dict[float, _Fit] = {}

    @classmethod
    def memory(cls, shape: Shape, settings: Settings) -> int:
        return shape.n_rows * bytes_per_row(shape) + 15 * shape.n_rows**2

    @property
    def typical_alpha(self) -> float:
        return TYPICAL_NOISE * float(self.rows.w.mean())

    def squared_norm(self, function: KernelFunction) -> Array:
        values = function(Features(self.centres.astype(np.float64))) - function.intercept
        norms: Array = np.vecdot(function.coefficients.T, values.T)
        return norms

    def solve(self, alphas: Array, low_precision: bool = False) -> Solution:
        dual, intercept, fitted = (
            self._by_output(alphas, part) for part in ("coefficients", "intercept", "fitted")
        )
        return Solution(
            self.problem.function(self.centres, dual, intercept),
            squared_norm=np.vecdot(dual.T, (fitted - intercept).T),
            fitted=RowScores.by_lookup(self.rows.index, fitted[self.centre_of]),
        )

    def leave_one_out(self, alphas: Array) -> RowScores:
        return RowScores.by_lookup(self.rows.index, self._by_output(alphas, "left_out"))

    def _by_output(self, alphas: Array, part: str) -> Array:
        t, columns = self.problem.n_targets, []
        for output, alpha in enumerate(per_output(alphas, t).tolist()):
            if alpha not in self._fits:
                self._fits[alpha] = self._fit(alpha)
            columns.append(getattr(self._fits[alpha], part)[..., output % t])
        return np.stack(columns, axis=-1)

    def _fit(self, alpha: float) -> _Fit:
        Y, centre_of, weight = self.rows.Y, self.centre_of, self.weight
        share, mean = self.rows.w / weight[centre_of], np.zeros((len(weight), Y.shape[1]))
        parts: Array = Y * share[:, None]
        np.add.at(mean, centre_of, parts)
        whitener, noise = self._whitener(np.maximum(alpha / weight, LEAST_NOISE))

        level = weight @ mean / weight.sum() * self.problem.intercept
        size = np.abs(mean - level).max(axis=0) + 1e-300  # keeps the targets in float32's range
        sides = np.column_stack([np.full(len(mean), self.problem.intercept), (mean - level) / size])
        white = (whitener @ sides.astype(whitener.dtype)).astype(np.float64)
        total = float(white[:, 0] @ white[:, 0]) or 1.0
        offset = white[:, 0] @ white[:, 1:] / total
        white[:, 1:] -= np.outer(white[:, 0], offset)
        solved = (whitener.T @ white.astype(whitener.dtype)).astype(np.float64)
        coefficients = solved[:, 1:] * size
        misses = noise[:, None] * coefficients

        diagonal = np.einsum("ij,ij->j", whitener, whitener) - solved[:, 0] ** 2 / total
        free = 1 - share + share * (noise * diagonal)[centre_of]  # 1 − leverage
        errors = (Y - mean[centre_of] + misses[centre_of]) / np.maximum(free, 1e-300)[:, None]
        return _Fit(coefficients, level + offset * size, mean - misses, Y - errors)

    def _whitener(self, noise: Array) -> tuple[Array, Array]:
        """L⁻¹ for L·Lᵀ = K + diag(noise); and the noise, raised if that was indefinite."""
        kernel, Z = self.problem.kernel, self.centres - self.centres.mean(axis=0, dtype=np.float64)

        def factorise(shift: float, dtype: Precision = np.float64) -> tuple[Array, Array]:
            left, right = kernel.left(Z.astype(dtype)), kernel.right(Z.astype(dtype))
            A: Array = np.zeros((len(Z), len(Z)), dtype)

            def fill(rows: slice) -> None:
                A[rows, : rows.stop] = kernel.pair(left[rows], right[: rows.stop])

            each(fill, slices(len(Z), 2 * block_rows(len(Z))))
            A.flat[:: len(A) + 1] += noise + shift
            return inverse_cholesky(A), noise + shift

        # Centres in float32 say that as many digits will do.
        if self.centres.dtype == np.float32 and fits_single_precision(Z, noise):
            with suppress(np.linalg.LinAlgError):
                return factorise(0, np.float32)
        return shifted_until_definite(factorise, 0, 1e-12)


def _distinct(Z: Array) -> tuple[Array, Array]:
    """One row for each distinct z, and for every row the position of its own among those."""
    cells = np.rint(Z.astype(np.float64, order="C") / GRID) + 0.0  # which turns −0 into 0
    keys = cells.view(np.dtype((np.void, 8 * Z.shape[1])))[:, 0]
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first, inverse
