"""Every solver against one reference: the bordered system, with a linear kernel for ridge."""

import numpy as np
import pytest
from pytest import approx
from sklearn.gaussian_process.kernels import Matern as ReferenceMatern

from app.learning.data.features import Features
from app.learning.data.rows import Rows
from app.learning.input_maps.base import InputMap
from app.learning.kernels.matern import Matern
from app.learning.losses import Squared
from app.learning.solvers.base import Settings
from app.learning.solvers.kernel.problem import KernelProblem
from app.learning.solvers.linear.problem import LinearProblem
from app.learning.solvers.table import SOLVERS
from tests.support.fitting import bordered_solution

N = 120
SCALE = np.array([1.0, 2.0, 0.5])
ALPHAS = np.array([[0.5, 4.0], [30.0, 30.0]])  # two candidates for each of two targets
CASES = [
    (method, kind)
    for method, kinds in SOLVERS.items()
    for kind in kinds
    if "squared" in kind.losses
]
# Leaves are solved in float32, and a stochastic step never quite settles.
TOLERANCES = {"direct": 1e-9, "cg": 1e-6, "gd": 1e-6, "nystrom": 1e-6, "local": 1e-4, "sgd": 1e-2}


def name_of(value):
    return getattr(value, "__name__", None)


def gram(method, A, B):
    return (A / SCALE) @ (B / SCALE).T if method == "ridge" else ReferenceMatern(1, nu=1.5)(A, B)


def reference(method, rows, alpha, target, intercept, new):
    """Scores of the new rows, and ‖f‖²."""
    X, y = rows.X.dense, rows.Y[:, target]
    K = gram(method, X, X)
    if intercept:
        dual, constant = bordered_solution(K, y, alpha, rows.w)
    else:
        dual, constant = np.linalg.solve(K + np.diag(alpha / rows.w), y), 0
    return gram(method, new, X) @ dual + constant, dual @ K @ dual


def solver_of(method, kind, intercept):
    random = np.random.default_rng(0)
    X = random.normal(size=(N, 3)) * SCALE + 0.5
    Y = np.c_[np.sin(X[:, 0]) + X[:, 1] + 3, -X[:, 2]] + 0.2 * random.normal(size=(N, 2))
    keys = random.random(N)
    rows = Rows(Features(X), Y, random.uniform(0.3, 3, N), np.arange(N), keys, keys)
    given = rows, InputMap(), Squared(), intercept
    problem = (
        LinearProblem(*given, SCALE)
        if method == "ridge"
        else KernelProblem(*given, Matern(0.5, 1.5))
    )
    # With every row a centre, or in the one leaf, an approximate solver is exact.
    size = N if kind.name in ("nystrom", "local") else 30
    return kind(problem, Settings(tol=1e-10, max_iter=2000, size=size))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("method, kind", CASES, ids=name_of)
def test_a_solver_finds_the_minimum(method, kind, intercept):
    solver, tolerance = solver_of(method, kind, intercept), TOLERANCES[kind.name]
    new = np.random.default_rng(1).normal(size=(15, 3))
    solution = solver.solve(ALPHAS)
    scores = solution.function(Features(new))
    for output, alpha in enumerate(ALPHAS.flat):
        expected, norm = reference(method, solver.problem.rows, alpha, output % 2, intercept, new)
        assert scores[:, output] == approx(expected, abs=tolerance)
        assert solution.squared_norm[output] == approx(norm, rel=10 * tolerance)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("method, kind", [c for c in CASES if c[1].has_leave_one_out], ids=name_of)
def test_leave_one_out_equals_refitting(method, kind, intercept):
    solver = solver_of(method, kind, intercept)
    rows = solver.problem.rows
    scores = solver.leave_one_out(ALPHAS).of_block(rows)
    for row in range(0, N, 17):
        rest, new = rows[np.flatnonzero(rows.index != row)], rows.X.dense[[row]]
        expected = [
            reference(method, rest, alpha, output % 2, intercept, new)[0].item()
            for output, alpha in enumerate(ALPHAS.flat)
        ]
        assert scores[row] == approx(expected, abs=TOLERANCES[kind.name])
