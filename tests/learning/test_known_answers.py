"""Small cases whose answers can be worked out by hand."""

import numpy as np
import pytest
from pytest import approx

from tests.support.fitting import answer, diagnostics, fit, post, predict, warning_codes

A = [[0], [1], [2]], [10, 11, 12]
B = [[0], [1], [2], [3]], [0, 1, 1, 3]


def test_the_contracts_record(client):
    record = fit(client, *A, alpha=1)
    assert record["coefficients"] == approx([2 / 3])
    assert record["intercept"] == approx(31 / 3)
    assert record["empirical_risk"] == approx(2 / 27)
    assert record["baseline_risk"] == approx(2 / 3)
    assert record["metrics"] == approx(
        {"mse": 2 / 27, "rmse": 0.27217, "mae": 2 / 9, "r2": 8 / 9}, 1e-4
    )
    assert record["validation"]["method"] == "loo"
    assert record["validation"]["risk"] == approx(2 / 3)
    assert record["validation"]["std_error"] == approx(1 / 3)
    assert record["generalization_gap"] == approx(16 / 27)
    assert record["solver"].items() >= {"name": "direct", "exact": True, "rank": 1}.items()
    assert record["warnings"] == []


def test_the_linear_kernel_is_ridge(client):
    record = fit(client, *A, alpha=1, kernel="linear")
    assert predict(client, record, [[0], [3]]) == approx([31 / 3, 37 / 3])


@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}, {"kernel": "rbf", "gamma": 1}])
def test_the_intercept_is_not_penalised(client, options):
    assert predict(client, fit(client, *A, alpha=1e12, **options), [[7]]) == approx([11])


def test_a_constant_target_holds_far_from_the_data(client):
    record = fit(client, A[0], [1000] * 3, kernel="rbf")
    assert predict(client, record, [[1e6]]) == approx([1000])


@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}])
def test_weighted_leave_one_out_refits_the_intercept(client, options):
    record = fit(client, A[0], [0, 1, 4], sample_weight=[1, 1, 2], alpha=1, **options)
    assert predict(client, record, [[0], [1]]) == approx([1 / 3, 1 / 3 + 23 / 15])
    residuals = diagnostics(client, record)["residuals"]["residual"]
    assert sorted(residuals) == approx([-13 / 11, -1, 3])


def test_weights_are_not_normalised(client):
    record = fit(client, *A, sample_weight=[1e11] * 3, alpha=1e-3)
    assert (*record["coefficients"], record["intercept"]) == approx((1, 10), abs=1e-12)


@pytest.mark.parametrize("standardize", [False, True])
def test_weight_zero_leaves_the_row_out(client, standardize):
    options = {"alpha": 1, "standardize": standardize}
    plain = fit(client, *A, **options)
    padded = fit(client, [*A[0], [9]], [*A[1], 1000], sample_weight=[1, 1, 1, 0], **options)
    for field in ("coefficients", "intercept", "empirical_risk", "baseline_risk", "n_samples"):
        assert padded[field] == approx(plain[field])
    assert padded["validation"]["risk"] == approx(plain["validation"]["risk"])


def test_a_class_at_weight_zero_does_not_exist(client):
    record = fit(client, B[0], ["a", "a", "b", "c"], sample_weight=[1, 1, 1, 0])
    assert record["classes"] == ["a", "b"]


@pytest.mark.parametrize("alpha", [0, 1e-15])
@pytest.mark.parametrize("options", [{}, {"kernel": "linear"}])
def test_leave_one_out_without_a_penalty(client, alpha, options):
    assert fit(client, *B, alpha=alpha, **options)["validation"]["risk"] == approx(655 / 882)


@pytest.mark.parametrize("alpha", [0, 1e-14, 1e-6, 1, 1e9])
def test_leave_one_out_at_leverage_one(client, alpha):
    assert fit(client, np.eye(3), [1, 2, 6], alpha=alpha)["validation"]["risk"] == approx(10.5)


def test_collinear_columns_get_the_minimum_norm(client):
    a = np.arange(4.0)
    record = fit(client, np.c_[a, a + 2], 2 * a + 1, alpha=0)
    assert (*record["coefficients"], record["intercept"]) == approx((1, 1, -1))
    assert record["solver"]["rank"] == 1
    assert "rank_deficient" in warning_codes(record)


def test_a_constant_column_is_not_blown_up_by_standardizing(client):
    options = {"sample_weight": [0.3, 1.7, 2.9], "standardize": True, "alpha": 1}
    plain = fit(client, *A, **options)
    record = fit(client, np.c_[A[0], [0.1] * 3], A[1], **options)
    assert record["coefficients"] == approx([*plain["coefficients"], 0], abs=1e-14)
    assert record["intercept"] == approx(plain["intercept"])


def test_timestamps_keep_their_digits(client):
    steps = np.arange(10.0)
    record = fit(client, 1.7e12 + steps[:, None], 2 * steps, alpha=0)
    assert record["coefficients"] == approx([2], abs=1e-12)
    assert predict(client, record, [[1.7e12 + 10]]) == approx([20], abs=1e-9)


def test_integers_that_float64_cannot_hold_are_refused(client):
    X, y = [[10**18 + step] for step in range(406)], [3 * step for step in range(406)]
    reply = post(client, "/fit", X=X, y=y, alpha=0)
    assert reply.status_code == 422
    assert "precision" in reply.json()["detail"]


def test_distances_do_not_depend_on_the_origin(client):
    def predictions(origin):
        record = fit(client, [[origin], [origin + 1]], [1, 2], kernel="rbf", gamma=1, alpha=0.1)
        return predict(client, record, [[origin], [origin + 0.5], [origin + 2]])

    assert predictions(1e9) == approx(predictions(0), abs=1e-12)


def test_repeated_inputs_without_a_penalty_are_averaged(client):
    record = fit(client, [[0], [0], [1]], [1, 3, 5], kernel="rbf", gamma=1, alpha=0)
    assert predict(client, record, [[0], [1]]) == approx([2, 5])


def test_more_targets_than_rows_are_separate_fits(client):
    random = np.random.default_rng(0)
    X, Y = random.normal(size=(3, 2)), random.normal(size=(3, 5))
    together = fit(client, X, Y)
    for k, target in enumerate(together["targets"]):
        alone = fit(client, X, Y[:, k])
        assert together["coefficients"][k] == approx(alone["coefficients"])
        assert together["params"]["alpha"][target] == approx(alone["params"]["alpha"])


@pytest.mark.parametrize("method", ["ridge", "kernel_ridge", "auto"])
def test_no_features_predict_the_mean(client, method):
    record = fit(client, {"a": [1, 2, 3], "y": [1, 2, 6]}, target="y", features=[], method=method)
    assert predict(client, record, [{"a": 9}]) == approx([3])


def test_one_row_is_a_model_without_validation(client):
    record = fit(client, [[1, 2]], [7])
    assert predict(client, record, [[5, 5]]) == approx([7])
    assert record["validation"] is None
    assert "not_validated" in warning_codes(record)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 0},
        {"standardize": True},
        {"kernel": "rbf"},
        {"kernel": "polynomial"},
        {"loss": "absolute"},
        {"solver": "gd"},
    ],
)
@pytest.mark.parametrize("x_scale, y_scale", [(5e307, 1), (1, 5e307), (1e150, 1e150), (1e-300, 1)])
def test_extreme_values_give_a_finite_model_or_a_refusal(client, options, x_scale, y_scale):
    X, y = (
        np.array([[-1, 2], [1, 0], [2, 1], [3, 3.0]]) * x_scale,
        np.array([1, -2, 3, 0.0]) * y_scale,
    )
    reply = post(client, "/fit", X=X, y=y, **options)
    assert reply.status_code in (201, 422), reply.text
    if reply.status_code == 201:
        record = reply.json()
        numbers = [record["empirical_risk"], record["intercept"], record["validation"]["risk"]]
        assert np.isfinite(np.array([*numbers, *predict(client, record, X)], float)).all()


def test_columns_match_by_name(client):
    table = {"a": [0, 1, 0, 2, 5], "b": [0, 0, 1, 3, 1], "y": [0, 1, 10, 32, 15]}
    assert predict(client, fit(client, table, target="y"), [{"b": 2, "a": 1}]) == approx([21])


def test_an_unseen_level_predicts_the_average(client):
    record = fit(client, {"colour": ["red", "blue"] * 10}, [1, 3] * 10)
    reply = answer(client, record, [{"colour": colour} for colour in ("green", "red")])
    assert reply["predictions"] == approx([2, 1])
    assert reply["warnings"]


def test_batch_size_does_not_change_predictions(client):
    random = np.random.default_rng(0)
    X = random.normal(size=(35_000, 2))
    record = fit(client, X[:600], np.sin(X[:600, 0]), kernel="rbf", gamma=0.5, alpha=0.1)
    whole = predict(client, record, X)
    for start, size in ((0, 1), (5, 7), (1000, 300), (20_000, 15_000)):
        part = predict(client, record, X[start : start + size])
        assert part == approx(whole[start : start + size], abs=1e-12)
