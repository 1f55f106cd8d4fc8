"""Ways to minimise the penalised empirical risk, all behind `Solver`."""
