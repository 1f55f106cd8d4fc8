"""Every solver, under every smooth loss that it declares, against a general optimiser."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import minimize
from scipy.special import expit, huber, log_softmax, softmax
from sklearn.metrics.pairwise import rbf_kernel

from app.learning.data.features import Features
from app.learning.data.rows import Rows
from app.learning.functions.base import DecisionFunction
from app.learning.input_maps.base import InputMap
from app.learning.kernels.table import KERNELS
from app.learning.losses import Huber, Logistic, Poisson, Squared
from app.learning.solvers.base import Settings
from app.learning.solvers.kernel.problem import KernelProblem
from app.learning.solvers.linear.problem import LinearProblem
from app.learning.solvers.newton import make_solver, supports
from app.learning.solvers.table import SOLVERS

N, ALPHA, DELTA = 90, 0.7, 0.6
random = np.random.default_rng(0)
X, W = random.normal(size=(N, 4)), random.uniform(0.3, 2, N)
SIGNAL = X[:, :3] + np.sin(2 * X[:, 1:]) + 0.3
CLASSES = (SIGNAL + random.gumbel(size=(N, 3))).argmax(axis=1)[:, None]

# The loss, its targets, and a textbook's value and gradient in the scores.
CASES = {
    "squared": (
        Squared(),
        SIGNAL[:, :2] + random.normal(size=(N, 2)),
        lambda y, s: ((y - s) ** 2, 2 * (s - y)),
    ),
    "huber": (
        Huber(np.full(2, DELTA)),
        SIGNAL[:, :2] + random.standard_t(1.5, (N, 2)),
        lambda y, s: (2 * huber(DELTA, y - s), 2 * np.clip(s - y, -DELTA, DELTA)),
    ),
    "poisson": (
        Poisson(),
        random.poisson(np.exp(SIGNAL[:, :2] / 2)).astype(float),
        lambda y, s: (2 * (np.exp(s) - y * s), 2 * (np.exp(s) - y)),
    ),
    "two classes": (
        Logistic(),
        np.where(CLASSES == 0, 1.0, -1.0),
        lambda y, s: (2 * np.logaddexp(0, -y * s), -2 * y * expit(-y * s)),
    ),
    "three classes": (
        Logistic(),
        np.where(np.arange(3) == CLASSES, 1.0, -1.0),
        lambda y, s: (-2 * log_softmax(s, 1) * (y > 0), 2 * (softmax(s, 1) - (y > 0))),
    ),
}
PAIRS = [
    pytest.param(method, kind, case, id=f"{kind.__name__}, {case}")
    for method, kinds in SOLVERS.items()
    for kind in kinds
    for case, (loss, *_) in CASES.items()
    if supports(kind, type(loss))
]


def optimal_scores(Z, Y, textbook, intercept):
    """Of the best linear function of Z."""

    def scores(point):
        parameters = point.reshape(-1, Y.shape[1])
        return Z @ parameters[1:] + intercept * parameters[0], parameters[1:]

    def objective(point):
        found, beta = scores(point)
        value, slope = (W[:, None] * part for part in textbook(Y, found))
        gradient = np.vstack([intercept * slope.sum(axis=0), Z.T @ slope + 2 * ALPHA * beta])
        return value.sum() + ALPHA * np.sum(beta**2), gradient.ravel()

    start = np.zeros((1 + Z.shape[1]) * Y.shape[1])
    limits = {"ftol": 0, "gtol": 1e-10, "maxcor": 50}
    return scores(minimize(objective, start, jac=True, method="L-BFGS-B", options=limits).x)[0]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("method", "kind", "case"), PAIRS)
def test_a_solver_finds_the_optimum(method, kind, case, intercept):
    loss, Y, textbook = CASES[case]
    keys = np.linspace(0, 1, N, endpoint=False)
    common = Rows(Features(X), Y, W, np.arange(N), keys, keys), InputMap(), loss, intercept
    if method == "ridge":
        problem, Z = LinearProblem(*common, np.ones(4)), X
    else:
        problem = KernelProblem(*common, KERNELS["rbf"](1.0))
        Z = np.linalg.cholesky(rbf_kernel(X, gamma=1))
    # The size makes every row a centre, and all of them one leaf.
    solver = make_solver(kind, problem, Settings(tol=1e-9, max_iter=5000, size=2 * N))
    solution = solver.solve(np.array([[ALPHA]]))
    found = DecisionFunction(InputMap(), solution.function)(Features(X))
    assert solution.converged
    assert found == approx(optimal_scores(Z, Y, textbook, intercept), abs=1e-5)
