"""A kernel on a learned input map, through the service."""

import numpy as np
import pytest
from pytest import approx

from tests.support.fitting import (
    answer,
    fit,
    linear_data,
    predict,
    risk_ratio,
    smooth_data,
    warning_codes,
)

LEARNED = {"method": "kernel_ridge"}
NOISE = 0.01  # the variance of that in `smooth_data`
MATERNS = [[1], [1, 1], [1, 1, 1 / 3], [1, 1, 2 / 5, 1 / 15]]


def mapped(input_map, X):
    part = {name: np.array(values) for name, values in input_map.items()}
    values = X[:, part["numbers"]]
    if "partners" in part:
        values = values - part["ratios"] * X[:, part["partners"]]
    ramps = np.clip(values[:, :, None] - part["starts"], 0, part["widths"])
    warps = (ramps * part["slopes"]).sum(axis=2)
    return warps @ part["warped"] + X @ part["linear"] - part["origin"]


def blend(basis, Z, centres):
    if basis["name"] == "sum":
        Zs, parts = (np.split(A, basis["bounds"][1:-1], axis=1) for A in (Z, centres))
        return np.tensordot(
            basis["weights"], list(map(blend, basis["terms"], Zs, parts, strict=True)), 1
        )
    r = np.sqrt(basis["gamma"]) * np.linalg.norm(Z[:, None] - centres, axis=2)
    terms = zip(basis["shares"], MATERNS, strict=True)
    return sum(share * np.polyval(p[::-1], r) for share, p in terms) * np.exp(-r)


def leaf_shares(leaves, Z):
    n_planes, weights = len(leaves["offsets"]), {}

    def descend(node, squared_gap):
        if node >= n_planes:
            weights[node] = np.maximum(1 - np.sqrt(squared_gap) / leaves["margins"][node], 0) ** 2
            return
        along = Z @ leaves["normals"][node] - leaves["offsets"][node]
        negative, positive = leaves["children"][node]
        descend(negative, squared_gap + np.maximum(along, 0) ** 2)
        descend(positive, squared_gap + np.minimum(along, 0) ** 2)

    descend(0, np.zeros(len(Z)))
    by_leaf = np.array([weights[node] for node in sorted(weights)])
    return by_leaf / by_leaf.sum(axis=0)


def evaluated(exported, X):
    """The predictions for one target, from `/coefficients` alone."""
    Z, link = mapped(exported["basis"]["input_map"], X), exported["link"]
    terms = blend(exported["basis"], Z, np.array(exported["centers"]))
    terms *= exported["dual_coefficients"]
    scores = terms.sum(axis=1)
    if leaves := exported.get("leaves"):
        sums = np.add.reduceat(terms, leaves["bounds"][:-1], axis=1) + leaves["intercepts"]
        scores = (leaf_shares(leaves, Z).T * sums).sum(axis=1)
    values = scores + exported["intercept"]
    if link["name"] == "box_cox":
        (power,), (shift,), (gain,) = link["power"], link["shift"], link["gain"]
        smeared = values + np.array(link["offsets"])
        inverse = np.maximum(1 + power * smeared, 0) ** (1 / power) if power else np.exp(smeared)
        values = gain * inverse.mean(axis=0) - shift
    return values if link["floor"] is None else np.maximum(values, link["floor"])


def new_risk(client, record, X, y):
    return answer(client, record, X, y=y)["empirical_risk"]


def cut(table, rows):
    return {name: column[rows] for name, column in table.items()}


@pytest.mark.parametrize(
    "n, skewed, solver", [(300, False, "direct"), (300, True, "direct"), (4200, False, "local")]
)
def test_the_coefficients_and_the_params_each_repeat_the_model(client, n, skewed, solver):
    X, y = smooth_data(n)
    y = np.exp(2 * y - 10) if skewed else y - 5
    new = np.r_[X[:20], 1.5 * smooth_data(80, seed=1)[0]]
    record = fit(client, X, y, **LEARNED)
    exported = client.get(f"/models/{record['model']}/coefficients").json()
    assert record["solver"].items() >= {"name": solver, "exact": solver == "direct"}.items()
    assert exported["link"]["name"] == ("box_cox" if skewed else "identity")
    assert solver == "direct" or len(exported["leaves"]["intercepts"]) > 2
    expected = predict(client, record, new)
    # A leaf's centres are written with the digits of float32.
    assert evaluated(exported, new) == approx(expected, abs=2e-5 if solver == "local" else 1e-6)
    assert predict(client, fit(client, X, y, **record["params"]), new) == approx(expected, abs=1e-6)


def test_a_second_term_finds_fine_detail_beside_a_broad_shape(client):
    """One metric must choose between the ripples in one column and the others' smooth effect."""
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (1000, 5))
    y = 2 * np.sin(X[:, 1] + X[:, 2]) * np.cos(X[:, 3]) + X[:, 4] ** 2
    y += 0.5 * np.sin(13 * X[:, 0]) + 0.1 * random.normal(size=1000)
    record = fit(client, X[:500], y[:500], **LEARNED)
    exported = client.get(f"/models/{record['model']}/coefficients").json()
    assert exported["basis"]["name"] == "sum"
    assert new_risk(client, record, X[500:], y[500:]) < 2 * NOISE
    assert evaluated(exported, X[500:]) == approx(predict(client, record, X[500:]), abs=1e-6)


def test_the_difference_of_two_nearly_equal_columns_is_seen(client):
    random = np.random.default_rng(0)
    start, length = random.uniform(0, 1e4, 600), random.uniform(-3, 3, 600)
    X, y = np.c_[start, start + length], np.abs(length) + 0.1 * random.normal(size=600)
    record = fit(client, X[:300], y[:300], **LEARNED)
    exported = client.get(f"/models/{record['model']}/coefficients").json()
    assert new_risk(client, record, X[300:], y[300:]) < 0.1 * y.var()
    assert evaluated(exported, X[300:]) == approx(predict(client, record, X[300:]), abs=1e-6)


def test_rows_of_little_weight_do_little_harm(client):
    X, y = smooth_data(900)
    is_wild = np.arange(400) % 2 == 0
    spoilt = y[:400] + is_wild * np.random.default_rng(1).normal(0, 3, 400)
    record = fit(client, X[:400], spoilt, sample_weight=np.where(is_wild, 1e-3, 1), **LEARNED)
    assert new_risk(client, record, X[400:], y[400:]) < 2 * NOISE


def test_each_of_several_targets_is_learned_whatever_its_unit(client):
    X, y = smooth_data(900)
    other = np.cos(2 * X[:, 2]) + 0.1 * np.random.default_rng(1).normal(size=900)
    Y = np.c_[y, 1e6 * other]
    errors = predict(client, fit(client, X[:400], Y[:400], **LEARNED), X[400:]) - Y[400:]
    assert (np.square(errors).mean(axis=0) < 2.5 * NOISE * np.array([1, 1e12])).all()


@pytest.mark.parametrize(
    "option, method", [({"groups": "shop"}, "group_kfold"), ({"order_by": "shop"}, "forward")]
)
def test_it_validates_by_groups_and_through_time(client, option, method):
    X, y = smooth_data(900)
    table = {"a": X[:, 0], "b": X[:, 1], "shop": np.arange(900) // 10}
    record = fit(client, cut(table, slice(400)), y[:400], features=["a", "b"], **option, **LEARNED)
    risk = new_risk(client, record, cut(table, slice(400, None)), y[400:])
    assert record["validation"]["method"] == method
    assert risk < 2 * NOISE
    assert record["validation"]["risk"] == approx(risk, rel=0.35)


def dates(random, n):
    days = random.integers(730, size=n)
    return (np.datetime64("2022-01-03") + days.astype("m8[D]")).astype(str), np.where(
        days % 7 < 5, -1.0, 1.0
    )


def reviews(random, n):
    is_good = random.random(n) < 0.5
    words = np.where(is_good, "lovely and fresh", "stale, never again")
    notes = [f"visit {random.integers(10**6)} was {said}" for said in words]
    return np.array(notes), np.where(is_good, 1.0, -1.0)


def shops(random, n):
    shop = random.integers(60, size=n)
    return np.char.add("shop ", shop.astype(str)), np.where(shop % 2, 1.0, -1.0)


@pytest.mark.parametrize("make, kind", [(dates, "date"), (reviews, "text"), (shops, "category")])
def test_a_column_of_any_type_may_turn_the_slope_of_a_number(client, make, kind):
    """Neither column tells anything alone, so a sum of effects leaves all the variance."""
    random = np.random.default_rng(0)
    (cells, slope), x = make(random, 1200), random.uniform(-2, 2, 1200)
    table, y = {"x": x, "other": cells}, slope * x + 0.1 * random.normal(size=1200)
    record = fit(client, cut(table, slice(900)), y[:900], **LEARNED)
    assert {"name": "other", "type": kind} in record["columns"]
    assert new_risk(client, record, cut(table, slice(900, None)), y[900:]) < 0.05 * y.var()


def test_noise_validates_at_the_baseline(client):
    ratios = []
    for random in map(np.random.default_rng, range(8)):
        record = fit(client, random.normal(size=(200, 20)), random.normal(size=200), **LEARNED)
        ratios.append(risk_ratio(record))
    assert 0.98 < np.mean(ratios) < 1.1


def test_units_do_not_matter_among_nearly_equal_columns(client):
    X, y = smooth_data(150)
    X[:, 2] = X[:, 1] + X[:, 2] / 50
    changed = X * [1000, 1e-3, 1] + 7
    expected = 50 * predict(client, fit(client, X, y, **LEARNED), X)
    found = predict(client, fit(client, changed, 50 * y, **LEARNED), changed)
    assert found == approx(expected, rel=1e-5)


@pytest.mark.parametrize("n, constant", [(2, ""), (3, ""), (30, "X"), (30, "y"), (30, "Xy")])
def test_next_to_no_data_predicts_near_the_mean(client, n, constant):
    X, y = smooth_data(n, 2)
    X, y = (A * 0 + 3 if name in constant else A for name, A in (("X", X), ("y", y)))
    predictions = predict(client, fit(client, X, y, **LEARNED), X + 1)
    assert (np.abs(predictions - y.mean()) <= 2 * np.ptp(y) + 1e-9).all()


@pytest.mark.parametrize("seed", range(4))
def test_auto_is_suggested_for_a_curved_table_only(client, seed):
    curved = smooth_data(400, seed=seed)
    assert "try_auto" in warning_codes(fit(client, *curved))
    assert "try_auto" not in warning_codes(fit(client, *curved, method="ridge"))
    assert "try_auto" not in warning_codes(fit(client, *linear_data(400, 5, seed)))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_auto_is_suggested_for_classes_only_if_their_borders_are_curved(client, n_classes):
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 4))
    straight = (4 * X[:, :n_classes] + random.gumbel(size=(1000, n_classes))).argmax(axis=1)
    curved = np.digitize(X[:, 0] * X[:, 1], [0, 0.5][: n_classes - 1])
    for classes, is_suggested in ((straight, False), (curved, True)):
        record = fit(client, X, classes, task="classification")
        assert ("try_auto" in warning_codes(record)) == is_suggested


def test_auto_is_not_suggested_for_what_is_left_of_an_exact_fit(client):
    X = np.random.default_rng(0).normal(size=(400, 3))
    assert "try_auto" not in warning_codes(fit(client, X, X @ [1, 2, 3] + 1e-7 * X[:, 0] ** 2))
