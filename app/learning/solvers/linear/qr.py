"""All that least squares needs of the rows: R and QᵀY, from centred, weighted X = QR.

The Gram matrix gives R quickly but squares the condition number. When a column is so nearly
a mix of the others that digits are at risk, R comes from blockwise QR instead.
SciPy is imported late, because a process that only predicts needs `QRFactor` but not SciPy.
"""

from dataclasses import dataclass, replace

import numpy as np

from app.learning.arrays import ROUNDING, Array, require_finite
from app.learning.data.features import Features
from app.learning.data.rows import Rows
from app.learning.solvers.linear.problem import Centre, LinearProblem

# Shares of a column's size that are left once the earlier columns are taken out of it.
TRUSTED_IN_GRAM = 3e-4
DEPENDENT = 1e-13


@dataclass(frozen=True)
class QRFactor(Centre):
    R: Array  # (rank, p), triangular up to the order of its columns
    QY: Array  # (rank, t)
    residual_ss: Array  # the residual sum of squares of least squares, by target
    min_pivot: float  # the least independent column's own share

    @classmethod
    def of(cls, problem: LinearProblem) -> QRFactor:
        tall = len(problem.rows) > problem.width
        return (tall and _from_gram(problem)) or _from_triangle(
            problem.origin, problem.intercept, _triangle(problem)
        )

    def joined(self, other: QRFactor, intercept: bool) -> QRFactor:
        """The factor of both sets of rows."""
        stacked = np.vstack([self._as_rows(self.origin), other._as_rows(self.origin)])
        return _from_triangle(self.origin, intercept, _upper(stacked))

    def outputs(self, chosen: slice) -> QRFactor:
        """Of only those targets."""
        y_mean, residual_ss = self.y_mean[chosen], self.residual_ss[chosen]
        return replace(self, y_mean=y_mean, QY=self.QY[:, chosen], residual_ss=residual_ss)

    def rss(self, coefficients: Array) -> Array:
        misfit: Array = np.square(self.QY - self.R @ coefficients).sum(axis=0)
        return misfit + self.residual_ss

    def _as_rows(self, origin: Array) -> Array:
        """A few rows of [1, x − origin, y] with the same sums of products as all the real ones."""
        (rank, p), t = self.R.shape, len(self.y_mean)
        mean = np.concatenate([[1], self.origin - origin + self.x_offset, self.y_mean])
        explained = np.hstack([np.zeros((rank, 1)), self.R, self.QY])
        unexplained = np.hstack([np.zeros((t, 1 + p)), np.diag(np.sqrt(self.residual_ss))])
        return np.vstack([np.sqrt(self.weight) * mean, explained, unexplained])


@dataclass(frozen=True)
class SufficientStatistics:
    """What a dense ridge model keeps of its rows: enough to add more, or to solve again."""

    factor: QRFactor
    scale: Array
    alphas: Array  # (1, t)


def _sizes(scatter: Array, weight: float, origin: Array, offset: Array) -> Array:
    """Each column's norm as it was summed, but no less than its own rounding can explain."""
    summed = np.sqrt(np.maximum(scatter, 0) + weight * offset**2)
    sizes = np.maximum(summed, ROUNDING / DEPENDENT * np.sqrt(weight) * np.abs(origin))
    return np.where(sizes > 0, require_finite(sizes), 1.0)


def _from_gram(problem: LinearProblem) -> QRFactor | None:
    """None if a weak column is not plainly an exact mix of the others, as one-hot levels are."""
    from scipy.linalg import lapack, solve_triangular

    moments, p = problem.moments, problem.width
    sizes = _sizes(np.diag(moments.xx), moments.weight, problem.origin, moments.x_offset)
    scaled = moments.xx / sizes / sizes[:, None]
    if np.diag(scaled).max(initial=0) <= TRUSTED_IN_GRAM**2:
        return None
    upper, order, rank, _ = lapack.dpstrf(scaled.T, tol=TRUSTED_IN_GRAM**2, overwrite_a=True)
    upper, order = np.triu(upper[:rank]), order - 1
    if rank < p:
        mixes = np.empty((p, p - rank))
        mixes[order[:rank]] = -solve_triangular(upper[:, :rank], upper[:, rank:])
        mixes[order[rank:]] = np.eye(p - rank)
        mixes /= np.linalg.norm(mixes, axis=0) * sizes[:, None]
        at_mean = moments.x_offset @ mixes
        left = problem.sweep(lambda X, block: block.w @ np.square(X @ mixes - at_mean), p - rank)
        if left.max() > (10 * DEPENDENT) ** 2:
            return None
    kept = order[:rank]
    QY = solve_triangular(
        upper[:, :rank], moments.xy[kept] / sizes[kept, None], trans="T", check_finite=False
    )
    return QRFactor(
        moments.weight,
        problem.origin,
        moments.x_offset,
        moments.y_mean,
        R=upper[:, np.argsort(order)] * sizes,
        QY=QY,
        residual_ss=np.maximum(moments.yy - np.square(QY).sum(axis=0), 0),
        min_pivot=float(np.diag(upper).min()),
    )


def _upper(A: Array) -> Array:
    """R of A = QR. NumPy's lets go of the GIL, so that blocks are factored side by side."""
    R: Array = np.linalg.qr(A, mode="r")
    return R


def _triangle(problem: LinearProblem) -> Array:
    """R of √w∘[1, φ − origin, y]."""

    def triangle(X: Features, block: Rows) -> Array:
        stacked = np.empty((len(X), 1 + X.width + block.Y.shape[1]), order="F")
        stacked[:, 0], stacked[:, 1 : 1 + X.width] = 1, X.toarray()
        stacked[:, 1 + X.width :] = block.Y
        stacked *= np.sqrt(block.w)[:, None]
        return _upper(stacked)

    return problem.sweep(
        triangle, square_parts=True, combine=lambda a, b: _upper(np.vstack([a, b]))
    )


def _from_triangle(origin: Array, intercept: bool, triangle: Array) -> QRFactor:
    """Its first row holds the means, and the others the centred rows; pivoting finds the rank."""
    from scipy.linalg import qr

    p, weight = len(origin), float(require_finite(triangle)[0, 0] ** 2)
    mean = triangle[0, 1:] / triangle[0, 0] * intercept
    X, Y = np.hsplit(triangle[int(intercept) :, 1:], [p])
    sizes = _sizes(np.square(X).sum(axis=0), weight, origin, mean[:p])
    Q, upper, order = qr(X / sizes, mode="economic", pivoting=True, check_finite=False)
    shares = np.abs(np.diag(upper))
    rank = int((shares > DEPENDENT).sum())
    QY = Q[:, :rank].T @ Y
    return QRFactor(
        weight,
        origin,
        mean[:p],
        mean[p:],
        R=upper[:rank, np.argsort(order)] * sizes,
        QY=QY,
        residual_ss=require_finite(np.square(Y - Q[:, :rank] @ QY).sum(axis=0)),
        min_pivot=float(shares[:rank].min(initial=1)),
    )
