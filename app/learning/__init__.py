"""The mathematics: NumPy and SciPy only. Targets are always 2-D here."""
