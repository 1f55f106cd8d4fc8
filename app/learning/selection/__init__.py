"""Choosing among models, by validation and by marginal likelihood."""
