"""Preconditioned conjugate gradients, on many right-hand sides that share each sweep."""

from collections.abc import Callable

import numpy as np

from app.learning.arrays import Array, require_finite
from app.system import progress

# Takes some columns of vectors, and their positions among the right-hand sides.
Operator = Callable[[Array, Array], Array]


def conjugate_gradients(
    multiply: Operator, precondition: Operator, B: Array, tol: float, max_iter: int
) -> tuple[Array, int, bool]:
    """Solves A·X = B until √(rᵀM⁻¹r), which follows the error, is `tol` of its first value.

    Returns X, the iterations taken, and whether every column got there.
    """
    X, active = np.zeros_like(B), np.arange(B.shape[1])
    R = B.copy()
    P = precondition(R, active)
    first = energy = require_finite(_dots(R, P))
    for iteration in range(max_iter + 1):
        going = energy > max(tol, 1e-15) ** 2 * first[active]
        if not going.all():
            active, R, P, energy = active[going], R[:, going], P[:, going], energy[going]
        if not len(active) or iteration == max_iter:
            break
        progress.advance(_share_done((energy / first[active]).max(), tol))
        AP = multiply(P, active)
        curvature = require_finite(_dots(P, AP))
        step = np.divide(energy, curvature, out=np.zeros_like(energy), where=curvature > 0)
        X[:, active if len(active) < B.shape[1] else slice(None)] += step * P
        R -= step * AP
        Z = precondition(R, active)
        energy, previous = _dots(R, Z), energy
        P = Z + energy / previous * P
    return X, iteration, not len(active)


def _dots(A: Array, B: Array) -> Array:
    dots: Array = np.einsum("ij,ij->j", A, B)
    return dots


def _share_done(energy_left: float, tol: float) -> float:
    return float(np.clip(np.log(energy_left) / (2 * np.log(np.clip(tol, 1e-15, 0.5))), 0, 1))
