"""The spectrum of a design, as the diagnostics give it."""

import numpy as np

from app.learning.arrays import Array
from app.model.record import Spectrum


def spectrum_report(eigenvalues: Array, alpha: float, n_samples: int) -> Spectrum:
    values = np.sort(eigenvalues[eigenvalues > 0])[::-1]
    filters = values / (values + alpha)
    sigma = np.sqrt(values)
    return Spectrum(
        singular_values=sigma.tolist(),
        filter_factors=filters.tolist(),
        rank=len(values),
        condition_number=min(sigma[0] / sigma[-1], 1e308) if len(values) else None,
        effective_degrees_of_freedom=filters.sum(),
        n_samples=n_samples,
    )
