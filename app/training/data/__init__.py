"""From a request's table to the rows that a solver sweeps."""
