"""Calibrated probabilities, means from transformed targets, and quantiles."""

import io

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support.fitting import answer, fit, post, predict, warning_codes

CSV = {"Content-Type": "text/csv"}


@pytest.fixture
def case(client, shared_data):
    """Fits a public table. Gives the record, the answers for its test rows, and both tables."""

    def run(name, target, asked=None, **options):
        train, test = (
            pl.read_csv(shared_data / f"cases/{name}_{part}.csv.gz", infer_schema_length=None)
            for part in ("train", "test")
        )

        def send(route, rows, **params):
            content = rows.write_csv()
            reply = client.post(route, content=content, params=params, headers=CSV, timeout=300)
            assert reply.is_success, reply.text
            return reply.json()

        record = send("/fit", train, target=target, **options)
        return record, send("/predict", test, model=record["model"], **asked or {}), train, test

    return run


def two_classes(n, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, 3))
    chance = 1 / (1 + np.exp(2.5 - X @ [2, -1, 0]))
    return X, np.where(random.random(n) < chance, "yes", "no"), chance


def test_default_ridge_finds_as_many_defaulters_as_logistic_regression(case):
    record, found, train, test = case("credit_default", "default")
    X, new = (t.select(pl.col("student") == "Yes", "balance", "income") for t in (train, test))
    peer = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, train["default"])
    defaults = test["default"].to_numpy() == "Yes"
    ours, theirs = (np.array(p) == "Yes" for p in (found["predictions"], peer.predict(new)))
    assert ours[defaults].sum() >= 0.9 * theirs[defaults].sum() > 0
    assert (ours != defaults).sum() <= 1.1 * (theirs != defaults).sum()
    validation = record["validation"]
    assert validation["metrics"]["log_loss"] < 0.7 * validation["baseline_log_loss"]


@pytest.mark.parametrize(
    "options", [{"target_transform": "log1p"}, {"loss": "poisson"}, {"method": "auto"}], ids=str
)
def test_predicted_visits_add_up(case, options):
    _, found, _, test = case("visits", "visits", **options)
    assert sum(found["predictions"]) == approx(test["visits"].sum(), rel=0.05)


def test_auto_keeps_trips_and_their_bounds_from_going_negative(case):
    _, found, *_ = case("trips", "trips", {"interval": 0.95, "quantiles": 0.01}, method="auto")
    assert min(np.min(found[key]) for key in ("predictions", "lower", "quantiles")) >= 0


def test_plain_ridge_tells_of_negative_trips(case):
    record, found, *_ = case("trips", "trips")
    assert min(found["predictions"]) < 0
    assert "negative_predictions" in warning_codes(record) & warning_codes(found)


@pytest.mark.parametrize("options", [{}, {"method": "kernel_ridge", "kernel": "rbf"}], ids=str)
def test_least_squares_probabilities_are_near_the_true_ones(client, options):
    X, y, _ = two_classes(1000)
    new, _, chance = two_classes(1000, seed=1)
    found = answer(client, fit(client, X, y, **options), new)
    assert found["classes"] == ["no", "yes"]
    assert np.abs(np.array(found["probabilities"])[:, 1] - chance).mean() < 0.04


def test_a_middle_class_is_predicted(client):
    X = np.random.default_rng(0).uniform(0, 3, (600, 1))
    record = fit(client, X, np.array(["low", "middle", "high"])[X[:, 0].astype(int)])
    assert predict(client, record, [[0.5], [1.5], [2.5]]).tolist() == ["low", "middle", "high"]


def test_the_records_metrics_are_scikit_learns(client):
    X, y, _ = two_classes(500)
    w = np.random.default_rng(0).uniform(0.5, 2, 500)
    record = fit(client, X, y, sample_weight=w)
    found, measured = answer(client, record, X), record["metrics"]
    chance = np.array(found["probabilities"])[:, 1]
    assert measured["log_loss"] == approx(metrics.log_loss(y, chance, sample_weight=w))
    assert measured["auc"] == approx(metrics.roc_auc_score(y, chance, sample_weight=w))
    by_class = metrics.precision_recall_fscore_support(
        y, found["predictions"], average=None, sample_weight=w
    )
    for name, expected in zip(("precision", "recall"), by_class, strict=False):
        assert [measured[name]["no"], measured[name]["yes"]] == approx(expected)


def test_a_threshold_decides_alike_in_every_reply(client):
    X, y, _ = two_classes(300)
    record = fit(client, X, y)
    found = answer(client, record, X, threshold=0.1)
    chance = np.array(found["probabilities"])[:, 1]
    assert found["predictions"] == np.where(chance >= 0.1, "yes", "no").tolist()
    assert found["predictions"] != answer(client, record, X)["predictions"]

    body = {"model": record["model"], "X": X.tolist(), "threshold": 0.1}
    reply = client.post("/predict", json=body, headers={"Accept": "text/csv"})
    table = pl.read_csv(io.BytesIO(reply.content))
    assert table["prediction"].to_list() == found["predictions"]
    assert table["probability_yes"].to_numpy() == approx(chance)

    tensor = {"name": "X", "shape": X.shape, "datatype": "FP64", "data": X.ravel()}
    route = f"/v2/models/{record['name']}/infer"
    reply = post(client, route, inputs=[tensor], parameters={"threshold": 0.1})
    outputs = {each["name"]: each["data"] for each in reply.raise_for_status().json()["outputs"]}
    assert outputs["predictions"] == found["predictions"]
    assert outputs["probabilities"][1::2] == approx(chance)


def test_a_column_of_zeros_and_ones_is_two_classes(client):
    X, y, _ = two_classes(300)
    rows = [{"a": a, "b": b, "won": int(c == "yes")} for (a, b, _), c in zip(X, y, strict=True)]
    record = fit(client, rows, target="won")
    assert record["classes"] == [0, 1]
    assert np.min(answer(client, record, rows)["probabilities"]) >= 0


def test_a_log_target_gives_the_mean_and_its_quantiles(client):
    random = np.random.default_rng(0)
    X = random.uniform(0, 2, (5000, 1))
    record = fit(client, X, np.exp(X[:, 0] + random.normal(size=5000)), target_transform="log")
    found = answer(client, record, [[1]], quantiles=[0.1, 0.5, 0.9])
    assert found["predictions"] == approx([np.exp(1.5)], rel=0.05)
    assert found["quantiles"][0] == approx(np.exp([1 - 1.2816, 1, 1 + 1.2816]), rel=0.1)


def test_small_probabilities_follow_a_score_that_is_itself_a_probability(client):
    """Where p is linear in x, its log odds are not, and a plain logistic fit misses both ends."""
    random = np.random.default_rng(0)
    p = random.uniform(size=20_000)
    record = fit(client, p[:, None], random.random(20_000) < p, task="classification")
    asked = np.array([0.02, 0.25, 0.5, 0.75, 0.98])
    found = np.array(answer(client, record, asked[:, None])["probabilities"])[:, 1]
    assert found == approx(asked, abs=0.02)
