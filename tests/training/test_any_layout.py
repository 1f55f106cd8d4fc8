"""One file, many files and a stream of the same rows give the same model and warnings."""

import random
from dataclasses import replace
from itertools import product
from unittest.mock import Mock, patch

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from app.requests.payload import Payload
from app.system.monitor import Monitor
from app.tables.io.source import resolve_source
from app.training.fit import train
from app.training.options import FitOptions

MEMORY = 1 << 32
SPLITS = [{}, {"groups": "shop"}, {"order_by": "day"}, {"groups": "shop", "order_by": "day"}]
CASES = [
    *SPLITS * 3,
    {"basis": "polynomial", "basis_degree": 2, "groups": "shop"},
    {"loss": "huber"},
    {"kernel": "rbf", "gamma": 0.3, "order_by": "day"},
    {"kernel": "rbf", "gamma": 0.3, "solver": "nystrom", "n_centers": 30, "tol": 1e-10},
    {"method": "auto", "groups": "shop"},
]
EXTRAS = {"cv": 3, "test_size": 0.2, "sample_weight": "weight"}


def sales(n, seed):
    """Written day first, which the last rows' dates do not show."""
    draw = np.random.default_rng(seed)
    days = pd.Timestamp("2024-03-10") - pd.to_timedelta(np.arange(n)[::-1] * 40 // n, "D")
    price, stock = draw.uniform(1, 9, n).round(2), draw.integers(50, size=n)
    shop = np.arange(n) * 9 // n + draw.integers(3, size=n)
    y = (20 + np.sin(price) + stock / 20 + draw.normal(size=n)).round(2)
    table = pd.DataFrame({"shop": [f"shop {k}" for k in shop], "day": days.strftime("%d/%m/%Y")})
    return table.assign(price=price, stock=stock, weight=draw.integers(1, 4, n), y=y)


def with_total(table):
    total = {"shop": "Total", **table[["price", "stock", "weight", "y"]].sum().round(2)}
    return pd.concat([table.astype(object), pd.DataFrame([total], dtype=object)])


def layouts(folder, table, n_files, options):
    """The parts of one file, whole and as a stream; then those of many files, likewise."""
    table.to_csv(folder / "all.csv", index=False)
    for k, rows in enumerate(np.array_split(np.arange(len(table)), n_files)):
        table.iloc[rows].to_csv(folder / f"part{k}.csv", index=False)
    found = []
    with patch("app.requests.payload.PARTITION_BYTES", (folder / "all.csv").stat().st_size // 4):
        for pattern, streamed in product(["all.csv", "part*"], [False, True]):
            given = {"files": resolve_source(pattern, folder), "at_once": 0 if streamed else np.inf}
            parts = Payload(b"", None, {}).parts(None, options, Mock(memory=MEMORY), **given)
            assert (len(parts) > 1) == streamed
            found.append([replace(part, keep=True) for part in parts])  # which saves parsing again
    return found


def assert_same_from_every_layout(folder, table, n_files, tolerance=1e-6, **given):
    options = FitOptions(target="y", **given)
    all_parts = layouts(folder, table, n_files, options)
    rows = all_parts[0][0].read().X
    first, *others = (train(parts, options, Monitor(MEMORY)) for parts in all_parts)
    expected = first.record
    for model in others:
        found = model.record
        assert sorted(w.code for w in found.warnings) == sorted(w.code for w in expected.warnings)
        assert (found.n_samples, found.columns) == (expected.n_samples, expected.columns)
        assert found.params["alpha"] == approx(expected.params["alpha"], rel=tolerance)
        assert found.validation.method == expected.validation.method
        assert found.validation.n_samples == expected.validation.n_samples
        assert found.validation.risk == approx(expected.validation.risk, rel=tolerance)
        assert not expected.test or found.test.risk == approx(expected.test.risk, rel=tolerance)
        assert model.predict(rows).scores == approx(first.predict(rows).scores, rel=tolerance)
    return expected


@pytest.mark.parametrize("seed", range(len(CASES)))
def test_the_layout_of_the_rows_changes_nothing(tmp_path, seed):
    choose = random.Random(seed)
    extras = {name: value for name, value in EXTRAS.items() if choose.random() < 0.3}
    table = sales(choose.choice([150, 240]), seed)
    table.loc[5::23, "price"] = np.nan
    if choose.random() < 0.5:
        table.loc[7::41, "y"] = np.nan
    if choose.random() < 0.5:
        table = pd.concat([table, table[-50:]])
    labelled = table["y"].count()
    if choose.random() < 0.5:
        table = with_total(table)
    options = CASES[seed] | extras
    record = assert_same_from_every_layout(tmp_path, table, choose.randint(2, 6), **options)
    assert record.test or record.n_samples == labelled


def test_copies_in_another_file_do_not_flatter(tmp_path):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 51)))
    noise.columns = [*(f"x{j}" for j in range(50)), "y"]
    record = assert_same_from_every_layout(tmp_path, pd.concat([noise, noise]), 2)
    assert record.validation.risk > 0.85 * record.baseline_risk
    assert "repeated_rows" in [warning.code for warning in record.warnings]


def test_a_local_model_is_the_same_from_a_stream(tmp_path):
    options = {"method": "kernel_ridge", "solver": "local", "features": ["price", "stock", "shop"]}
    record = assert_same_from_every_layout(tmp_path, sales(2600, 0), 4, **options)
    assert record.solver.name == "local"
