"""A model's diagnostics, with the spectrum of its design."""

import numpy as np

from app.learning.arrays import Array
from app.learning.solvers.linear.svd import SVD
from app.model.model import Model
from app.model.record import Diagnostics, Spectrum


def diagnostics_of(model: Model) -> Diagnostics:
    """A model that keeps its sufficient statistics works out its spectrum only when asked."""
    if (kept := model.statistics) is None:
        return model.diagnostics
    sigma = SVD.of(kept.factor, kept.scale).sigma
    spectrum = spectrum_report(sigma**2, kept.alphas[0, 0], model.record.n_samples)
    return model.diagnostics.model_copy(update={"spectrum": spectrum})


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
