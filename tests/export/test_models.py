"""ONNX Runtime, at its default settings, answers as the service does for every kind of model."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from app.export.columns import ENCODERS
from app.export.functions import FUNCTIONS
from app.export.input_maps import INPUT_MAPS
from app.export.kernels import KERNELS
from app.export.links import LINKS
from app.export.model import to_onnx
from app.learning.functions.base import Function
from app.learning.functions.kernel import KernelFunction
from app.learning.functions.leaf_tree import LeafTree
from app.learning.functions.local import LocalFunction
from app.learning.input_maps.base import InputMap
from app.learning.kernels.base import Kernel
from app.learning.kernels.matern import MaternBlend
from app.learning.kernels.nonstationary import Precomputed
from app.learning.kernels.sum import Sum
from app.learning.links.base import Link
from app.registry.schema.learning import LAYOUTS
from app.registry.store import Registry
from app.tables.encoding.column_types import COLUMN_TYPES
from app.tables.encoding.columns.text import TextEncoder
from app.tables.table import Table
from tests.support.fitting import fit, predict, smooth_data
from tests.support.runtime import assert_agrees, exported, run, session_of
from tests.support.server import ROOT


def table(n, seed):
    """Every type of column, each with empty cells, and a signal in all of them."""
    random = np.random.default_rng(seed)
    a, b, hours = random.uniform(0, 4, n), random.gamma(2, 50, n), random.integers(0, 20_000, n)
    shop, is_open = random.integers(0, 3, n), random.random(n) < 0.4
    signal = np.sin(2 * a) + b / 200 + shop / 2 + is_open / 2 + np.sin(hours * np.pi / 12) / 3
    cells = {
        "a": a,
        "shop": np.array(["North", "south", "East End"])[shop],
        "when": (np.datetime64("1969-01-01T00:17:31") + hours.astype("m8[h]")).astype(str),
        "open": is_open,
        "b": b,
    }
    X = {k: [None if random.random() < 0.06 else c for c in v.tolist()] for k, v in cells.items()}
    return X, signal + random.normal(0, 0.1, n)


X, Y = table(120, seed=0)
ODD = {
    "a": [None, 40.0, -1e6, 0.0, 2.0],
    "shop": [None, "West", "North", "south", "?"],
    "when": [None, "2150-06-30T23:59:59", "1901-01-01", "1970-01-01", "1969-12-31T23:59:59"],
    "open": [None, True, False, None, True],
    "b": [None, -3e3, 100.0, 1e9, 0.0],
}
# Training rows too: distances cancel where a row meets its own centre.
ROWS = {name: X[name][:30] + table(30, seed=1)[0][name] + ODD[name] for name in X}
POSITIVE, THREE = np.exp(Y), np.array(["low", "mid", "high"])[np.digitize(Y, [0.7, 1.6])]
TWO_TARGETS = np.column_stack([POSITIVE, 100 * (Y + 3)])
RBF = {"kernel": "rbf", "gamma": 0.1, "alpha": 0.1}

CASES = {
    "ridge": (Y, {}),
    "no intercept": (Y, {"fit_intercept": False, "standardize": False}),
    "polynomial basis": (Y, {"basis": "polynomial", "basis_degree": 4}),
    "fourier basis": (Y, {"basis": "fourier", "basis_degree": 3}),
    "wavelet basis": (Y, {"basis": "wavelet", "basis_degree": 4}),
    "linear kernel": (Y, {"kernel": "linear"}),
    "polynomial kernel": (Y, RBF | {"kernel": "polynomial", "degree": 2}),
    "rbf": (Y, RBF),
    "laplacian by column": (Y, {"kernel": "laplacian"}),
    "matern 1/2, interpolating": (Y, {"kernel": "matern", "nu": 0.5, "gamma": 1e-3, "alpha": 1e-6}),
    "matern 5/2": (Y, RBF | {"kernel": "matern", "nu": 2.5}),
    "nystrom": (Y, RBF | {"solver": "nystrom", "n_centers": 40}),
    "one leaf": (Y, RBF | {"solver": "local"}),
    "learned": (POSITIVE, {"method": "kernel_ridge"}),
    "learned, no numbers": (Y, {"method": "kernel_ridge", "features": ["shop", "open"]}),
    "forecast": (Y, {"method": "kernel_ridge", "order_by": "day"}),
    "one number": (Y, {"kernel": "linear", "features": ["day"]}),
    "one category": (Y, {"features": ["shop"]}),
    "one category, kernel": (Y, RBF | {"features": ["shop"]}),
    "floor": (POSITIVE, {"nonnegative": True}),
    "poisson": (POSITIVE.round(), {"loss": "poisson"}),
    "log1p": (POSITIVE, {"target_transform": "log1p"}),
    "median": (POSITIVE, {"target_transform": "log", "loss": "absolute"}),
    "small power": (POSITIVE, {"target_transform": "power", "target_power": 1e-11}),
    "targets": (TWO_TARGETS, RBF),
    "targets, each its power": (TWO_TARGETS, {"target_transform": "power"}),
    "booleans": (Y > 1, {}),
    "integers": (np.digitize(Y, [1]), {"loss": "logistic"}),
    "fractions": (
        np.digitize(Y, [0.7, 1.6]) / 2 + 0.25,
        {"loss": "logistic", "task": "classification"},
    ),
    "strings": (THREE, RBF),
}


@pytest.mark.parametrize("case", CASES)
def test_a_table(client, case):
    y, options = CASES[case]
    days = {"day": list(range(len(y)))}
    record = fit(client, X | days, y, **options)
    assert_agrees(client, record["model"], ROWS | {"day": list(range(90, 155))})


def test_a_series_that_has_only_its_dates(client):
    dates = (
        np.arange("2001-01", "2008-07", dtype="M8[M]").astype("datetime64[D]").astype(str).tolist()
    )
    y = 50 + np.arange(60) / 3 + 5 * np.sin(np.arange(60) * np.pi / 6) + Y[:60]
    record = fit(client, {"date": dates[:60]}, y, method="kernel_ridge", order_by="date")
    assert_agrees(client, record["model"], {"date": [*dates, None, "2999-01-01", "1800-01-01"]})


def test_a_calibration_that_mixes_the_classes(client):
    X, y = smooth_data(400)
    record = fit(client, X, np.digitize(y, [5.2, 6]), task="classification")
    assert (
        np.ndim(client.get(f"/models/{record['model']}/coefficients").json()["link"]["weights"])
        == 2
    )
    assert_agrees(client, record["model"], 3 * X)


def test_a_contrast_of_two_columns_that_are_nearly_copies(client):
    X, y = smooth_data(150)
    X[:, 2], X[:, 0] = 100 * X[:, 2], 100 * X[:, 2] + X[:, 0]
    ref = fit(client, X, y, method="kernel_ridge")["model"]
    assert any(client.get(f"/models/{ref}/coefficients").json()["basis"]["input_map"]["ratios"])
    assert_agrees(client, ref, np.vstack([X, X + np.eye(3)[0], 50 * X]))


def test_histograms(client):
    counts = np.random.default_rng(0).poisson(1, (90, 6)).astype(float)
    record = fit(client, counts[:60], np.sqrt(counts[:60, :2].sum(axis=1)), kernel="chi2")
    assert_agrees(client, record["model"], np.vstack([counts, np.zeros(6), 1e6 * counts[0]]))
    assert np.isnan(run(exported(client, record["model"]), -np.ones((1, 6)))["predictions"]).all()


def test_leaves_blend_for_a_batch_of_any_size(client):
    X, y = smooth_data(2600)
    record = fit(client, X, np.column_stack([y, -y]), **RBF, solver="local", cv="none")
    assert len(client.get(f"/models/{record['model']}/coefficients").json()["leaves"]["offsets"])
    rows, session = np.vstack([X[:700], 1e4 * X[:20]]), exported(client, record["model"])
    expected = predict(client, record, rows)
    for n in (0, 1, 2, 109, 720):
        assert run(session, rows[:n])["predictions"] == approx(expected[:n], rel=1e-8)


def test_a_deep_and_uneven_tree_with_a_sum_of_kernels(server):
    X, y = smooth_data(60)
    model = Registry(server.models_dir).open(fit(server.client, X, y, **RBF)["model"]).model
    random = np.random.default_rng(0)
    tree = LeafTree.of(random.normal(size=(3000, 3)).round(1), n_rows=3000, leaf_rows=35)
    terms = [MaternBlend(1.0, random.dirichlet(np.ones(4))) for _ in range(2)]
    kernel = Sum(1.0, terms, np.array([0.3, 0.7]), np.array([0, 2, 3]))
    leaves = [
        KernelFunction(*map(random.standard_normal, [(k, 1), 1]), kernel, X[:k])
        for k in random.integers(1, 60, len(tree))
    ]
    model, rows = (
        replace(model, function=LocalFunction.of(tree, leaves)),
        smooth_data(2000, seed=1)[0],
    )
    found = run(session_of(to_onnx(model, "deep").SerializeToString()), rows)["predictions"]
    assert len(tree) > 128
    assert found == approx(model.predict(Table.from_matrix(rows)).scores[:, 0], abs=1e-9)


def test_every_stored_model(start_server, tmp_path):
    stored = ROOT / "tests/registry/format_1"
    client = start_server(
        RIDGED_MODELS_DIR=shutil.copytree(stored / "models", tmp_path / "m")
    ).client
    houses = {
        "neighbourhood": ["Parkside", "Riverside", "Atlantis", None],
        "area_m2": [78, 113, 4000, None],
        "bedrooms": [2, 3, 0, None],
        "year_built": [1919, None, 2100, 1980],
        "distance_km": [1.5, 3.4, 0, None],
        "condition": ["good", "fair", None, "ruined"],
        "garage": [True, False, None, True],
    }
    dates = {"when": ["2022-07-28T19:55:00", "2031-02-18T03:15:00", None]}
    requests = json.loads((stored / "requests.json").read_text())
    rows = {ref.partition(":")[0]: each["request"]["X"] for ref, each in requests.items()}
    rows |= {"dates": dates, "zoned-dates": dates}
    rows["shared-dates"] = {"day": ["2024-03-09", "2024-03-04", "2025-01-01"], "a": [1.5, None, 2]}
    names = {path.name for path in (stored / "models").iterdir()} - {"text", "precomputed"}
    assert len(names) > 20
    for name in sorted(names):
        assert_agrees(client, name, rows.get(name, houses))


def kinds_of(base):
    return {layout.kind for layout in LAYOUTS if issubclass(layout.kind, base)}


def test_every_kind_of_stage_has_an_export():
    """Whatever can be stored needs its formula in app/export/, and a case above."""
    assert kinds_of(InputMap) == set(INPUT_MAPS)
    assert kinds_of(Function) == set(FUNCTIONS)
    assert kinds_of(Link) == set(LINKS)
    assert kinds_of(Kernel) == {*KERNELS, Precomputed}
    assert set(COLUMN_TYPES.values()) == {*ENCODERS, TextEncoder}
