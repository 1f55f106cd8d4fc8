"""Each figure of the record and the diagnostics that the report leans on, against a reference."""

import numpy as np
import pytest
from pytest import approx
from sklearn.linear_model import Ridge
from sklearn.metrics import precision_score, recall_score

from tests.support.fitting import diagnostics, fit, linear_data, smooth_data


@pytest.mark.parametrize("weighted", [False, True])
def test_the_typical_error_is_the_median_of_those_left_out(client, weighted):
    X, y = linear_data(81, 3)
    y[0] += 500
    w = np.random.default_rng(0).uniform(0.2, 5, 81) if weighted else np.ones(81)
    errors = fit(client, X, y, alpha=1, sample_weight=w)["validation"]["by_target"]["y"]

    def left_out(i):
        rest = np.arange(81) != i
        return abs(y[i] - Ridge(1).fit(X[rest], y[rest], w[rest]).predict(X[[i]])[0])

    median = np.quantile([*map(left_out, range(81))], 0.5, weights=w, method="inverted_cdf")
    assert errors["median_error"] == approx(median)


@pytest.mark.parametrize("shape", [(3000, 4), (150, 400)])
def test_the_training_curve_is_that_of_all_the_rows(client, shape):
    X, y = linear_data(*shape)
    y[::97] *= 30
    w = np.random.default_rng(0).uniform(0.5, 2, len(y))
    record = fit(client, X, y, alpha=[1, 100, 1e4, 1e9], sample_weight=w)
    curve = diagnostics(client, record)["alpha_curve"]
    squares = [(y - Ridge(alpha).fit(X, y, w).predict(X)) ** 2 for alpha in curve["alpha"]]
    assert curve["training_risk"] == approx(np.average(squares, axis=1, weights=w))
    assert max(curve["training_risk"]) <= record["baseline_risk"]


def test_what_only_a_sample_could_tell_is_left_out(client):
    X, y = smooth_data(700)
    record = fit(client, X, y, kernel="rbf", gamma=1, alpha=[0.1, 1, 10], solver="cg", cv="holdout")
    found = diagnostics(client, record)
    assert found["spectrum"] is None
    assert found["alpha_curve"]["training_risk"] is None
    counts = fit(client, X[:50], np.round(y[:50]), loss="poisson")
    assert diagnostics(client, counts)["spectrum"] is None


def test_a_learning_curve_falls_wherever_the_wild_rows_lie(client):
    for seed in range(8):
        X, y = linear_data(600, 8, seed, noise=1)
        y[seed] += 40
        curve = diagnostics(client, fit(client, X, y))["learning_curve"]
        assert curve["validation_risk"][-1] < 1.1 * min(curve["validation_risk"][:-1])


def test_calibration_and_thresholds_are_those_of_the_left_out_probabilities(client):
    random = np.random.default_rng(0)
    x = random.normal(size=(1000, 1))
    y = random.uniform(size=1000) < 1 / (1 + np.exp(2 - 2 * x[:, 0]))
    record = fit(client, x, y, alpha=1, loss="logistic")
    found = diagnostics(client, record)
    is_positive = np.array(found["residuals"]["actual"]) > 0
    probability = (np.array(found["residuals"]["predicted"]) + 1) / 2
    at = found["thresholds"]
    for k in (9, 49, 79):
        chosen, hits = probability >= at["threshold"][k], at["true_positives"][k]
        assert hits / at["positives"] == approx(recall_score(is_positive, chosen))
        assert hits / (hits + at["false_positives"][k]) == approx(
            precision_score(is_positive, chosen)
        )
    bins = found["calibration"]
    assert bins["probability"][0] < 0.05 < 0.75 < bins["probability"][-1]
    assert bins["frequency"] == approx(bins["probability"], abs=0.2)


def test_the_example_is_a_row_that_was_trained_on(client):
    table = {
        "day": [f"2024-03-{i + 1:02}" for i in range(20)],
        "rooms": [None, *range(19)],
        "note": [f"the words of row number {i}" for i in range(20)],
        "y": list(range(20)),
    }
    record = fit(client, table, target="y", sample_weight=[1, 0] + [1] * 18)
    example = diagnostics(client, record)["example"]
    assert example == {"day": "2024-03-03", "rooms": 1, "note": "the words of row number 2"}
