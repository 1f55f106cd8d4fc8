"""The standard errors at `/coefficients`."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx

from tests.support.fitting import fit, linear_data, post

X, Y = linear_data(40, 3)
X = X * [1, 1000, 0.001] + [0, 1e5, 0]
WEIGHTS = np.random.default_rng(1).uniform(0.1, 5, len(Y))


def std_errors(client, record):
    """The intercept's first."""
    reply = client.get(f"/models/{record['model']}/coefficients").json()
    first = np.array(reply["intercept_std_error"])[..., None]
    return np.concatenate([first, reply["std_errors"]], axis=-1)


def reference(X, y, weights=1.0):
    return sm.WLS(y, sm.add_constant(X), weights).fit(method="qr").bse


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("weights", [np.ones(len(Y)), WEIGHTS])
def test_without_a_penalty_they_are_those_of_least_squares(client, standardize, weights):
    record = fit(client, X, Y, alpha=0, sample_weight=weights, standardize=standardize)
    assert std_errors(client, record) == approx(reference(X, Y, weights), rel=1e-9)


def test_each_target_has_its_own_on_the_scale_that_is_fitted(client):
    targets = np.exp(np.column_stack([Y, Y**2 / 10]) / 10)
    record = fit(client, X, targets, alpha=0, target_transform="log")
    expected = np.array([reference(X, y) for y in np.log(targets).T])
    assert std_errors(client, record) == approx(expected, rel=1e-8)


def test_copies_count_as_rows_and_so_do_those_of_an_update(client):
    rows = np.r_[0:30, 0:10]
    record = fit(client, X[rows], Y[rows], alpha=0)
    assert std_errors(client, record) == approx(reference(X[rows], Y[rows]), rel=1e-9)
    record = post(client, f"/models/{record['model']}/update", X=X[30:], y=Y[30:]).json()
    rows = np.r_[rows, 30:40]
    assert std_errors(client, record) == approx(reference(X[rows], Y[rows]), rel=1e-9)


def test_a_level_is_set_against_the_mean_of_the_levels(client):
    levels = np.arange(len(Y)) % 4
    table = {"x": X[:, 0], "shop": [f"s{level}" for level in levels]}
    contrasts = np.vstack([np.eye(3), -np.ones(3)])[levels]
    expected = reference(np.column_stack([X[:, 0], contrasts]), Y)
    assert std_errors(client, fit(client, table, Y, alpha=0))[:-1] == approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("shape", "options"),
    [((25, 3), {"basis": "polynomial", "basis_degree": 2}), ((12, 2000), {})],
)
def test_under_a_penalty_they_are_the_spread_of_the_estimates(client, shape, options):
    """The coefficients are linear in the targets, so fitting each unit vector gives that map."""
    X, y = linear_data(*shape)
    options |= {"alpha": 30, "standardize": True, "cv": "none"}
    units = fit(client, X, np.eye(len(y)), **options)
    found = client.get(f"/models/{units['model']}/coefficients").json()
    by_row = np.column_stack([found["intercept"], found["coefficients"]])
    fitted = post(client, "/predict", model=units["model"], X=X).json()["predictions"]
    to_residuals = np.eye(len(y)) - fitted
    noise = np.linalg.norm(to_residuals @ y) / np.linalg.norm(to_residuals)
    expected = noise * np.linalg.norm(by_row, axis=0)
    assert std_errors(client, fit(client, X, y, **options)) == approx(expected, rel=1e-6)


def test_there_are_none_without_residuals_or_for_other_solvers(client):
    for rows, options in ((4, {"alpha": 0, "cv": "none"}), (40, {"solver": "cg", "alpha": 1})):
        record = fit(client, X[:rows], Y[:rows], **options)
        reply = client.get(f"/models/{record['model']}/coefficients").json()
        assert reply.get("std_errors") is None and reply.get("intercept_std_error") is None


@pytest.mark.parametrize("name", ["Norris", "Longley", "Pontius", "NoInt1", "Filip", "Wampler4"])
def test_nist_certifies_them(client, shared_data, name):
    certified = json.loads((shared_data / "nist/certified.json").read_text())[name]
    table = pd.read_csv(shared_data / f"nist/{name}.csv", dtype=str).map(float)
    y, options = table.pop("y").to_numpy(float), {"fit_intercept": certified["intercept"]}
    if (certified["degree"] or 1) > 1:
        options |= {"basis": "polynomial", "basis_degree": certified["degree"]}
    found = std_errors(client, fit(client, table.to_dict("list"), y, alpha=0, **options))
    expected = list(map(float, certified["std_errors"].values()))
    assert found[-len(expected) :] == approx(expected, rel=1e-6 if name == "Filip" else 1e-9, abs=0)
