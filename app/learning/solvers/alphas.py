"""Grids of alphas, and what solving for many at once needs."""

import math

import numpy as np

from app.learning.arrays import Array, require_finite

SPECTRUM_LIMITS = 1e-290, 1e300  # within these, the whole grid around a spectrum fits float64


def middle_alpha(alpha: Array) -> float:
    return float(np.sqrt(alpha.min()) * np.sqrt(alpha.max()))


def alpha_bands(alpha: Array) -> list[Array]:
    """The outputs, in groups whose alphas are near enough to share a preconditioner."""
    logs = np.log(np.maximum(alpha, 1e-300))
    band = (logs - logs.min()) // np.log(50)
    return [np.flatnonzero(band == value) for value in np.unique(band)]


def statistical_tolerance(alpha: Array, typical_diagonal: float) -> float:
    """A solver error that is small beside the noise, whose share of y is about √(α/k(x, x))."""
    return float(np.clip(0.04 * np.sqrt(middle_alpha(alpha) / typical_diagonal), 1e-6, 2e-3))


def per_output(alphas: Array, n_targets: int) -> Array:
    return np.broadcast_to(alphas, (len(alphas), n_targets)).ravel()


def spectral_grid(eigenvalues: Array) -> Array:
    """Dense across the spectrum, then sparse out to both limits: least squares, and a constant."""
    if not len(eigenvalues):
        return np.ones(1)
    eigenvalues = require_finite(eigenvalues).clip(*SPECTRUM_LIMITS)
    low, high = eigenvalues.min() / 100, eigenvalues.max() * 10
    count = min(math.ceil(4 * (math.log10(high) - math.log10(low))) + 1, 48)
    below, above = 10.0 ** np.array([-10, -7, -5, -4, -3, -2, -1]), 10.0 ** np.array([1, 2, 5])
    return np.concatenate([low * below, np.geomspace(low, high, count), high * above])


def grid_around(centre: float, ratio: float, each_side: int) -> Array:
    return (centre or 1.0) * ratio ** np.arange(-each_side, each_side + 1.0)
