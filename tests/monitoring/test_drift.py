"""`/drift` through HTTP, and its false alarms and power in seeded simulations."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from app.model.drift import Watch
from app.system.monitor import Monitor
from app.tables.io.parts import HeldPart
from app.tables.table import Dataset, Table
from app.training.fit import train
from app.training.options import FitOptions
from tests.support.fitting import fit, post, warning_codes
from tests.support.requests import as_csv, metric, refusal
from tests.support.server import ROOT, wait_until

CSV = {"Content-Type": "text/csv"}
SIZES = (20, 200, 2000, 20_000)
WORDS = np.array([f"{i * 7919:x}word"[:6] for i in range(2000)])


def numbers(random, n):
    return {
        "centred": random.normal(size=n),
        "area": random.normal(100, 30, n),
        "skewed": random.lognormal(0, 1, n),
        "tied": random.integers(1, 6, n) * 1.0,
        "often_zero": random.exponential(5, n) * (random.random(n) < 0.6),
    }


def mixed(random, n):
    rows = numbers(random, n) | {
        "wild": random.standard_cauchy(n),
        "gappy": np.where(random.random(n) < 0.1, np.nan, random.random(n)),
        "flag": random.random(n) < 0.1,
        "rare_levels": np.char.add("level ", np.minimum(random.zipf(1.6, n), 400).astype(str)),
        "day": (np.datetime64("2024-01-01") + random.integers(0, 700, n).astype("m8[D]")).astype(
            str
        ),
    }
    return rows | {"y": rows["centred"] + rows["tied"] + random.normal(size=n)}


def wide(random, n):
    return {f"x{j}": random.normal(size=n) for j in range(60)} | {"y": random.normal(size=n)}


def curved(random, n):
    a, b, c, noise = random.normal(size=(4, n))
    return {"a": a, "b": b, "c": c, "y": np.sin(2 * a) + noise}


def classes(random, n):
    rows = curved(random, n)
    return rows | {"y": np.array(list("pqr"))[np.digitize(rows["a"] + rows["y"], [-1, 1])]}


def texts(random, n):
    words = WORDS[random.zipf(1.2, (n, 6)) % len(WORDS)]
    return {"note": np.array(list(map(" ".join, words))), "y": random.normal(size=n)}


def grouped(random, n):
    group = np.arange(n) // 20
    level = random.normal(size=group[-1] + 1)[group]
    return {"group": group, "level": level, "y": level + random.normal(size=n)}


def trained(rows, **options):
    parts = [HeldPart(Dataset(Table.from_columns(rows)))]
    return train(parts, FitOptions(target="y", **options), Monitor(2**32))


def watched(model, rows):
    watch = Watch("model:1", model)
    watch.add(Dataset(rows if isinstance(rows, Table) else Table.from_columns(rows)))
    return watch.drift()


# How rows are drawn, how many of them train, and the options of the fit.
SETTINGS = [
    (mixed, 25, {"types": {"rare_levels": "category"}}),
    (mixed, 2000, {}),
    (wide, 70, {"alpha": 0}),
    (curved, 200, {"kernel": "rbf", "gamma": 3, "alpha": 1e-3}),
    (curved, 200, {"kernel": "rbf", "gamma": 20, "alpha": 1e-3, "cv": "none"}),
    (classes, 100, {}),
    (texts, 40, {"types": {"note": "text"}, "alpha": 1}),
    (grouped, 600, {"groups": "group", "alpha": 1}),
]
TRIALS = 16


def test_undrifted_samples_seldom_raise_an_alarm():
    """Each trial has its own training rows, since their luck counts too."""
    random = np.random.default_rng(0)
    alarms = np.full((len(SETTINGS), TRIALS, len(SIZES)), np.nan)
    for raised, (draw, n_training, options) in zip(alarms, SETTINGS, strict=True):
        large = {size: Table.from_columns(draw(random, size)) for size in SIZES[2:]}  # read once
        for trial in range(TRIALS):
            model = trained(rows := draw(random, n_training), **options)
            assert trial or not watched(model, rows).drifted
            for at, size in enumerate(SIZES[:-1] if trial % 4 else SIZES):
                raised[trial, at] = watched(model, large.get(size) or draw(random, size)).drifted
    assert np.nanmean(alarms, axis=(0, 1)).max() <= 0.06
    # One setting has few trials, so it may be two standard errors above that.
    assert np.nanmean(alarms, axis=(1, 2)).max() <= 0.06 + 2 * np.sqrt(0.06 * 0.94 / TRIALS)


@pytest.mark.parametrize(("n_training", "n_others"), [(25, 0), (40, 60), (3000, 0)])
def test_a_column_in_other_units_is_always_caught(n_training, n_others):
    random = np.random.default_rng(0)

    def draw(n):
        return numbers(random, n) | {f"x{j}": random.normal(size=n) for j in range(n_others)}

    for _ in range(5):
        model = trained(draw(n_training) | {"y": random.normal(size=n_training)})
        for n in SIZES[:2]:
            for scale, shift in ((1000, 0), (0.001, 0), (100, 0), (0.01, 0), (1, 273.15)):
                rows = {name: scale * values + shift for name, values in draw(n).items()}
                assert all(column.drifted for column in watched(model, rows).columns[:5])


def drift(client, record, rows, **options):
    reply = post(client, f"/models/{record['model']}/drift", X=rows, **options)
    return reply.raise_for_status().json()


def drifted(reply):
    assert reply["drifted"] == any(e["drifted"] for e in [*reply["columns"], reply["predictions"]])
    return {column["name"]: column for column in reply["columns"] if column["drifted"]}


def test_each_kind_of_change_is_laid_at_its_own_column(client):
    random = np.random.default_rng(0)

    def draw(n):
        return mixed(random, n) | {"note": texts(random, n)["note"]}

    record, rows = fit(client, draw(800), target="y", types={"note": "text"}), draw(400)
    reply = drift(client, record, rows)
    assert (reply["model"], reply["n_samples"], reply["drifted"]) == (record["model"], 400, False)
    assert [c["name"] for c in reply["columns"]] == [c["name"] for c in record["columns"]]
    quarter = np.arange(400) % 4 == 0
    changes = {
        "area": np.where(quarter, np.nan, rows["area"]),
        "centred": rows["centred"] + 0.6,
        "skewed": np.where(quarter, 1e4, rows["skewed"]),
        "flag": quarter | rows["flag"],
        "rare_levels": np.where(quarter, "new", "level 1"),
        "day": np.full(400, "2025-06-01"),
        "note": np.full(400, "quite another language"),
    }
    found = drifted(drift(client, record, rows | changes))
    assert found.keys() == changes.keys()
    shares = found["area"]["missing"], found["skewed"]["outside"], found["rare_levels"]["outside"]
    assert shares == (0.25, 0.25, 0.25)
    assert found["centred"]["psi"] == pytest.approx(0.6**2, rel=0.35)  # that of two normals
    assert "few_rows" in warning_codes(drift(client, record, {k: v[:1] for k, v in rows.items()}))


def test_a_column_of_ones_and_blanks_is_watched_and_rows_may_come_alone(client):
    record = fit(client, {"mark": [1, None] * 50}, [3, 0] * 50, types={"mark": "number"})
    for n_ones, expected in ((50, False), (10, True)):
        rows = [{"mark": 1}] * n_ones + [{"mark": None}] * (100 - n_ones)
        (column,) = client.post(f"/models/{record['model']}/drift", json=rows).json()["columns"]
        assert (column["drifted"], column["missing"]) == (expected, (100 - n_ones) / 100)


def test_the_psi_is_the_textbook_one(client):
    old, new = np.arange(1000.0), np.linspace(0, 1, 500) ** 2 * 999
    reply = drift(client, fit(client, old[:, None], old), new[:, None])
    shares = np.histogram(new, np.arange(-0.5, 1000, 100))[0] / 500
    expected = (shares - 0.1) @ np.log(shares / 0.1)
    assert reply["columns"][0]["psi"] == pytest.approx(expected, rel=1e-3)
    assert reply["predictions"]["psi"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"target": "y"},
        {"target": ["noise", "y"]},
        {"target": "sign"},
        {"target": "y", "kernel": "rbf", "gamma": 0.1, "alpha": 0.01, "solver": "local"},
    ],
    ids=str,
)
def test_the_predictions_show_columns_that_have_come_apart(client, options):
    common, a, b, noise = np.random.default_rng(0).normal(size=(4, 300))
    a, b = common + 0.2 * a, common + 0.2 * b
    y = a - b + 0.02 * noise
    rows = {"a": a, "b": b, "y": y, "noise": noise, "sign": y > 0}
    record = fit(client, rows, features=["a", "b"], **options)
    assert not drift(client, record, rows)["drifted"]
    reply = drift(client, record, {"a": a, "b": b[::-1]})
    assert reply["predictions"]["drifted"] and not drifted(reply)


def test_a_prediction_that_overflows_is_drift(client):
    x = np.linspace(1, 2, 50)[:, None]
    record = fit(client, x, np.exp(x[:, 0]), target_transform="log")
    assert drift(client, record, 1e6 * x)["predictions"]["drifted"]


def test_a_forecast_may_move_on_but_not_far(client):
    random, t = np.random.default_rng(0), np.arange(330.0)
    rows = {"t": t, "x": random.normal(size=330), "y": t + random.normal(size=330)}
    record = fit(client, {k: v[:300] for k, v in rows.items()}, target="y", order_by="t")
    later = {name: values[300:] for name, values in rows.items()}
    assert not drift(client, record, later)["drifted"]
    assert drifted(drift(client, record, later | {"t": 24 * t[300:]})).keys() == {"t"}


def test_weights_and_updates_are_part_of_what_is_usual(client):
    x, moved = np.random.default_rng(0).normal([[0], [9]], 1, (2, 600))
    rows = {"x": x, "w": np.where(x > 0, 9, 1), "y": x}
    weighted = fit(client, rows, target="y", sample_weight="w")
    assert not drift(client, weighted, rows)["drifted"]
    assert drift(client, weighted, rows, sample_weight=np.ones(600))["drifted"]
    first = fit(client, x[:20, None], x[:20])
    later = post(client, f"/models/{first['model']}/update", X=moved[:, None], y=moved).json()
    assert drift(client, first, 9 + x[:, None])["drifted"]
    assert not drift(client, later, 9 + x[:, None])["drifted"]


def test_a_file_larger_than_memory_is_watched_in_parts(modest):
    x = np.random.default_rng(0).random(40_000).round(4)
    record = fit(modest.client, {"x": x[:500]}, x[:500])
    x[-4_000:] += 10
    (modest.data_dir / "moved.csv").write_bytes(
        as_csv({"x": x.tolist(), "unused": ["-" * 400] * len(x)})
    )
    reply = modest.client.post(f"/models/{record['model']}/drift?source=moved.csv").json()
    assert reply["n_samples"] == len(x)
    assert drifted(reply)["x"]["outside"] == pytest.approx(0.1)


def test_a_stored_model_without_a_sample_says_to_fit_again(modest):
    rows = (ROOT / "examples/new.csv").read_bytes()
    reply = modest.client.post("/models/ridge:1/drift", content=rows, headers=CSV)
    assert "Fit it again" in refusal(reply, 422)
    headers = CSV | {"Authorization": "Bearer some"}
    refusal(modest.client.post("/models/ridge:1/drift", content=rows, headers=headers), 403)


def test_a_stored_kernel_model_is_checked_against_its_centres(modest):
    rows = pl.read_csv(ROOT / "examples/houses.csv").to_dict(as_series=False)
    reply = drift(modest.client, {"model": "matern:1"}, rows)
    assert not reply["drifted"] and "partly_checked" in warning_codes(reply)
    rows["area_m2"] = [10.764 * area for area in rows["area_m2"]]
    assert drifted(drift(modest.client, {"model": "matern:1"}, rows)).keys() == {"area_m2"}


def test_without_a_sample_categories_are_checked_by_their_frequencies():
    levels = np.array(list("aabbc"))[np.arange(200) % 5]
    model = replace(trained({"level": levels, "y": np.arange(200.0)}), background=None)
    assert not watched(model, {"level": levels[:50]}).drifted
    found = watched(model, {"level": np.full(50, "c")})
    assert found.drifted and found.predictions.psi is None
    assert [each.code for each in found.warnings] == ["partly_checked"]


def test_only_predictions_are_counted_and_the_log_names_the_version(modest):
    client, rows = modest.client, [[1], [2], [1000]]
    record = fit(client, [[0], [1], [2], [3]], [0, 1, 2, 4], name="counted")
    drift(client, record, rows)
    post(client, "/predict", model="counted", X=rows).raise_for_status()
    assert metric(client, "ridged_predictions_total", model="counted") == 3
    assert metric(client, "ridged_unusual_rows_total", model="counted") == 1
    paths = {"/fit", "/predict", "/models/counted:1/drift"}
    wait_until(
        lambda: (
            {line["path"] for line in modest.log() if line.get("model") == "counted:1"} == paths
        ),
        "the log to name the version",
    )


def test_a_skipped_row_counts_once_in_however_many_blocks(modest):
    record = fit(modest.client, {"x": [0, 1, 2]}, np.arange(300).reshape(3, 100), alpha=1)
    rows = {"file": ("rows.csv", b"x,z\n1,2\n\n" + b"1,2\n" * 5000)}
    reply = modest.client.post(f"/models/{record['model']}/drift", files=rows).json()
    assert [each["message"] for each in reply["warnings"]] == ["Skipped 1 blank row."]
