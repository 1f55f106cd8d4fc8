"""Linear algebra that SciPy does not offer, or not safely at this size."""
