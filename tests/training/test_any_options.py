"""Any awkward table with any options gives a whole, usable model or a clear refusal."""

import os
import random
from functools import cache

import numpy as np
import pytest
from pytest import approx

from tests.support.fitting import post

N_CASES = int(os.environ.get("RIDGED_TEST_CASES", "150"))

METHODS = [
    {},
    {},
    {"method": "auto"},
    {"method": "kernel_ridge"},
    *({"kernel": name} for name in ("linear", "polynomial", "laplacian", "chi2")),
    {"kernel": "rbf", "gamma": 0.5},
    {"kernel": "matern", "nu": 0.5, "gamma": 2, "solver": "cg"},
    {"kernel": "rbf", "solver": "nystrom", "n_centers": 5},
    {"kernel": "linear", "solver": "nystrom"},
    {"kernel": "polynomial", "solver": "cg"},
    *({"basis": name, "basis_degree": 2} for name in ("polynomial", "fourier", "wavelet")),
    {"basis": "polynomial"},
    {"loss": "absolute"},
    {"solver": "cg"},
    {"solver": "gd", "max_iter": 50},
    {"solver": "sgd", "max_iter": 5},
    {"solver": "gd", "early_stopping": True, "max_iter": 50},
]
EXTRAS = {
    "alpha": [0, 1e-12, 1, 1e15, [0, 1, 100]],
    "cv": ["none", "loo", 2, 3],
    "fit_intercept": [False],
    "standardize": [False, True],
    "sample_weight": ["weight"],
    "groups": ["shop"],
    "order_by": ["day"],
    "test_size": [0.3],
    "target_transform": ["log1p"],
}


def case(seed):
    choose, draw = random.Random(seed), np.random.default_rng(seed)
    n = choose.choice([1, 2, 3, 6, 25, 25, 60, 350])
    x = draw.normal(size=n)
    columns = {
        "x": x,
        "twin": 2 * x + 1,
        "level": np.full(n, 0.1),
        "huge": 1e12 + 1e9 * draw.random(n),
        "tiny": 1e-9 * draw.random(n),
        "count": draw.integers(3, size=n),
        "gappy": [None if value < -0.5 else value for value in draw.normal(size=n).tolist()],
        "flag": draw.random(n) < 0.5,
        "note": [f"seen on visit {row}" for row in range(n)],
    }
    table = {name: columns[name] for name in choose.sample(list(columns), choose.randint(0, 4))}
    options = choose.choice(METHODS) | {
        name: choose.choice(values) for name, values in EXTRAS.items() if choose.random() < 0.2
    }
    table["shop"] = draw.choice(["a", "b", "c", "d"], n)
    if "order_by" in options or choose.random() < 0.2:
        table["day"] = (
            np.datetime64("2024-01-01") + draw.integers(40, size=n).astype("m8[D]")
        ).astype(str)
    if "sample_weight" in options:
        table["weight"] = draw.choice([0, 1e-6, 1, 1, 1e6], n)
    if choose.random() < 0.5:
        options["ignore"] = ["shop"]
    noisy = np.abs(x + draw.normal(size=n))
    targets = [noisy, noisy, np.full(n, 3.3), np.abs(x), np.c_[noisy, 0 * x, 1e9 * noisy], x > 0]
    return table, choose.choice([*targets, draw.choice(["p", "q", "r"], n)]), options


@pytest.fixture(scope="module")
def reply_to(client):
    @cache
    def fitted(seed):
        table, y, options = case(seed)
        return post(client, "/fit", X=table, y=y, **options)

    return fitted


def test_most_fits_are_accepted(reply_to):
    accepted = sum(reply_to(seed).status_code == 201 for seed in range(N_CASES))
    assert accepted >= 0.55 * N_CASES


@pytest.mark.parametrize("seed", range(N_CASES))
def test_a_fit_is_refused_or_wholly_usable(client, reply_to, seed):
    (table, y, options), reply = case(seed), reply_to(seed)
    assert reply.status_code in (201, 422), (options, reply.text)
    if reply.status_code == 422:
        assert "overflow" not in reply.text, options
        return
    record = reply.json()
    ref, weights = record["model"], {"sample_weight": table["weight"]} if "weight" in table else {}
    assert record["empirical_risk"] >= 0
    assert record["validation"] is None or record["validation"]["risk"] >= 0
    for page in ("", "/coefficients", "/diagnostics"):
        assert client.get(f"/models/{ref}{page}").status_code == 200, (options, page)

    def outputs(ref):
        answer = post(client, "/predict", model=ref, X=table).raise_for_status().json()
        return np.array(answer.get("scores", answer["predictions"]), float)

    again = post(client, "/fit", X=table, y=y, **record["params"])
    assert again.status_code == 201, (record["params"], again.text)
    first = outputs(ref)
    assert outputs(again.json()["model"]) == approx(first, abs=1e-5 * np.abs(first).max() + 1e-12)
    if record["validation"] and not record["classes"]:
        answer = post(client, "/predict", model=ref, X=table, interval=0.8)
        lower, upper = (np.array(answer.json()[side], float) for side in ("lower", "upper"))
        assert ((lower <= first) & (first <= upper)).all()
    assert post(client, f"/models/{ref}/update", X=table, y=y, **weights).status_code in (201, 422)
