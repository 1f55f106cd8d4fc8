"""Away from its training rows, or with a leak among them, a model says that it may be wrong."""

import numpy as np
import pytest
from pytest import approx

from tests.support.fitting import answer, fit, linear_data, post, records, warning_codes


def widths(reply):
    return np.subtract(reply["upper"], reply["lower"])


def coverage(reply, y):
    return np.mean((reply["lower"] <= y) & (y <= reply["upper"]))


@pytest.mark.parametrize("method", ["ridge", "auto"])
def test_an_interval_covers_when_the_main_cell_is_empty_or_new(client, method):
    random = np.random.default_rng(0)
    size, kind = random.normal(size=900), random.integers(6, size=900)
    y = 5 * size + 3 * kind + 0.3 * random.normal(size=900)
    rows = records(size=size, kind=np.array(list("abcdef"))[kind])
    record = fit(client, rows[:400], y[:400], method=method)
    for change in ({"size": None}, {"kind": "new"}):
        reply = answer(client, record, [row | change for row in rows[400:]], interval=0.9)
        assert coverage(reply, y[400:]) > 0.85, change


def test_width_grows_with_distance_beyond_the_data_and_in_its_holes(client):
    random = np.random.default_rng(0)
    x = np.concatenate([random.uniform(0, 3, 80), random.uniform(8, 10, 80)])
    record = fit(client, records(x=x), np.log1p(x) + random.normal(0, 0.02, 160), method="auto")
    for way in ([9, 10.5, 12, 15], [2, 3.5, 4.5, 5.5]):
        reply = answer(client, record, records(x=way), interval=0.9)
        assert (np.diff(widths(reply)) > 0).all()
        assert coverage(reply, np.log1p(way)) == 1


def test_a_mistyped_cell_is_flagged_and_its_prediction_stays_plausible(client):
    random = np.random.default_rng(0)
    a, b = random.uniform(3, 9, (2, 400))
    y = a**2 * b * np.exp(random.normal(0, 0.1, 400))
    record = fit(client, records(a=a, b=b), y, method="auto")
    reply = answer(client, record, [{"a": 58.9, "b": 6}])
    assert "outside_training_range" in warning_codes(reply)
    assert 0 < reply["predictions"][0] < 2 * y.max()


def test_a_leak_is_named_and_an_ordinary_table_is_not_accused(client):
    random = np.random.default_rng(0)
    area, age = random.uniform(1, 5, (2, 200))
    y = 10 * area - age + random.normal(size=200)
    assert "possible_leak" not in warning_codes(fit(client, records(area=area, age=age), y))
    record = fit(client, records(area=area, age=age, with_tax=(1.19 * y).round(2)), y)
    (message,) = (w["message"] for w in record["warnings"] if w["code"] == "possible_leak")
    assert "with_tax" in message
    assert "area" not in message


def test_a_gap_keeps_neighbours_in_time_out_of_validation(client):
    walk = np.random.default_rng(0).normal(size=200).cumsum()
    rows, options = records(t=np.arange(200.0)), {"order_by": "t", "kernel": "laplacian", "cv": 20}
    near, far = (fit(client, rows, walk, gap=gap, **options)["validation"] for gap in (0, 30))
    assert far["risk"] > 1.5 * near["risk"]


def test_an_update_carries_on_validation_and_intervals(client):
    X, y = linear_data(2600, 3)
    first = fit(client, X[:300], y[:300], name="carried")
    before = np.array(answer(client, first, X[300:600])["predictions"])
    reply = post(client, "/models/carried/update", X=X[300:600], y=y[300:600])
    second = reply.raise_for_status().json()
    assert second["validation"]["method"] == "prequential"
    risks = first["validation"]["risk"], np.mean((before - y[300:600]) ** 2)
    assert second["validation"]["risk"] == approx(np.mean(risks))
    assert coverage(answer(client, second, X[600:], interval=0.9), y[600:]) == approx(0.9, abs=0.04)


def test_an_updated_classifier_stays_calibrated(client):
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 2))
    chance = 1 / (1 + np.exp(2 - 2 * X[:, 0]))
    y = np.where(random.random(3000) < chance, "yes", "no")
    fit(client, X[:1000], y[:1000], name="odds")
    second = post(client, "/models/odds/update", X=X[1000:2000], y=y[1000:2000]).json()
    found = np.array(answer(client, second, X[2000:])["probabilities"])[:, 1]
    assert np.abs(found - chance[2000:]).mean() < 0.03
