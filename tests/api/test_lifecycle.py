"""Fit, read, predict, alias and delete, as a client sees them."""

from datetime import UTC, datetime

import numpy as np
import pytest

from tests.support.requests import LINE, constant, fit, new_name, predict, refusal


def test_a_model_lives_through_a_restart_until_it_is_deleted(start_server):
    first = start_server()
    created = first.client.post("/fit", json={"name": "line", **LINE})
    assert (created.status_code, created.headers["location"]) == (201, "/models/line:1")
    assert created.json()["coefficients"] == pytest.approx([2 / 3])
    fit(first.client, constant("line", 7))
    first.client.put("/models/line/aliases/prod", json={"version": 1})
    before = predict(first.client, "line@prod").json()
    assert first.stop() == 0
    assert list(first.temporary.iterdir()) == []

    client = start_server(RIDGED_MODELS_DIR=first.models_dir).client
    assert client.get("/models/line:1").json() == created.json()
    assert predict(client, "line@prod").json() == before
    assert before == {"model": "line:1", "predictions": [pytest.approx(37 / 3)], "warnings": []}
    assert client.get("/models").json() == {
        "models": [{"name": "line", "latest": 2, "versions": [1, 2], "aliases": {"prod": 1}}],
        "next": None,
    }
    client.delete("/models/line/aliases/prod")
    assert client.delete("/models/line?all=true").status_code == 204
    assert client.get("/models").json()["models"] == []
    assert "line" in refusal(predict(client, "line"), 404)


def test_a_name_is_generated_when_none_is_given(client):
    first, second = fit(client, LINE), fit(client, LINE)
    assert first["name"] != second["name"]
    assert predict(client, first["model"]).status_code == 200


def test_true_values_add_the_risk(client):
    model = fit(client, constant(new_name(), 5))["model"]
    reply = client.post("/predict", json={"model": model, "X": [[1], [2]], "y": [4, 8]}).json()
    assert reply["empirical_risk"] == reply["metrics"]["mse"] == pytest.approx((1 + 9) / 2)


def test_the_coefficients_evaluate_the_model_elsewhere(client):
    model = fit(client, LINE)["model"]
    export = client.get(f"/models/{model}/coefficients").json()
    elsewhere = export["intercept"] + 3 * export["coefficients"][0]
    assert predict(client, model).json()["predictions"] == pytest.approx([elsewhere])


def test_batches_of_every_size_give_the_same_numbers(client):
    """These sizes are answered on the event loop, in a thread and in a worker."""
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(60, 3)), rng.normal(size=(35_000, 3))
    kernel = {"kernel": "rbf", "gamma": 0.5, "alpha": 0.1, "fit_intercept": False}
    model = fit(client, {"X": X.tolist(), "y": X[:, 0].tolist(), **kernel})["model"]

    def gram(A):
        return np.exp(-0.5 * ((A[:, None] - X) ** 2).sum(axis=2))

    expected = gram(rows) @ np.linalg.solve(gram(X) + 0.1 * np.eye(60), X[:, 0])
    for size in (1, 2_000, 35_000):
        answered = predict(client, model, rows[:size].tolist()).json()["predictions"]
        np.testing.assert_allclose(answered, expected[:size], atol=1e-8)


def test_a_version_number_is_never_used_twice(client):
    name = new_name()
    for _ in range(2):
        fit(client, constant(name, 0))
    assert client.delete(f"/models/{name}:2").status_code == 204
    assert predict(client, name).json()["model"] == f"{name}:1"
    assert fit(client, constant(name, 0))["version"] == 3
    assert client.delete(f"/models/{name}?all=true").status_code == 204
    assert fit(client, constant(name, 0))["version"] == 4
    assert client.delete(f"/models/{name}:4").status_code == 204
    assert fit(client, constant(name, 0))["version"] == 5


def test_deleting_needs_to_be_meant(client):
    name = new_name()
    fit(client, constant(name, 1))
    assert "all=true" in refusal(client.delete(f"/models/{name}"), 422)
    refusal(client.delete(f"/models/{name}:1?all=true"), 422)
    client.put(f"/models/{name}/aliases/prod", json={"version": 1})
    for target in (f"{name}:1", f"{name}@prod", f"{name}?all=true"):
        assert "prod" in refusal(client.delete(f"/models/{target}"), 409)
    assert predict(client, name).status_code == 200


def test_an_alias_keeps_its_history_until_it_is_removed(client):
    name = new_name()
    path = f"/models/{name}/aliases/prod"
    for value in (1, 2, 3):
        fit(client, constant(name, value))
    refusal(client.get(path), 404)
    began = datetime.now(UTC).replace(microsecond=0)
    for version in (1, 3, 3, 2, 1):
        client.put(path, json={"version": version})
    client.delete(f"/models/{name}:3").raise_for_status()
    reply = client.get(path).json()
    history = reply.pop("history")
    assert reply == {"name": name, "alias": "prod", "version": 1}
    assert [move["version"] for move in history] == [1, 3, 2, 1]
    assert all(began <= datetime.fromisoformat(move["at"]) <= datetime.now(UTC) for move in history)
    client.delete(path)
    refusal(client.get(path), 404)
    client.put(path, json={"version": 2})
    assert [move["version"] for move in client.get(path).json()["history"]] == [2]


def test_an_alias_names_its_previous_version_for_a_rollback(client):
    name = new_name()
    for value in (1, 2):
        fit(client, constant(name, value))
    path = f"/models/{name}/aliases/prod"
    assert client.put(path, json={"version": 1}).json()["previous"] is None
    moved = client.put(path, json={"version": 2}).json()
    assert moved == {"name": name, "alias": "prod", "version": 2, "previous": 1}
    refusal(client.put(path, json={"version": 3}), 404)
    refusal(client.put(path, json={"version": True}), 422)
    refusal(client.put(path, content=b"two"), 400)
    refusal(client.put(f"/models/{name}/aliases/Prod", json={"version": 1}), 422)
    assert predict(client, f"{name}@prod").json()["predictions"] == pytest.approx([2])
    assert client.delete(path).json()["previous"] == 2
    refusal(client.delete(path), 404)
    refusal(predict(client, f"{name}@prod"), 404)


def test_the_list_comes_in_pages(client):
    stem = f"zz{new_name()}"
    for suffix in "abc":
        fit(client, constant(stem + suffix, 0))
    first = client.get("/models", params={"cursor": stem, "limit": 2}).json()
    second = client.get("/models", params={"cursor": first["next"], "limit": 1}).json()
    names = [entry["name"] for entry in first["models"] + second["models"]]
    assert names == [stem + suffix for suffix in "abc"]
    assert "`limit`" in refusal(client.get("/models?limit=0"), 422)


@pytest.mark.parametrize("ref", ["", "../x", "Line", "a:b", "a@", ".locks", "a\n", "a" * 65])
def test_a_malformed_ref_is_refused(client, ref):
    assert "ref" in refusal(predict(client, ref), 422)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"alhpa": 1}, "Did you mean `alpha`?"),
        ({"alpha": -1}, "`alpha` is not valid: should be greater than or equal to 0"),
        ({"gamma": 1}, "`gamma`"),
        ({"name": "../up"}, "`name`"),
        ({"y": [1, 2]}, "`y`"),
        ({"x" * 100_000: 1}, "not an option"),
    ],
)
def test_a_refused_fit_names_the_option_and_stores_nothing(server, change, named):
    name = new_name()
    assert named in refusal(server.client.post("/fit", json={"name": name, **LINE, **change}), 422)
    assert not (server.models_dir / name).exists()


def test_errors_do_not_echo_values(client):
    response = client.post("/fit", json={**LINE, "method": "s3cr3t", "cv": {"s3cr3t": 1}})
    assert "s3cr3t" not in refusal(response, 422)


def test_unknown_routes_and_methods_are_problems_too(client):
    refusal(client.get("/nowhere"), 404)
    wrong_method = client.get("/predict")
    refusal(wrong_method, 405)
    assert wrong_method.headers["allow"] == "POST"
