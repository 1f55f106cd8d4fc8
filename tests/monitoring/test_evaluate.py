"""`/evaluate` against losses worked out from `/predict`, and its verdicts in simulations."""

import numpy as np
import pytest
from scipy import stats

from app.model import paired
from app.model.paired import Losses
from tests.support.fitting import answer, fit, linear_data, post, predict, warning_codes
from tests.support.requests import as_csv, refusal
from tests.support.server import ROOT, wait_until
from tests.tables.formats import FILES, houses

CSV = {"Content-Type": "text/csv"}


def ask(client, records, **body):
    return post(client, "/evaluate", models=[record["model"] for record in records], **body)


def evaluate(client, records, **body):
    return ask(client, records, **body).raise_for_status().json()


@pytest.fixture(scope="module")
def line(client):
    """A good model and a poor one, with new rows."""
    X, y = linear_data(300, 3)
    return [fit(client, X[:100], y[:100], alpha=alpha) for alpha in (0.1, 300)], X[100:], y[100:]


def test_it_is_the_paired_t_test_of_the_squared_errors(client, line):
    records, X, y = line
    reply = evaluate(client, [*records, records[0]], X=X, y=y)
    good, poor = ((predict(client, record, X) - y) ** 2 for record in records)
    first, second, again = reply["results"]
    assert (reply["n_samples"], reply["loss"]) == (200, "squared_error")
    assert [first["risk"], first["std_error"]] == pytest.approx([good.mean(), stats.sem(good)])
    assert first["metrics"] == pytest.approx(answer(client, records[0], X, y=y)["metrics"])
    expected = {"risk": (poor - good).mean(), "std_error": stats.sem(poor - good)}
    assert second["difference"] == pytest.approx(expected)
    assert [each["verdict"] for each in reply["results"]] == [None, "worse", "unclear"]
    assert again["difference"] == {"risk": 0, "std_error": 0}
    assert evaluate(client, records[::-1], X=X, y=y)["results"][1]["verdict"] == "better"
    alone = evaluate(client, records, X=X[:1], y=y[:1])["results"][1]
    assert (alone["std_error"], alone["verdict"]) == (None, "unclear")


def test_rows_without_a_weight_or_a_true_value_are_left_out_for_all(client, line):
    records, X, y = line
    w = np.arange(200.0) % 4
    reply = evaluate(client, records, X=X, y=[0, None, "?", *y[3:].tolist()], sample_weight=w)
    assert (reply["n_samples"], warning_codes(reply)) == (148, {"missing_target"})
    for record, result in zip(records, reply["results"], strict=True):
        errors = (predict(client, record, X) - y) ** 2
        assert result["risk"] == pytest.approx(np.average(errors[3:], weights=w[3:]))
    assert "No row has" in refusal(ask(client, records, X=X[:2], y=[None, None]), 422)
    assert "no true values" in refusal(ask(client, records, X=X), 422)


def test_an_overflow_is_placed_among_the_rows_as_they_were_sent(client):
    steep = fit(client, [[0], [1], [2]], [0, 1e10, 2e10], alpha=0)
    reply = ask(client, [steep], X=[[1], [2], [1e300]], y=[None, 1, 1])
    assert "row 3 overflows" in refusal(reply, 422)


def test_models_of_other_kinds_losses_and_columns_are_scored_alike_in_any_format(client):
    rows, new = houses(80), houses(40, seed=1)
    choices = [
        {},
        {"loss": "poisson", "ignore": "city"},
        {"kernel": "rbf", "gamma": 0.1, "target_transform": "log", "features": ["area"]},
        {"loss": "absolute", "order_by": "rooms"},
    ]
    for table in (rows, new):
        table["sold"] = [day and day.isoformat() for day in table["sold"]]
    records = [fit(client, rows, target="price", **options) for options in choices]
    expected = [np.mean((predict(client, each, new) - new["price"]) ** 2) for each in records]
    params = {"models": [record["model"] for record in records]}
    for _, media_type, write in FILES.values():
        headers = {"Content-Type": media_type}
        reply = client.post("/evaluate", content=write(new), headers=headers, params=params).json()
        assert [result["risk"] for result in reply["results"]] == pytest.approx(expected)
    without_city = {name: cells for name, cells in new.items() if name != "city"}
    detail = refusal(ask(client, records[1::-1], X=without_city), 422)
    assert records[0]["model"] in detail and "'city'" in detail


def test_targets_must_be_the_same_but_may_be_reordered_or_renamed(client):
    X, a = linear_data(50, 1)
    rows = {"x": X[:, 0], "a": a, "b": a**2}
    of_a, of_b, both, swapped = (
        fit(client, rows, target=list(names), features="x") for names in ("a", "b", "ab", "ba")
    )
    assert "predicts 'b'" in refusal(ask(client, [of_a, of_b], X=rows), 422)
    refusal(ask(client, [both, swapped], X=rows, y=np.c_[a, a**2]), 422)
    first, second = evaluate(client, [both, swapped], X=rows)["results"]
    assert second["risk"] == pytest.approx(first["metrics"]["mse"])
    assert second["verdict"] == "unclear"
    renamed = evaluate(client, [of_a, of_b], X={"x": X[:, 0], "truth": a}, target="truth")
    assert renamed["results"][0]["risk"] == pytest.approx(of_a["empirical_risk"])
    assert list(map(warning_codes, renamed["results"])) == [{"training_rows"}, set()]
    unnamed = fit(client, {"x": X[:, 0]}, a)
    assert evaluate(client, [of_a, unnamed], X=rows, y=a)["results"][1]["verdict"] == "unclear"


def test_a_classifier_pays_for_a_class_that_it_has_lost(client, line):
    x = np.random.default_rng(0).normal(size=(200, 1))
    y = np.array(["low", "mid", "top"])[np.digitize(x[:, 0], [0, 1.3])]
    whole, short = fit(client, x, y), fit(client, x[y != "top"], y[y != "top"], loss="logistic")
    reply = evaluate(client, [whole, short], X=x, y=["other", *y[1:].tolist()])
    first, second = reply["results"]
    assert (reply["loss"], reply["n_samples"], second["verdict"]) == ("log_loss", 199, "worse")
    expected = answer(client, whole, x[1:], y=y[1:])["metrics"]
    assert first["risk"] == pytest.approx(expected["log_loss"])
    assert first["metrics"]["auc"] == pytest.approx(expected["auc"])
    assert second["metrics"]["error_rate"] == pytest.approx(
        np.mean(predict(client, short, x[1:]) != y[1:])
    )
    assert "unknown_class" in warning_codes(second)
    assert "predicts numbers" in refusal(ask(client, [whole, line[0][0]], X=x, y=y), 422)


def test_a_group_or_a_stretch_of_time_counts_as_one_row(client):
    random, unit = np.random.default_rng(0), np.arange(400) // 20
    x = random.normal(size=400)
    rows = {"x": x, "unit": unit, "t": np.arange(400), "y": x + random.normal(size=20)[unit]}
    for option in ({"groups": "unit"}, {"order_by": "t"}):
        record = fit(client, rows, target="y", features="x", **option)
        by_unit = ((predict(client, record, rows) - rows["y"]) ** 2).reshape(20, 20).mean(axis=1)
        (result,) = evaluate(client, [record], X=rows)["results"]
        assert result["std_error"] == pytest.approx(stats.sem(by_unit))


def test_a_file_larger_than_memory_is_scored_in_parts(modest):
    X, y = linear_data(40_000, 2)
    records = [fit(modest.client, X[:50], y[:50], alpha=alpha) for alpha in (0, 9)]
    rows = np.c_[X, y].round(3)
    columns = dict(zip(("x0", "x1", "y"), rows.T.tolist(), strict=True))
    text = as_csv(columns | {"unused": ["-" * 400] * len(y)})
    params = {"models": [record["model"] for record in records]}
    reply = modest.client.post("/evaluate", content=text, headers=CSV, params=params).json()
    assert reply["n_samples"] == len(y)
    whole = {"model": records[0]["model"]}
    refusal(modest.client.post("/predict", content=text, headers=CSV, params=whole), 413)
    for record, result in zip(records, reply["results"], strict=True):
        errors = (rows[:, :2] @ record["coefficients"] + record["intercept"] - rows[:, 2]) ** 2
        assert result["risk"] == pytest.approx(errors.mean())
        assert result["std_error"] == pytest.approx(stats.sem(errors))


def test_stored_models_are_scored_unless_they_lack_probabilities(modest):
    rows = (ROOT / "examples/houses.csv").read_bytes()

    def asked(*models, key="all"):
        headers = CSV | {"Authorization": f"Bearer {key}"}
        params = {"models": models}
        return modest.client.post("/evaluate", content=rows, headers=headers, params=params)

    expected = modest.client.post("/predict?model=ridge:1", content=rows, headers=CSV).json()
    (result,) = asked("ridge:1").json()["results"]
    assert result["risk"] == pytest.approx(expected["metrics"]["mse"])
    wait_until(
        lambda: any(
            (line.get("path"), line.get("model")) == ("/evaluate", "ridge:1")
            for line in modest.log()
        ),
        "the log to name the version",
    )
    assert "Fit it again" in refusal(asked("classifier:1"), 422)
    refusal(asked("ridge:1", "absent"), 404)
    refusal(asked("ridge:1", key="some"), 403)
    assert "`models`" in refusal(asked(), 422)


EQUALLY_GOOD = {
    "noisy twins": lambda e, u, v: [(e + 0.3 * u) ** 2, (e + 0.3 * v) ** 2],
    "bias against variance": lambda e, u, _: [(e + 0.5) ** 2, (e + 0.5 * u) ** 2],
    "heavy tails": lambda e, u, v: [(e / u + 0.3) ** 2, (e / u + 0.3 * np.sign(v)) ** 2],
}


@pytest.mark.parametrize("n", [20, 200, 2000])
@pytest.mark.parametrize("pair", EQUALLY_GOOD)
def test_equal_models_are_seldom_called_different(pair, n):
    random, trials, called = np.random.default_rng(0), 1000, 0
    for _ in range(trials):
        losses = np.column_stack(EQUALLY_GOOD[pair](*random.normal(size=(3, n))))
        called += Losses.of(np.arange(n), np.ones(n), losses).against_first(1, 0)[1] != "unclear"
    assert called <= 0.06 * trials


def test_losses_take_bounded_memory_and_keep_their_error(monkeypatch):
    monkeypatch.setattr(paired, "MAX_UNITS", 2000)
    values = np.random.default_rng(0).exponential(size=(20, 1000, 1))
    blocks = [Losses.of(1000 * i + np.arange(1000), np.ones(1000), v) for i, v in enumerate(values)]
    total = sum(blocks[1:], blocks[0])
    assert len(total) <= 2000
    assert total.mean(0).risk == pytest.approx(values.mean())
    assert total.mean(0).std_error == pytest.approx(stats.sem(values.ravel()), rel=0.1)
