"""Tuning must find the signal, and its result must be repeatable."""

import numpy as np
import pytest
from pytest import approx

from tests.support.fitting import (
    answer,
    fit,
    linear_data,
    predict,
    refusal,
    risk_ratio,
    smooth_data,
    warning_codes,
)


@pytest.mark.parametrize("n", [150, 2300])
def test_a_tuned_kernel_ignores_units_and_row_order(client, n):
    X, y = smooth_data(n)
    order, units = np.random.default_rng(1).permutation(n), np.array([1000, 1e-3, 1])
    plain = fit(client, X, y, method="kernel_ridge")
    changed = fit(client, (X * units + 7)[order], 50 * y[order], method="kernel_ridge")
    assert predict(client, changed, X * units + 7) == approx(
        50 * predict(client, plain, X), rel=1e-5
    )
    assert changed["validation"]["risk"] == approx(2500 * plain["validation"]["risk"], rel=1e-4)


def test_auto_picks_by_validated_risk_and_finds_the_relevant_columns(client):
    X, y = smooth_data(2300, d=6)
    record = fit(client, X[:300], y[:300], method="auto")
    assert record["params"]["method"] == "kernel_ridge"
    assert record["relevance"]["x0"] + record["relevance"]["x1"] > 0.99
    test_risk = answer(client, record, X[300:], y=y[300:])["empirical_risk"]
    assert test_risk < 0.014
    assert record["validation"]["risk"] == approx(test_risk, rel=0.25)
    assert fit(client, *linear_data(60, 30), method="auto")["params"]["method"] == "ridge"


def test_two_telling_columns_are_found_among_two_hundred(client):
    X, y = smooth_data(1300, d=200)
    record = fit(client, X[:300], y[:300], method="kernel_ridge")
    assert answer(client, record, X[300:], y=y[300:])["empirical_risk"] < 0.02


def test_auto_tries_a_kernel_without_the_free_text(client):
    X, y = smooth_data(200)
    table = {"a": X[:, 0], "b": X[:, 1], "note": [f"seen on visit {row}" for row in range(200)]}
    record = fit(client, table, y, method="auto", input_map="scale")
    assert record["params"].items() >= {"method": "kernel_ridge", "ignore": ["note"]}.items()
    assert "text_left_out" in warning_codes(record)
    assert "note" in refusal(client, table, y, method="kernel_ridge", input_map="scale")


@pytest.mark.parametrize("kernel", ["laplacian", "polynomial", "chi2", "matern"])
def test_each_kernel_tunes_its_gamma(client, kernel):
    X, y = smooth_data(300)
    degree = {"degree": 6} if kernel == "polynomial" else {}
    assert risk_ratio(fit(client, X + 2, y, kernel=kernel, **degree)) < 0.1


@pytest.mark.parametrize(
    "options",
    [
        {"method": "auto", "test_size": 0.2},
        {"kernel": "laplacian", "gamma": {"x0": 0.3}},
        {"kernel": "polynomial", "cv": 3},
        {"method": "kernel_ridge", "solver": "nystrom", "n_centers": 60},
        {"basis": "fourier", "standardize": True},
        {"solver": "sgd", "seed": 3},
        {"solver": "gd", "early_stopping": True},
        {"loss": "absolute", "target_transform": "log"},
    ],
)
def test_posting_params_back_gives_the_same_model(client, options):
    X, y = smooth_data(400)
    Y = np.c_[y, y + X[:, 2] ** 2]
    first = fit(client, X, Y, **options)
    second = fit(client, X, Y, **first["params"])
    assert predict(client, second, X) == approx(predict(client, first, X), abs=1e-6)
