"""Standard errors of ridge coefficients, from the factor that the model keeps."""

import numpy as np

from app.learning.arrays import Array
from app.learning.input_maps.base import InputMap
from app.learning.solvers.linear.qr import SufficientStatistics
from app.learning.solvers.linear.svd import SVD

LEAST_FREEDOM = 1e-6  # with fewer degrees of freedom left, the residuals are only rounding


def std_errors(
    kept: SufficientStatistics, input_map: InputMap, rss: Array, n_rows: int, has_intercept: bool
) -> tuple[Array, Array] | None:
    """Of the exported coefficients (p, t) and intercepts (t,). None if the noise cannot be told.

    Along each singular direction the coefficients vary independently, by σ·s/(s² + α).
    """
    factor, svd = kept.factor, SVD.of(kept.factor, kept.scale)
    sigma = svd.sigma[:, None]
    gains = 1 / (sigma + kept.alphas / sigma)
    freedom = n_rows - has_intercept - len(sigma) + np.square(1 - sigma * gains).sum(axis=0)
    if freedom.min() < LEAST_FREEDOM:
        return None
    at_zero = -(factor.origin + factor.x_offset) @ svd.directions
    directions, at_zero = input_map.exported_coefficients(svd.directions, at_zero)
    noise, variances = np.sqrt(rss / freedom), np.square(gains)
    of_intercept = has_intercept / factor.weight + np.square(at_zero) @ variances
    return noise * np.sqrt(np.square(directions) @ variances), noise * np.sqrt(of_intercept)
