"""ridged: ridge and kernel-ridge regression as a service."""

import os

__version__ = "0.2.0"

# NumPy and SciPy each load an OpenBLAS, whose idle threads would spin against each other.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
