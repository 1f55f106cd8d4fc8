"""`explain=true`: Shapley values by column, which add up to the prediction."""

from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.support.explaining import (
    brute_force,
    cells,
    explained,
    fit_table,
    mixed_table,
)
from tests.support.fitting import JSON, fit, linear_data, post

TABLE, Y = mixed_table(60)
NEW = mixed_table(3, seed=1)[0].assign(size=[1.5, np.nan, 9], shop=["west", "east", "unseen"])
TARGETS = {
    "number": Y,
    "two targets": np.column_stack([Y, np.log(Y)]),
    "two classes": np.where(np.median(Y) < Y, "high", "low"),
    "three classes": np.array(["a", "b", "c"])[Y.argsort().argsort() // 20],
}
NO_TEXT = ["size", "day", "shop", "member"]


def interacting(n, d, seed=0):
    X = np.random.default_rng(seed).uniform(-1, 1, (n, d))
    y = X[:, 0] * X[:, 1] * (1 + X[:, 2]) + np.sin(2 * X[:, 3:].sum(axis=1) / d**0.5)
    return pd.DataFrame(X).add_prefix("c"), y


@pytest.mark.parametrize(
    ("target", "columns", "options"),
    [
        ("number", list(TABLE), {}),
        ("two targets", list(TABLE), {"solver": "cg", "fit_intercept": False, "alpha": 1}),
        ("number", list(TABLE), {"target_transform": "log"}),
        ("number", list(TABLE), {"loss": "poisson", "alpha": 1}),
        ("two classes", list(TABLE), {}),
        ("three classes", NO_TEXT, {"loss": "logistic", "alpha": 1}),
        ("number", NO_TEXT, {"basis": "polynomial", "basis_degree": 3}),
        ("number", ["size", "shop"], {"basis": "wavelet", "basis_degree": 2}),
        ("number", list(TABLE), {"method": "kernel_ridge"}),
        ("two targets", NO_TEXT, {"kernel": "laplacian", "gamma": 0.2}),
        ("three classes", NO_TEXT, {"kernel": "rbf", "gamma": 0.1}),
        ("number", NO_TEXT, {"method": "kernel_ridge", "order_by": "day"}),
        ("number", ["size"], {"kernel": "rbf", "gamma": 1}),
    ],
)
def test_a_small_table_gives_the_shapley_values(client, target, columns, options):
    table, new, weights = TABLE[columns], NEW[columns], np.linspace(0.5, 3, len(TABLE))
    record = fit_table(client, table, TARGETS[target], sample_weight=weights, **options)
    table = table[[column["name"] for column in record["columns"]]]
    reply, found = explained(client, record, new)
    assert list(reply["contributions"][0]) == list(table)
    for index in (1, 2):
        base, expected = brute_force(client, record, new.iloc[index], table, weights)
        if "classes" in reply:
            own = reply["classes"].index(reply["predictions"][index])
            assert reply["base"][index] == approx(base[own])
            expected = expected[:, own]
        else:
            assert reply["base"] == approx(base.squeeze().tolist())
        assert found[index].ravel() == approx(expected.ravel(), abs=1e-8)


@pytest.mark.parametrize("options", [{}, {"solver": "cg", "cv": "none", "alpha": 1}])
def test_a_linear_model_counts_from_the_mean_of_all_its_rows(client, options):
    X, y = linear_data(4000, 20)
    X[:, 0] += 1e9
    weights = np.random.default_rng(0).exponential(size=len(y))
    record = fit(client, X, y, sample_weight=weights, **options)
    reply, found = explained(client, record, pd.DataFrame(X[:5]).add_prefix("x"))
    assert found == approx((X[:5] - np.average(X, 0, weights)) * record["coefficients"], abs=1e-5)
    assert reply["base"] == approx(np.average(y, weights=weights), abs=1e-5)


@pytest.fixture(scope="module")
def sampled(client):
    """Too many sets to evaluate them all."""
    table, y = interacting(270, 7)
    return fit_table(client, table, y, kernel="rbf", gamma=0.1, alpha=0.01), table


def test_an_estimate_is_close(client, sampled):
    (record, table), new = sampled, interacting(1, 7, seed=1)[0]
    expected = brute_force(client, record, new.iloc[0], table)[1].ravel()
    error = explained(client, record, new)[1][0] - expected
    assert 1e-6 < np.linalg.norm(error) < 0.03 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": "rbf", "gamma": 0.2, "solver": "local", "alpha": 0.1, "cv": "none"},
        {"loss": "poisson", "alpha": 1, "cv": "none"},
    ],
)
def test_a_sample_stands_for_a_table_that_is_sorted(client, options):
    table, y = interacting(2600, 3)
    table = table.assign(c1=np.sort(table.c1) ** 3)
    y = np.exp(table.c0 + table.c1 + y / 3).to_numpy()
    record, new = fit_table(client, table, y, **options), table.iloc[[-1]]
    expected = brute_force(client, record, new.iloc[0], table[::2])[1].ravel()
    error = explained(client, record, new)[1][0] - expected
    assert np.linalg.norm(error) < 0.1 * np.linalg.norm(expected)


def test_a_row_is_explained_the_same_in_any_batch(client, sampled):
    record, new = sampled[0], interacting(40, 7, seed=2)[0]
    new.iloc[1, 0] = 1e30  # beyond float32's squares
    together = explained(client, record, new)[1]
    assert explained(client, record, new[3:4])[1][0] == approx(together[3], abs=1e-12)
    assert explained(client, record, new[2::-1])[1][::-1] == approx(together[:3], abs=1e-12)


def test_many_columns_under_a_link_are_estimated_closely(client):
    table, y = interacting(150, 9)
    record = fit_table(client, table, y > 0, loss="logistic", alpha=1)
    reply, found = explained(client, record, table[:1])
    expected = brute_force(client, record, table.iloc[0], table)[1]
    expected = expected[:, reply["classes"].index(reply["predictions"][0])]
    assert np.linalg.norm(found[0] - expected) < 0.05 * np.linalg.norm(expected)


def test_a_threshold_decides_which_class_is_explained(client):
    record = fit_table(client, TABLE[NO_TEXT], TARGETS["two classes"])
    first, second = (explained(client, record, NEW, threshold=t)[1] for t in (1, 0))
    assert first == approx(-second) and np.abs(first).max() > 0.01


def test_an_update_moves_the_background(client):
    table, y = TABLE[NO_TEXT], Y
    more = table[:25].assign(size=table["size"][:25] + 1)
    for options in ({}, {"target_transform": "log"}):
        first = fit_table(client, table, y, **options)
        record = post(client, f"/models/{first['model']}/update", X=cells(more), y=y[:25]).json()
        base, expected = brute_force(client, record, NEW.iloc[0], pd.concat([table, more]))
        reply, found = explained(client, record, NEW)
        assert reply["base"] == approx(base[0]) and found[0] == approx(expected.ravel())


def test_a_precomputed_kernel_is_a_sum_over_its_values(client):
    X, y = linear_data(20, 3)
    K = X @ X.T
    record = fit(client, K, y, kernel="precomputed", alpha=1)
    dual = client.get(f"/models/{record['model']}/coefficients").json()["dual_coefficients"]
    found = explained(client, record, pd.DataFrame(K[:2]).add_prefix("x"))[1]
    assert found == approx((K[:2] - K.mean(axis=0)) * dual)


def test_a_constant_has_no_contributions(client):
    reply, _ = explained(client, fit_table(client, TABLE[NO_TEXT], Y, features=[]), NEW)
    assert reply["contributions"] == [{}] * len(NEW)


@pytest.mark.parametrize("target", ["two targets", "two classes"])
def test_every_format_gives_the_same(client, target):
    record = fit_table(client, TABLE[["size", "shop"]], TARGETS[target])
    new = NEW[["size", "shop"]].dropna()
    reply, found = explained(client, record, new)
    ends = [f"_{name}" for name in record["targets"]] if target == "two targets" else [""]
    names = [f"contribution_{column}{end}" for column in new for end in ends]
    base = np.broadcast_to(np.reshape(reply["base"], (-1, len(ends))), (len(new), len(ends)))
    request = {"model": record["model"], "X": cells(new), "explain": True}
    for accept, read in (
        ("text/csv", pd.read_csv),
        ("application/vnd.apache.arrow.file", pd.read_feather),
    ):
        answered = client.post("/predict", json=request, headers=JSON | {"Accept": accept})
        table = read(BytesIO(answered.content))
        assert table[names].to_numpy() == approx(found.reshape(len(new), -1))
        assert table[[f"base{end}" for end in ends]].to_numpy() == approx(base)

    inputs = [
        {"name": name, "datatype": kind, "shape": [len(new)], "data": new[name].tolist()}
        for name, kind in (("size", "FP64"), ("shop", "BYTES"))
    ]
    body = {"inputs": inputs, "parameters": {"explain": True}}
    tensors = client.post(f"/v2/models/{record['model']}/infer", json=body).json()["outputs"]
    tensor = next(each for each in tensors if each["name"] == "contributions")
    assert np.reshape(tensor["data"], tensor["shape"]) == approx(found)


def test_too_many_rows_are_refused_with_the_limit(client, sampled):
    X = np.zeros((60_000, 7))
    reply = post(client, "/predict", model=sampled[0]["model"], X=X, explain=True)
    assert reply.status_code == 413
    assert "`explain` takes at most" in reply.json()["detail"]
