"""Rows of features, and the sweep over them."""
