"""The reported risk must be the risk on new rows."""

import numpy as np
import pytest
from pytest import approx

from tests.support.fitting import (
    answer,
    diagnostics,
    fit,
    linear_data,
    post,
    predict,
    refusal,
    risk_ratio,
    smooth_data,
    warning_codes,
)


def noise(n, d, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(n, d)), random.normal(size=n)


@pytest.mark.parametrize("method", ["ridge", "kernel_ridge"])
def test_noise_validates_near_the_baseline(client, method):
    ratios = [risk_ratio(fit(client, *noise(50, 40, seed), method=method)) for seed in range(8)]
    assert 0.98 < np.mean(ratios) < 1.2


def test_alpha_reaches_both_limits(client):
    X, y = noise(50, 40)
    curve = diagnostics(client, fit(client, X, y))["alpha_curve"]
    assert curve["training_risk"][0] == approx(fit(client, X, y, alpha=0)["empirical_risk"])
    assert curve["training_risk"][-1] == approx(y.var(), rel=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_noise_does_not_leave_alpha_at_an_edge(client, seed):
    record = fit(client, *noise(50, 40, seed))
    curve, alpha = diagnostics(client, record)["alpha_curve"], record["params"]["alpha"]
    assert curve["alpha"][0] < alpha
    # The last alpha is never chosen, so what counts is that no larger one would have done better.
    chosen = curve["validation_risk"][curve["alpha"].index(alpha)]
    constant = fit(client, *noise(50, 40, seed), alpha=1e30)["validation"]["risk"]
    assert chosen <= 1.001 * min(constant, *curve["validation_risk"])


def test_a_targets_type_sets_the_task(client):
    table = {"a": [0, 1, 2, 3], "y": [0, 0, 1, 1]}
    assert fit(client, table, target="y", types={"y": "category"}, cv=None)["classes"] == [0, 1]
    assert "task" in refusal(
        client, table, None, target="y", types={"y": "category"}, task="regression"
    )


def test_a_weight_column_weights_the_risk_of_predictions_and_updates(client):
    table = {"a": [0, 1, 2, 3], "y": [0, 2, 1, 5], "w": [1, 4, 0.5, 2]}
    record = fit(client, table, target="y", sample_weight="w", alpha=1)
    risk = answer(client, record, table, sample_weight="w")["empirical_risk"]
    assert risk == approx(record["empirical_risk"])
    update = f"/models/{record['model']}/update"
    assert post(client, update, X=table, target="y").json()["n_samples"] == 8
    assert post(client, update, X=table, target="a").status_code == 422


@pytest.mark.parametrize("method", ["ridge", "auto"])
def test_random_labels_validate_near_a_coin(client, method):
    X, y = noise(200, 20)
    record = fit(client, X, y > 0, method=method)
    assert 0.4 < record["validation"]["metrics"]["error_rate"] < 0.65


@pytest.mark.parametrize("options", [{"method": "kernel_ridge"}, {"cv": 5}, {"method": "ridge"}])
def test_a_table_pasted_twice_does_not_flatter(client, options):
    X, y = noise(60, 50)
    record = fit(client, np.r_[X, X], np.r_[y, y], **options)
    assert risk_ratio(record) > 0.85
    assert record["n_samples"] == 120
    assert "repeated_rows" in warning_codes(record)


def test_repeats_among_coarse_features_are_real_observations(client):
    random = np.random.default_rng(0)
    x = random.integers(2, size=(400, 2))
    y = (x[:, 0] == 1) ^ (random.random(400) < 0.1)
    assert fit(client, x, y)["validation"]["metrics"]["error_rate"] == approx(0.1, abs=0.04)


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf", "gamma": 0.3}])
def test_repeated_rows_equal_weights(client, options):
    X, y = smooth_data(40)
    counts = np.random.default_rng(0).integers(1, 4, 40)
    repeated = fit(client, X.repeat(counts, axis=0), y.repeat(counts), standardize=True, **options)
    weighted = fit(client, X, y, sample_weight=counts, standardize=True, **options)
    assert predict(client, repeated, X) == approx(predict(client, weighted, X))


@pytest.mark.parametrize("method", ["ridge", "kernel_ridge"])
def test_groups_are_never_split(client, method):
    random = np.random.default_rng(0)
    group = np.arange(40).repeat(8)
    X = random.normal(size=(40, 45))[group] + 0.01 * random.normal(size=(320, 45))
    table = {f"x{j}": column for j, column in enumerate(X.T)} | {"patient": group}
    y = random.normal(size=40)[group]
    assert risk_ratio(fit(client, table, y, ignore=["patient"], method=method)) < 0.1
    record = fit(client, table, y, groups="patient", method=method)
    assert risk_ratio(record) > 0.8
    assert record["validation"]["method"] == "group_kfold"
    assert "patient" not in record["feature_names"]
    assert "40" in refusal(client, table, y, groups="patient", cv=50)


def test_order_by_only_looks_forward(client):
    random = np.random.default_rng(0)
    order = random.permutation(400)
    table, walk = {"t": order}, np.cumsum(random.normal(size=400))[order]
    mixed = fit(client, table, walk, method="kernel_ridge")
    forward = fit(client, table, walk, method="kernel_ridge", order_by="t")
    assert forward["validation"]["method"] == "forward"
    assert forward["validation"]["risk"] > 10 * mixed["validation"]["risk"]


def test_the_test_rows_are_the_latest_and_unseen(client):
    X, y = linear_data(100, 2)
    table = {"t": np.arange(100)[::-1], "a": X[:, 0]}
    record = fit(client, table, y, order_by="t", test_size=0.2, alpha=1)
    earlier = fit(client, {name: column[20:] for name, column in table.items()}, y[20:], alpha=1)
    later = answer(client, earlier, {name: column[:20] for name, column in table.items()}, y=y[:20])
    assert record["n_samples"] == 80
    assert record["coefficients"] == approx(earlier["coefficients"])
    assert record["test"]["risk"] == approx(later["empirical_risk"])


def test_as_many_folds_as_rows_is_leave_one_out(client):
    X, y = linear_data(30, 3)
    by_folds, by_formula = (fit(client, X, y, alpha=1, cv=cv)["validation"] for cv in (30, "loo"))
    assert by_folds["risk"] == approx(by_formula["risk"])
    assert by_folds["std_error"] == approx(by_formula["std_error"])


@pytest.mark.parametrize(
    "options, named",
    [
        ({"gamma": 1}, "gamma"),
        ({"kernel": "rbf", "degree": 2}, "degree"),
        ({"kernel": "rbf", "method": "ridge"}, "kernel"),
        ({"kernel": "rbf", "loss": "absolute"}, "absolute"),
        ({"kernel": "rbf", "solver": "gd"}, "gd"),
        ({"kernel": "rbf", "basis": "fourier"}, "basis"),
        ({"kernel": "rbf", "gamma": {"nope": 1}}, "nope"),
        ({"kernel": "matern", "nu": 2}, "nu"),
        ({"cv": "none"}, "alpha"),
        ({"cv": "none", "alpha": 1, "kernel": "rbf"}, "gamma"),
        ({"cv": "loo", "solver": "cg"}, "loo"),
        ({"cv": "loo", "groups": "x0"}, "groups"),
        ({"n_centers": 5}, "n_centers"),
        ({"alpha": -1}, "alpha"),
        ({"alpha": {"price": 1}}, "price"),
        ({"alhpa": 1}, "alhpa"),
        ({"test_size": 0.001}, "test_size"),
        ({"sample_weight": [0] * 10}, "weight"),
        ({"task": "classification", "loss": "absolute"}, "absolute"),
    ],
)
def test_an_option_that_cannot_apply_is_named(client, options, named):
    X, y = linear_data(10, 2)
    assert named in refusal(client, X, y.round(), **options)
