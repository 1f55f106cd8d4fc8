"""The array type that every formula here takes and returns, and the limits of float64."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.errors import Invalid

Array = NDArray[Any]
Precision = type[np.floating[Any]]

ROUNDING = 2e-16  # a spread below this share of a value is only how it was rounded


def require_finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise Invalid(
            "The values are so large or so small that the arithmetic overflows float64. "
            "Rescale the columns, the target, the weights or the kernel's options."
        )
    return values


def norm(values: Array) -> float:
    """Euclidean, also of values whose squares would overflow or underflow."""
    largest = float(np.abs(values).max(initial=0))
    if not 0 < largest < np.inf:
        return largest
    shares = values / largest
    return largest * float(np.sqrt(shares @ shares))
