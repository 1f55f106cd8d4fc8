"""Leaves are exact, and their blend has no jumps."""

import numpy as np
import pytest
from pytest import approx

from app.learning.data.features import Features
from app.learning.data.rows import Rows
from app.learning.functions.leaf_tree import LeafTree
from app.learning.input_maps.base import InputMap
from app.learning.kernels.matern import Matern
from app.learning.linalg.triangular import inverse_cholesky
from app.learning.losses import Squared
from app.learning.solvers.base import Settings
from app.learning.solvers.kernel.inverse import KernelInverse
from app.learning.solvers.kernel.local import Local
from app.learning.solvers.kernel.problem import KernelProblem
from tests.support.fitting import bordered_solution

KERNEL = Matern(0.5, 1.5)
ALPHA = np.array([[0.3]])
LEAF_ROWS = 80


def noisy(n):
    random = np.random.default_rng(0)
    Z = random.normal(size=(n, 3))
    return Z, np.sin(Z[:, :2]) + random.normal(size=(n, 2)), random.uniform(0.5, 2, n)


def solver_of(kind, Z, Y, w, intercept=True):
    keys = np.arange(len(Z)) / len(Z)
    rows = Rows(Features(Z), Y, w, np.arange(len(Z)), keys, keys)
    problem = KernelProblem(rows, InputMap(), Squared(), intercept, KERNEL)
    return kind(problem, Settings(size=LEAF_ROWS))


def left_out(solver):
    return solver.leave_one_out(ALPHA).of_block(solver.problem.rows)


def refitted(Z, Y, w, rest, row, intercept=True):
    K, k = KERNEL(Z[rest], Z[rest]), KERNEL(Z[[row]], Z[rest])[0]
    if not intercept:
        return k @ np.linalg.solve(K + np.diag(ALPHA.item() / w[rest]), Y[rest])
    dual, constant = bordered_solution(K, Y[rest], ALPHA.item(), w[rest])
    return k @ dual + constant


def test_the_inverse_factor():
    Z = noisy(701)[0]
    A = KERNEL(Z, Z) + np.eye(701)
    assert np.allclose(inverse_cholesky(A.copy()), np.linalg.inv(np.linalg.cholesky(A)))


@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_equals_refitting(intercept):
    Z, Y, w = noisy(30)
    Z[:6] = Z[6:9].repeat(2, axis=0)
    found = left_out(solver_of(KernelInverse, Z, Y, w, intercept))
    for row in range(30):
        assert found[row] == approx(refitted(Z, Y, w, np.arange(30) != row, row, intercept))


def test_the_blends_leave_one_out_equals_refitting_on_the_same_tree():
    Z, Y, w = noisy(400)
    solver = solver_of(Local, Z, Y, w)
    found, expected = left_out(solver), np.zeros((20, 2))
    for _, rows, shares in solver.tree.route(Z):
        for row, share in zip(rows[rows < 20], shares[rows < 20], strict=True):
            expected[row] += share * refitted(Z, Y, w, rows[rows != row], row)
    assert len(solver.tree) > 5
    assert found[:20] == approx(expected, abs=1e-4)


def test_predictions_have_no_jumps_and_one_row_answers_as_many():
    Z, Y, w = noisy(1000)
    function = solver_of(Local, Z, Y, w).solve(ALPHA).function
    lines = [np.linspace([-4, -3, -2], [4, 3, 2.5], n) for n in (5000, 50_000)]
    coarse, fine = (np.abs(np.diff(function(Features(line)), axis=0)).max() for line in lines)
    assert len(function.tree.route(lines[0])) > 5
    assert fine < coarse / 8
    singly = np.vstack([function(Features(z[None])) for z in Z[:50]])
    assert singly == approx(function(Features(Z[:50])))


def test_leaves_keep_their_size_however_deep_the_tree():
    Z = noisy(20_000)[0]
    sizes = [len(rows) for _, rows, _ in LeafTree.of(Z, len(Z), LEAF_ROWS).route(Z)]
    assert max(sizes) == LEAF_ROWS
    assert sum(sizes) == approx(2 * len(Z), rel=0.01)


def test_many_rows_of_few_values():
    Z, Y, w = noisy(3000)
    Z = np.sign(Z)
    function = solver_of(Local, Z, Y, w).solve(np.array([[1e-6]])).function
    alike = (Z[0] == Z).all(axis=1)
    expected = np.average(Y[alike], axis=0, weights=w[alike])
    assert function(Features(Z[:1]))[0] == approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_no_leaf_swallows_a_neighbouring_cluster(seed):
    random = np.random.default_rng(seed)
    noise, spreads = random.normal(size=(4000, 3)), random.lognormal(-4, 1, (12, 3))
    cluster = random.choice(12, 4000, p=random.dirichlet(np.full(12, 0.5)))
    Z = noise * spreads[cluster] + random.normal(size=(12, 3))[cluster] * [3, 1, 0.3]
    assert max(len(rows) for _, rows, _ in LeafTree.of(Z, len(Z), 200).route(Z)) <= 200
