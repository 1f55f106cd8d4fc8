"""Solvers for a function that is linear in the mapped features."""
