"""Ridge, its bases and its solvers, against scikit-learn, NumPy and a linear programme."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import LinearConstraint, linprog, minimize
from sklearn.linear_model import Ridge, RidgeClassifier, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from tests.support.fitting import (
    answer,
    diagnostics,
    fit,
    linear_data,
    predict,
    refusal,
    warning_codes,
)

SHAPES = [(40, 5), (3000, 30), (12, 30), (80, 400), (700, 250)]


@pytest.mark.parametrize("n, d", SHAPES)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("cv", ["auto", "none"])
def test_weighted_ridge_equals_scikit_learn(client, n, d, intercept, cv):
    X, y = linear_data(n, d)
    w = np.random.default_rng(1).uniform(0.1, 3, n)
    record = fit(client, X, y, alpha=2.5, sample_weight=w, fit_intercept=intercept, cv=cv)
    reference = Ridge(2.5, fit_intercept=intercept, solver="svd").fit(X, y, w)
    assert record["coefficients"] == approx(reference.coef_, abs=1e-9)
    assert record["intercept"] == approx(reference.intercept_, abs=1e-9)
    assert record["empirical_risk"] == approx(
        np.average((y - reference.predict(X)) ** 2, weights=w)
    )


@pytest.mark.parametrize("n, d", SHAPES)
def test_least_squares_has_minimum_norm(client, n, d):
    X, y = linear_data(n, d)
    X = np.c_[X, X[:, 0] - 2 * X[:, 1]]
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    record = fit(client, X, y, alpha=0)
    assert record["coefficients"] == approx(expected, abs=1e-8)
    assert record["solver"]["rank"] == min(n - 1, d)


@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9])
def test_nearly_collinear_columns_keep_their_digits(client, gap):
    X, _ = linear_data(5000, 6)
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    truth = np.arange(1.0, 7)
    record = fit(client, X, X @ truth, alpha=0)
    assert record["coefficients"] == approx(truth, abs=1e-14 / gap)


@pytest.mark.parametrize("n, d", [(25, 4), (15, 30), (30, 900)])
def test_fast_leave_one_out_equals_refitting(client, n, d):
    X, y = linear_data(n, d)
    w = np.random.default_rng(1).uniform(0.1, 3, n)
    others = ~np.eye(n, dtype=bool)
    residuals = [
        y[i] - Ridge(0.7).fit(X[k], y[k], w[k]).predict(X[[i]])[0] for i, k in enumerate(others)
    ]
    record = fit(client, X, y, alpha=0.7, sample_weight=w)
    assert record["validation"]["risk"] == approx(np.average(np.square(residuals), weights=w))


def test_candidates_are_chosen_for_each_target_as_ridge_cv_does(client):
    X, y = linear_data(60, 20)
    Y = np.c_[y, y + 30 * np.random.default_rng(5).normal(size=60)]
    alphas = np.logspace(-3, 4, 30)
    reference = RidgeCV(alphas, alpha_per_target=True).fit(X, Y)
    record = fit(client, X, Y, alpha=alphas)
    assert list(record["params"]["alpha"].values()) == approx(reference.alpha_)
    assert np.array(record["coefficients"]) == approx(reference.coef_)


def test_standardize_reports_coefficients_in_the_users_units(client):
    X, y = linear_data(50, 4)
    X *= [1e-4, 1, 1e3, 1e6]
    reference = make_pipeline(StandardScaler(), Ridge(3)).fit(X, y)
    record = fit(client, X, y, alpha=3, standardize=True)
    assert X @ record["coefficients"] + record["intercept"] == approx(reference.predict(X))
    assert "unequal_scales" in warning_codes(fit(client, X, y, alpha=3))


@pytest.mark.parametrize(
    "n_levels, solver, cv",
    [(30, "direct", "auto"), (30, "direct", "none"), (30, "cg", "auto"), (2500, "cg", "auto")],
)
def test_categories_equal_one_hot_ridge(client, n_levels, solver, cv):
    random = np.random.default_rng(0)
    level, x = random.integers(n_levels, size=12_000), random.normal(size=12_000)
    y = random.normal(size=n_levels)[level] + x + random.normal(size=len(x))
    table = {"x": x, "shop": [f"s{code}" for code in level]}
    options = {"solver": solver} if n_levels < 100 else {}
    record = fit(client, table, y, alpha=2, standardize=False, cv=cv, **options)
    design = np.c_[x, OneHotEncoder(sparse_output=False).fit_transform(level[:, None])]
    assert record["solver"]["name"] == solver
    assert predict(client, record, table) == approx(
        Ridge(2).fit(design, y).predict(design), abs=1e-6
    )


@pytest.mark.parametrize("n_columns, intercept", [(2, False), (14, True)])
def test_many_weighted_levels_equal_one_hot_ridge(client, n_columns, intercept):
    random = np.random.default_rng(1)
    levels = random.integers(1800 // n_columns, size=(9000, n_columns))
    x, w = random.normal(500, 2, 9000), random.uniform(0.5, 2, 9000)
    y = np.sin(levels).sum(axis=1) + x + random.normal(size=len(x))
    table = {"x": x} | {f"c{j}": [f"s{code}" for code in own] for j, own in enumerate(levels.T)}
    options = {"alpha": 2, "fit_intercept": intercept}
    record = fit(client, table, y, solver="cg", standardize=False, sample_weight=w, **options)
    design = np.c_[x, OneHotEncoder(sparse_output=False).fit_transform(levels)]
    expected = Ridge(**options).fit(design, y, w).predict(design)
    assert predict(client, record, table) == approx(expected, rel=1e-6)


@pytest.mark.parametrize("labels", [["no", "si"], ["a", "b", "c"]])
def test_a_classifiers_scores_equal_ridge_classifier(client, labels):
    X, score = linear_data(150, 4, noise=2)
    y = np.array(labels)[np.argsort(np.argsort(score)) * len(labels) // 150]
    reference = RidgeClassifier(2).fit(X, y)
    record = fit(client, X, y, alpha=2)
    reply = answer(client, record, X, y=y)
    assert np.array(reply["scores"]) == approx(reference.decision_function(X))
    right = np.count_nonzero(reply["predictions"] == y)
    assert record["metrics"]["error_rate"] == approx(1 - right / 150)
    assert np.trace(record["metrics"]["confusion_matrix"]) == approx(right)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("n, d", [(40, 150), (150, 110)])
def test_absolute_loss_on_many_features_reaches_the_value_of_its_dual(client, n, d, intercept):
    (X, y), alpha = linear_data(n, d, noise=2), 30
    K = X @ X.T / (2 * alpha)
    balanced = [LinearConstraint(np.ones(n), 0, 0)] * intercept
    dual = minimize(
        lambda c: (c @ K @ c / 2 - c @ y, K @ c - y),
        np.zeros(n),
        method="SLSQP",
        jac=True,
        bounds=[(-1, 1)] * n,
        constraints=balanced,
        options={"ftol": 1e-12, "maxiter": 1000},
    )
    record = fit(client, X, y, loss="absolute", alpha=alpha, fit_intercept=intercept, cv="none")
    objective = n * record["empirical_risk"] + alpha * np.square(record["coefficients"]).sum()
    assert objective == approx(-dual.fun, rel=1e-7)


def test_a_log_target_is_answered_in_the_users_units(client):
    X, y = linear_data(80, 3)
    y = np.exp(y / 3)
    medians = np.exp(Ridge(1).fit(X, np.log(y)).predict(X))
    record = fit(client, X, y, alpha=1, target_transform="log")
    reply = answer(client, record, X, quantiles=0.5)
    expected = np.array(reply["predictions"])
    assert np.ravel(reply["quantiles"]) == approx(medians)
    assert expected == approx(medians * expected[0] / medians[0])
    assert record["empirical_risk"] == approx(np.mean((y - expected) ** 2))
    assert record["baseline_risk"] == approx(y.var())
    assert "row 2" in refusal(client, X[:2], [1, 0], target_transform="log")


@pytest.mark.parametrize("standardize", [False, True])
def test_the_polynomial_basis_equals_polynomial_features(client, standardize):
    X, y = linear_data(100, 3)
    y += X[:, 0] * X[:, 1] ** 2
    expand = PolynomialFeatures(3, include_bias=False)
    reference = make_pipeline(*[StandardScaler()] * standardize, expand, Ridge(0.5)).fit(X, y)
    record = fit(
        client, X, y, basis="polynomial", basis_degree=3, alpha=0.5, standardize=standardize
    )
    assert predict(client, record, X) == approx(reference.predict(X))
    by_hand = expand.transform(X) @ record["coefficients"] + record["intercept"]
    assert by_hand == approx(reference.predict(X))
    assert record["feature_names"][3:5] == ["x0^2", "x0*x1"]


def test_the_fourier_basis_equals_its_sines_and_cosines(client):
    x = np.random.default_rng(0).uniform(-30, 50, 200)
    y = np.abs(x % 24 - 9)
    design = np.column_stack(
        [f(2 * np.pi * k * x / 24) for k in (1, 2, 3) for f in (np.sin, np.cos)]
    )
    record = fit(client, x[:, None], y, basis="fourier", basis_degree=3, period=24, alpha=1)
    assert record["coefficients"] == approx(Ridge(1).fit(design, y).coef_)


def test_haar_wavelets_without_a_penalty_are_bin_means(client):
    x = np.r_[0, np.random.default_rng(0).uniform(0, 8, 300), 8]
    bins = np.minimum(x.astype(int), 7)
    record = fit(client, x[:, None], np.sin(x), basis="wavelet", basis_degree=3, alpha=0)
    means = np.bincount(bins, np.sin(x)) / np.bincount(bins)
    assert predict(client, record, x[:, None]) == approx(means[bins])


@pytest.mark.parametrize(
    "options, truth, degrees",
    [
        ({"basis": "polynomial"}, lambda x: (4 * x - 2) ** 3, (3, 4, 5)),
        ({"basis": "fourier", "period": 1}, lambda x: np.sin(14 * np.pi * x), (8, 10)),
        ({"basis": "wavelet"}, lambda x: np.floor(np.minimum(x, 0.99) * 8) % 2, (3,)),
    ],
)
def test_the_degree_is_tuned(client, options, truth, degrees):
    x = np.linspace(0, 1, 400)
    y = truth(x) + 0.1 * np.random.default_rng(0).normal(size=400)
    record = fit(client, x[:, None], y, **options)
    assert record["params"]["basis_degree"] in degrees
    assert record["validation"]["risk"] < 0.013


def test_too_large_an_expansion_is_refused_with_its_size(client):
    X, y = linear_data(10, 50)
    assert "3,478,760" in refusal(client, X, y, 413, basis="polynomial", basis_degree=5)


@pytest.mark.parametrize("solver", ["gd", "sgd", "cg"])
@pytest.mark.parametrize("standardize", [False, True])
def test_iterative_solvers_reach_the_exact_solution(client, solver, standardize):
    X, y = linear_data(2000, 6)
    options = {"alpha": 5, "standardize": standardize, "sample_weight": np.linspace(0.5, 2, 2000)}
    record, exact = fit(client, X, y, solver=solver, **options), fit(client, X, y, **options)
    assert record["solver"].items() >= {"name": solver, "exact": True}.items()
    assert record["coefficients"] == approx(exact["coefficients"], abs=1e-4)
    assert record["intercept"] == approx(exact["intercept"], abs=1e-4)


def test_gradient_descent_takes_the_textbook_steps(client):
    X, y = linear_data(30, 3)
    beta, b, trace = np.zeros(3), 0.0, []
    for _ in range(6):
        residual = X @ beta + b - y
        trace.append((residual @ residual + 2 * beta @ beta) / 30)
        last = beta, b
        beta, b = beta - 0.02 * (X.T @ residual + 2 * beta) / 30, b - 0.02 * residual.mean()
    record = fit(client, X, y, solver="gd", alpha=2, step_size=0.01, max_iter=5, cv="none")
    assert (*record["coefficients"], record["intercept"]) == approx((*last[0], last[1]))
    assert record["solver"]["trace"] == approx(trace)
    assert not record["solver"]["exact"]
    assert "not_converged" in warning_codes(record)


@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_divergence_suggests_a_step_that_works(client, solver):
    X, y = linear_data(200, 3)
    detail = refusal(client, X, y, solver=solver, alpha=1, step_size=5, cv="none")
    step = float(detail.split("Try ")[1].split(",")[0])
    assert fit(client, X, y, solver=solver, alpha=1, step_size=step, cv="none")["solver"]["exact"]


def test_early_stopping_regularises(client):
    X, y = linear_data(2100, 90, noise=15)
    options = {"alpha": 0, "standardize": True, "cv": "none"}
    stopped = fit(client, X[:100], y[:100], solver="gd", early_stopping=True, **options)
    risks = [
        answer(client, record, X[100:], y=y[100:])["empirical_risk"]
        for record in (stopped, fit(client, X[:100], y[:100], **options))
    ]
    assert risks[0] < risks[1] / 2


@pytest.mark.parametrize("n, d, seed", [(20, 1, 0), (300, 5, 1), (500, 20, 2)])
def test_absolute_loss_equals_a_linear_programme(client, n, d, seed):
    random = np.random.default_rng(seed)
    X, y = linear_data(n, d, seed)
    y, w = y + random.standard_cauchy(n), random.uniform(0.2, 3, n)
    programme = linprog(
        np.r_[np.zeros(d + 1), w, w],
        A_eq=np.c_[X, np.ones(n), np.eye(n), -np.eye(n)],
        b_eq=y,
        bounds=[(None, None)] * (d + 1) + [(0, None)] * (2 * n),
    )
    record = fit(client, X, y, loss="absolute", alpha=0, sample_weight=w, cv="none")
    assert record["empirical_risk"] == approx(programme.fun / w.sum(), rel=1e-6)
    assert record["baseline_risk"] == approx(min(w @ abs(y - value) for value in y) / w.sum())


def test_penalised_absolute_loss_equals_its_dual(client):
    X, y = linear_data(40, 3, noise=2)
    dual = minimize(
        lambda d: np.sum((X.T @ d) ** 2) / (4 * 8) - d @ y,
        np.zeros(40),
        bounds=[(-1, 1)] * 40,
        constraints={"type": "eq", "fun": np.sum},
        options={"ftol": 1e-12, "maxiter": 500},
    )
    record = fit(client, X, y, loss="absolute", alpha=8)
    assert diagnostics(client, record)["objective"] == approx(-dual.fun, rel=1e-6)


def test_diagnostics_equal_their_formulas(client):
    X, y = linear_data(400, 5, noise=3)
    record = fit(client, X, y)
    found, alpha = diagnostics(client, record), record["params"]["alpha"]
    sigma = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    spectrum, filters = found["spectrum"], sigma**2 / (sigma**2 + alpha)
    assert spectrum["singular_values"] == approx(sigma)
    assert spectrum["filter_factors"] == approx(filters)
    assert spectrum["effective_degrees_of_freedom"] == approx(filters.sum())
    assert spectrum["condition_number"] == approx(sigma[0] / sigma[-1])
    assert found["rss"] == approx(400 * record["empirical_risk"])
    assert found["objective"] == approx(
        found["rss"] + alpha * np.sum(np.square(record["coefficients"]))
    )
    curve = found["alpha_curve"]
    reference = RidgeCV(curve["alpha"], store_cv_results=True).fit(X, y)
    assert curve["validation_risk"] == approx(reference.cv_results_.mean(axis=0))
    training = [np.mean((y - Ridge(a).fit(X, y).predict(X)) ** 2) for a in curve["alpha"]]
    assert curve["training_risk"] == approx(training)
    learning = found["learning_curve"]
    assert learning["n_samples"][-1] == 400
    assert learning["validation_risk"][0] > learning["validation_risk"][-1]
    assert learning["training_risk"][0] < learning["training_risk"][-1]
