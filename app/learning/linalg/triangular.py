"""The inverse of a Cholesky factor, by matrix products.

SciPy's LAPACK holds the GIL and NumPy's products do not, so threads can each factor a matrix.
"""

import numpy as np

from app.learning.arrays import Array

LAPACK_SIDE = 64  # up to this side, LAPACK is done before another thread misses the GIL
PRODUCT_SIDE = 128  # up to this side, skipping a triangle's zeros saves less than it costs
SINGLE_NOISE = 1e-3  # above this on its diagonal, a kernel matrix drowns float32's rounding
SINGLE_EXTENT = 100  # distances by GEMM add rounding of their own, past this mean ‖z‖²


def fits_single_precision(Z: Array, noise: Array) -> bool:
    """Whether float32, at twice the speed, serves for K among Z plus diag(noise)."""
    extent = max(float(Z.var(axis=0).sum()) / SINGLE_EXTENT, 1)
    return bool(np.mean(1 / noise) * SINGLE_NOISE * extent < 1)


def inverse_cholesky(A: Array) -> Array:
    """Overwrites A = L·Lᵀ, of which it reads the lower half, with L⁻¹. May raise `LinAlgError`."""
    from scipy.linalg import get_lapack_funcs

    if len(A) <= LAPACK_SIDE:
        potrf, trtri = get_lapack_funcs(("potrf", "trtri"), [A])
        factor, failed = potrf(A, lower=1)
        if failed:
            raise np.linalg.LinAlgError("not positive definite")
        A[:] = trtri(factor, lower=1, overwrite_c=1)[0]
        return A
    half = len(A) // 2
    top, corner, bottom = A[:half, :half], A[half:, :half], A[half:, half:]
    below = _lower_times(inverse_cholesky(top), corner.T).T
    bottom -= below @ below.T
    np.negative(_lower_times(inverse_cholesky(bottom), _times_lower(below, top)), out=corner)
    A[:half, half:] = 0
    return A


def _lower_times(L: Array, B: Array) -> Array:
    """L·B for a lower triangle L."""
    product = np.empty(B.shape, B.dtype)
    for start, stop in _bands(len(L)):
        np.matmul(L[start:stop, :stop], B[:stop], out=product[start:stop])
    return product


def _times_lower(B: Array, L: Array) -> Array:
    """B·L for a lower triangle L."""
    product = np.empty(B.shape, B.dtype)
    for start, stop in _bands(len(L)):
        np.matmul(B[:, start:], L[start:, start:stop], out=product[:, start:stop])
    return product


def _bands(side: int) -> list[tuple[int, int]]:
    count = min(-(-side // PRODUCT_SIDE), 6)
    return [(side * band // count, side * (band + 1) // count) for band in range(count)]
