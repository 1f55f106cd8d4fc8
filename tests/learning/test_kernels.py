"""Every kernel on every solver, against scikit-learn's kernels and a dense solve."""

import numpy as np
import pytest
from pytest import approx
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import pairwise

from app.learning.kernels.table import KERNELS
from tests.support.fitting import (
    answer,
    bordered_solution,
    fit,
    predict,
    refusal,
    smooth_data,
    warning_codes,
)

GAMMAS = np.array([0.9, 0.2, 0.01])
GAMMA_MAP = {f"x{j}": gamma for j, gamma in enumerate(GAMMAS.tolist())}
CASES = [
    ({"kernel": "linear"}, pairwise.linear_kernel),
    ({"kernel": "polynomial", "gamma": 0.3}, lambda A, B: pairwise.polynomial_kernel(A, B, 3, 0.3)),
    ({"kernel": "rbf", "gamma": 0.4}, lambda A, B: pairwise.rbf_kernel(A, B, 0.4)),
    ({"kernel": "chi2", "gamma": 0.4}, lambda A, B: pairwise.chi2_kernel(A, B, 0.4)),
    (
        {"kernel": "laplacian", "gamma": GAMMA_MAP},
        lambda A, B: pairwise.laplacian_kernel(A * GAMMAS, B * GAMMAS, 1),
    ),
    *[
        ({"kernel": "matern", "nu": nu, "gamma": GAMMA_MAP}, Matern((2 * GAMMAS) ** -0.5, nu=nu))
        for nu in (0.5, 1.5, 2.5)
    ],
]
SOLVERS = [(60, "auto", 1e-9), (900, "direct", 1e-8), (900, "cg", 1e-4)]


def problem(n):
    X, y = smooth_data(n + 20)
    X = np.maximum(X + 1.8, 0)
    return X[:n], np.c_[y, X[:, 0] - y][:n], np.r_[X[n:], X[:5]], np.linspace(0.3, 3, n)


def test_every_kernel_has_a_case():
    assert {options["kernel"] for options, _ in CASES} | {"precomputed"} == set(KERNELS)


@pytest.mark.parametrize("options, kernel", CASES)
@pytest.mark.parametrize("n, solver, tolerance", SOLVERS)
def test_exact_solvers_equal_the_bordered_system(client, options, kernel, n, solver, tolerance):
    X, Y, new, w = problem(n)
    dual, intercept = bordered_solution(kernel(X, X), Y, 0.3, w)
    record = fit(client, X, Y, alpha=0.3, sample_weight=w, solver=solver, cv="none", **options)
    assert record["solver"]["exact"]
    assert predict(client, record, new) == approx(kernel(new, X) @ dual + intercept, abs=tolerance)
    losses = np.square(Y - kernel(X, X) @ dual - intercept).mean(axis=1)
    assert record["empirical_risk"] == approx(np.average(losses, weights=w), rel=10 * tolerance)


@pytest.mark.parametrize("n, solver, tolerance", [*SOLVERS, (200, "nystrom", 1e-4)])
def test_without_an_intercept_it_is_kernel_ridge(client, n, solver, tolerance):
    X, Y, new, w = problem(n)
    options = {"kernel": "rbf", "gamma": 0.5, "alpha": 0.1}
    record = fit(client, X, Y, sample_weight=w, fit_intercept=False, solver=solver, **options)
    expected = KernelRidge(**options).fit(X, Y, w).predict(new)
    assert predict(client, record, new) == approx(expected, abs=tolerance)


@pytest.mark.parametrize("solver", ["direct", "cg"])
def test_each_target_may_have_a_far_different_alpha(client, solver):
    X, Y, new, _ = problem(900)
    options = {"kernel": "laplacian", "gamma": 0.5}
    record = fit(
        client, X, Y, alpha={"y0": 1e-5, "y1": 1e3}, fit_intercept=False, solver=solver, **options
    )
    expected = KernelRidge(alpha=[1e-5, 1e3], **options).fit(X, Y).predict(new)
    assert record["solver"]["converged"]
    assert predict(client, record, new) == approx(expected, abs=1e-4)


def test_nystrom_solves_its_stated_problem(client):
    X, Y, new, w = problem(3000)
    options = {"kernel": "matern", "nu": 1.5, "gamma": 0.5, "alpha": 0.3, "sample_weight": w}
    record = fit(client, X, Y, solver="nystrom", n_centers=80, tol=1e-9, **options)
    centres = np.array(client.get(f"/models/{record['model']}/coefficients").json()["centers"])
    kernel = Matern(1, nu=1.5)
    design, penalty = np.c_[kernel(X, centres), np.ones(3000)], np.pad(kernel(centres), (0, 1))
    solution = np.linalg.solve(design.T * w @ design + 0.3 * penalty, design.T * w @ Y)
    expected = kernel(new, centres) @ solution[:-1] + solution[-1]
    assert predict(client, record, new) == approx(expected, abs=1e-6)
    assert len(centres) == 80
    assert (
        record["solver"].items() >= {"name": "nystrom", "exact": False, "converged": True}.items()
    )
    assert "approximated" in warning_codes(record)


@pytest.mark.parametrize("n", [30, 320])
def test_fast_leave_one_out_equals_refitting(client, n):
    X, Y, _, w = problem(n)
    K, losses = pairwise.rbf_kernel(X, gamma=0.5), []
    for i, others in enumerate(~np.eye(n, dtype=bool)):
        dual, intercept = bordered_solution(K[others][:, others], Y[others], 0.2, w[others])
        losses.append(np.mean((Y[i] - K[i, others] @ dual - intercept) ** 2))
    record = fit(client, X, Y, kernel="rbf", gamma=0.5, alpha=0.2, sample_weight=w)
    assert record["validation"]["method"] == "loo"
    assert record["validation"]["risk"] == approx(np.average(losses, weights=w))


@pytest.mark.parametrize(
    "options", [{"solver": "direct"}, {"solver": "cg"}, {"solver": "nystrom", "n_centers": 150}]
)
def test_every_solver_tunes_a_classifier(client, options):
    X = np.random.default_rng(0).normal(size=(1100, 2))
    rings = np.array(["inner", "middle", "outer"])[np.digitize(np.hypot(*X.T), [0.9, 1.5])]
    record = fit(client, X[:600], rings[:600], kernel="rbf", **options)
    assert answer(client, record, X[600:], y=rings[600:])["metrics"]["error_rate"] < 0.06


@pytest.mark.parametrize("kernel", [{"kernel": "rbf"}, {"kernel": "matern", "nu": 1.5}])
def test_a_few_rows_with_many_levels_get_the_answers_of_a_large_batch(client, kernel):
    random = np.random.default_rng(0)
    level, x = random.integers(70, size=400), random.normal(size=400)
    table = {"x": x, "shop": [f"s{code}" for code in level]}
    record = fit(client, table, np.sin(level + x), gamma=0.3, alpha=0.1, cv="none", **kernel)
    together = predict(client, record, table)
    for n in (1, 5):
        few = {name: cells[:n] for name, cells in table.items()}
        assert predict(client, record, few) == approx(together[:n], abs=1e-10)


def test_widely_spread_rows_keep_their_distances(client):
    x = (np.arange(40) // 2 * 1e7 + np.arange(40) % 2 * 0.7)[:, None]
    y = np.random.default_rng(0).normal(size=40)
    K = np.exp(-((x - x.T) ** 2))
    dual, intercept = bordered_solution(K, y, 0.1)
    record = fit(client, x, y, kernel="rbf", gamma=1, alpha=0.1)
    assert predict(client, record, x) == approx(K @ dual + intercept, abs=1e-6)


def test_a_tiny_budget_moves_auto_to_iterative_solvers(start_server):
    client = start_server(RIDGED_MEMORY=150 << 20).client
    X, y = smooth_data(7000)
    options = {"kernel": "rbf", "gamma": 0.5, "alpha": 0.1, "cv": "none"}
    record = fit(client, X, y, **options)
    assert record["solver"].items() >= {"name": "cg", "exact": True}.items()
    assert "RIDGED_MEMORY" in refusal(client, X, y, 413, solver="direct", **options)


@pytest.mark.parametrize("options", [{}, {"cv": 4}, {"solver": "cg"}, {"test_size": 0.2}])
def test_a_precomputed_kernel_equals_the_named_one(client, options):
    X, Y, new, w = problem(120)
    X[7], Y[7], w[3] = X[8], Y[8], 0
    K = pairwise.rbf_kernel(X, gamma=0.5)
    K[7] = K[8]  # which rounding had left unequal
    record = fit(client, K, Y, kernel="precomputed", alpha=0.1, sample_weight=w, **options)
    exported = client.get(f"/models/{record['model']}/coefficients").json()
    used = np.union1d(
        np.ravel(exported["centers"]).astype(int), [8] * (7 in np.ravel(exported["centers"]))
    )
    used = used.astype(int)
    assert len(used) == record["n_samples"]
    named = fit(client, X[used], Y[used], kernel="rbf", gamma=0.5, alpha=0.1, sample_weight=w[used])
    found = predict(client, record, pairwise.rbf_kernel(new, X, 0.5))
    assert found == approx(predict(client, named, new), abs=1e-4)


@pytest.mark.parametrize(
    "K, kernel, cause",
    [
        ([[1, 0, 0], [0, 1, 0]], "precomputed", "square"),
        ([[1, 0.5], [0.2, 1]], "precomputed", "symmetric"),
        ([[0, 1], [1, 0]], "precomputed", "semidefinite"),
        ([[1, 2], [1, -2]], "chi2", "negative"),
    ],
)
def test_what_is_no_kernel_is_refused(client, K, kernel, cause):
    assert cause in refusal(client, K, [1, 2], kernel=kernel)
