"""A risk is measured on true values, and risks that are compared are from the same rows."""

import numpy as np
import pytest
from pytest import approx

from tests.support.fitting import answer, fit, post, smooth_data, warning_codes

PLACES = {"x": [0, 1, 2, 3, 4, 5], "y": [2, 0, 3, 1, 5, 4]}


def test_a_feature_named_y_is_not_the_target(client):
    heights = [100, 103, 101, 106, 104, 108]
    record = fit(client, PLACES, heights, alpha=1)
    assert answer(client, record, PLACES).get("empirical_risk") is None
    risk = answer(client, record, PLACES, y=heights)["empirical_risk"]
    assert risk == approx(record["empirical_risk"])
    update = f"/models/{record['model']}/update"
    assert post(client, update, X=PLACES).status_code == 422
    assert post(client, update, X=PLACES, y=heights).json()["n_samples"] == 12


def test_a_feature_named_y_is_not_a_class(client):
    sides = ["west"] * 3 + ["east"] * 3
    reply = answer(client, fit(client, PLACES, sides, alpha=0.1), PLACES)
    assert reply["predictions"] == sides
    assert reply.get("empirical_risk") is None


@pytest.mark.parametrize("odd", ["unknown", None])
def test_an_unusable_label_is_predicted_and_left_out_of_the_risk(client, odd):
    table = {"x": [0, 1, 2, 7, 8, 9], "side": ["west"] * 3 + ["east"] * 3}
    record = fit(client, table, target="side", alpha=0.1)
    reply = answer(client, record, {"x": [0, 1, 9], "side": ["west", odd, "west"]})
    known = answer(client, record, {"x": [0, 9], "side": ["west", "west"]})
    assert reply["predictions"] == ["west", "west", "east"]
    assert reply["empirical_risk"] == approx(known["empirical_risk"])
    assert reply["metrics"]["error_rate"] == 0.5
    assert "missing_target" in warning_codes(reply)


def test_auto_compares_methods_on_the_same_rows(client):
    """The last rows are noisier, so a method that is scored on them alone would look worse."""
    random, t = np.random.default_rng(0), np.arange(2500)
    x, spread = random.uniform(-2, 2, 2500), np.where(t < 2000, 0.1, 1)
    curve = x + 0.8 * np.sin(3 * x)
    y = curve + spread * random.normal(size=2500)
    record = fit(client, {"x": x, "t": t}, y, features=["x"], order_by="t", method="auto")
    risks = {each["method"]: each["risk"] for each in record["candidates"]}
    scored = slice(-record["validation"]["n_samples"], None)
    line = np.polyval(np.polyfit(x[:2000], y[:2000], 1), x)
    best = {"ridge": line, "kernel_ridge": curve}
    assert record["params"]["method"] == "kernel_ridge"
    assert risks == approx({m: np.mean((y - f)[scored] ** 2) for m, f in best.items()}, rel=0.02)
    assert record["validation"]["baseline_risk"] == approx(y[scored].var(), rel=0.02)


def test_the_target_of_the_largest_unit_does_not_choose_the_method_alone(client):
    X, curved = smooth_data(300)
    straight = X[:, 2] + np.random.default_rng(1).normal(size=300)
    record = fit(client, X, np.c_[curved, 1e6 * straight], method="auto")
    assert record["params"]["method"] == "kernel_ridge"


def test_the_metrics_are_those_of_the_labels_under_a_threshold(client):
    table = {"x": [0, 1, 2, 7, 8, 9], "side": ["east"] * 3 + ["west"] * 3}
    reply = answer(client, fit(client, table, target="side", alpha=0.1), table, threshold=0)
    assert reply["predictions"] == ["west"] * 6
    assert reply["metrics"]["confusion_matrix"] == [[0, 3], [0, 3]]
