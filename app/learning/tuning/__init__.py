"""Tunes a stationary kernel and its input map on a sample of rows, by marginal likelihood."""
