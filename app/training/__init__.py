"""From options and rows to a fitted model."""
