"""Fits and updates on their way from a queue, through a worker, into the registry."""
