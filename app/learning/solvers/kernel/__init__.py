"""Solvers for a sum of kernels."""
