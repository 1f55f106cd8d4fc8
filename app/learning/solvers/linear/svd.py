"""Ridge for every alpha from one singular value decomposition of the factor."""

from dataclasses import dataclass

import numpy as np

from app.learning.arrays import Array, require_finite
from app.learning.solvers.alphas import per_output
from app.learning.solvers.linear.qr import QRFactor

EVEN_SCALES = 1e4  # among columns. Within it, a small singular value is not due to their scales


@dataclass(frozen=True)
class SVD:
    """R/unit = U·diag(σ)·Vᵀ. Every σ is positive, so alpha = 0 gives the minimum norm."""

    sigma: Array
    directions: Array  # V/unit, (p, rank): in the features' own units
    UY: Array  # Uᵀ QᵀY, (rank, t)

    @classmethod
    def of(cls, factor: QRFactor, scale: Array) -> SVD:
        U, sigma, V = _decompose(require_finite(factor.R / scale))
        return cls(sigma, V / scale[:, None], U.T @ factor.QY)

    def coefficients(self, alphas: Array) -> Array:
        """V·diag(σ/(σ² + α))·UᵀY, of shape (p, A·t)."""
        sigma = self.sigma[:, None]
        gains = 1 / (sigma + per_output(alphas, self.UY.shape[1]) / sigma)
        coefficients: Array = self.directions @ (gains * np.tile(self.UY, len(alphas)))
        return coefficients

    def inverse_times(self, G: Array, alphas: Array) -> Array:
        """(RᵀR + α·unit²)⁻¹ G, on the row space, with an alpha for each column of G."""
        solved: Array = self.directions @ (
            self.directions.T @ G / (self.sigma[:, None] ** 2 + alphas)
        )
        return solved


def _decompose(A: Array) -> tuple[Array, Array, Array]:
    """The cheapest decomposition that keeps the small singular values accurate."""
    if len(A) > 200:
        squares, U = np.linalg.eigh(A @ A.T)
        if squares[0] > 1e-8 * squares[-1]:
            return U, np.sqrt(squares), A.T @ U / np.sqrt(squares)
    V, sigma, Ut = np.linalg.svd(A.T, full_matrices=False)
    if not len(sigma) or sigma[-1] > 1e-7 * sigma[0]:
        return Ut.T, sigma, V
    sizes = np.abs(A).max(axis=0)
    if sizes.max() < EVEN_SCALES * sizes[sizes > 0].min():
        return Ut.T, sigma, V
    from scipy.linalg import lapack

    # Jacobi's method is slow, but blind to how unequal the columns' scales are.
    sigma, V, U, scale, _, _ = lapack.dgejsv(A.T, joba=2, jobu=0, jobv=0, jobr=0, jobp=1)
    return U, sigma * (scale[0] / scale[1]), V
