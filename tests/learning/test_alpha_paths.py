"""Many alphas at once give what each gives alone."""

import numpy as np
import pytest
from pytest import approx
from scipy.sparse import random_array

from app.learning.data.features import Features
from app.learning.data.rows import Rows
from app.learning.input_maps.base import InputMap
from app.learning.losses import Poisson, Squared
from app.learning.solvers.base import Settings
from app.learning.solvers.linear.direct import DirectRidge
from app.learning.solvers.linear.problem import LinearProblem
from app.learning.solvers.linear.wide import WideRidge
from app.learning.solvers.newton import make_solver
from app.learning.solvers.path import RidgePath


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", [DirectRidge, WideRidge])
def test_a_path_too_long_to_hold(kind, intercept):
    random = np.random.default_rng(0)
    X = Features(random.normal(1e3, 2, (120, 5)), random_array((120, 200), rng=random).tocsr())
    rows = Rows.of(X, random.normal(size=(120, 300)), random.uniform(0.5, 2, 120))
    known, new = rows[:100], X[100:]
    scale = np.append(random.uniform(1, 3, 5), np.ones(200))
    solver = kind(LinearProblem(known, InputMap(), Squared(), intercept, scale), Settings())
    alphas = np.geomspace(0.1, 100, 40)[:, None]
    path, left_out = solver.solve(alphas), solver.leave_one_out(alphas).of_block(known[::-7])
    assert isinstance(path.function, RidgePath)
    for index in (0, 17, 39):
        own, alpha = slice(300 * index, 300 * (index + 1)), alphas[[index]]
        alone, alone_left_out = solver.solve(alpha), solver.leave_one_out(alpha).of_block(known)
        assert np.abs(path.function(new)[:, own] - alone.function(new)).max() < 1e-5
        assert np.abs(left_out[:, own] - alone_left_out[::-7]).max() < 1e-5
        assert path.squared_norm[own] == approx(alone.squared_norm, rel=1e-5)


def test_near_alphas_share_their_weights_at_no_cost_in_accuracy():
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 8))
    rows = Rows.of(Features(X), random.poisson(np.exp(X[:, :1] / 2)) * 1.0, np.ones(2000))
    problem = LinearProblem(rows, InputMap(), Poisson(), True, np.ones(8))
    alphas = np.array([[1], [3000], [0.1], [10], [300]])
    together = make_solver(DirectRidge, problem, Settings()).leave_one_out(alphas).of_block(rows)
    for index, alpha in enumerate(alphas):
        exact = make_solver(DirectRidge, problem, Settings(tol=1e-9))
        alone = exact.leave_one_out(alpha[None]).of_block(rows)[:, 0]
        assert np.abs(together[:, index] - alone).max() < 2e-3
