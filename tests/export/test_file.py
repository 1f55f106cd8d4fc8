"""The ONNX file's inputs and outputs, and the route that sends it."""

import json
import subprocess
import sys

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from pytest import approx

from app.errors import Invalid, TooLarge
from app.export import graph
from app.export.model import to_onnx
from app.export.task import write_onnx
from app.registry.store import Registry
from app.workers.budget import MemoryBudget
from app.workers.monitor import BudgetedMonitor
from tests.support.fitting import fit, linear_data, predict
from tests.support.requests import LINE, refusal
from tests.support.runtime import assert_agrees, exported, run
from tests.support.server import ROOT

NOISE = np.random.default_rng(0).normal(size=120)


def signature(values):
    return [(each.name, each.type, each.shape) for each in values]


def test_it_declares_typed_columns_and_its_classes(client):
    rows = (ROOT / "examples/houses.csv").read_bytes()
    options = {"target": "condition", "features": ["garage", "neighbourhood", "price"]}
    record = client.post("/fit", files={"file": ("a.csv", rows)}, data=options).json()
    session = exported(client, record["name"])
    assert signature(session.get_inputs()) == [
        ("neighbourhood", "tensor(string)", ["n", 1]),
        ("garage", "tensor(double)", ["n", 1]),
        ("price", "tensor(double)", ["n", 1]),
    ]
    assert signature(session.get_outputs()) == [
        ("predictions", "tensor(string)", ["n"]),
        ("probabilities", "tensor(double)", ["n", len(record["classes"])]),
        ("scores", "tensor(double)", ["n", len(record["classes"])]),
    ]
    facts = session.get_modelmeta().custom_metadata_map
    assert (facts["model"], json.loads(facts["classes"])) == (record["model"], record["classes"])
    nothing = run(session, {"neighbourhood": [], "garage": [], "price": []})
    assert [len(each) for each in nothing.values()] == [0, 0, 0]


@pytest.mark.parametrize("missing", [None, ["Unknown", "-1"]])
def test_a_level_is_found_however_it_is_spelled(client, missing):
    levels = ["New York", "Zürich", "NA", "7", "true", "東京", "a b c d", None]
    y = NOISE + 10 * (np.arange(120) % 8)
    record = fit(client, {"city": levels * 15}, y, missing=missing)
    spellings = ["NEW YORK", " new   york ", "New\tYork", "new york\r\n", "New\xa0York", "New"]
    spellings += ["New York City", "NewYork", "ZÜRICH", "zürich ", "Zu\u0308rich", "Zurich", "7.0"]
    spellings += ["07", "True", "", " ", "na", "N/A", "nan", "NULL", "unknown", "-1.0", " 東京"]
    for cells in (levels, [*levels, *spellings, "A B C D", "a b c d e f g"], [" "]):
        assert_agrees(client, record["model"], {"city": cells})


def test_sentinels_and_given_marks_are_empty_cells(client):
    a, b = NOISE.copy(), NOISE[::-1] + 20
    a[:10], a[10:20], b[30:40] = -999, 9999, -999
    X, y = {"a": a, "b": b, "on": [True, False, False] * 40}, NOISE + NOISE[::-1]
    rows = {"a": [-999, 9999, -998, 1], "b": [9999, -999, 20, None], "on": [1, 0, None, 1]}
    found = fit(client, X, y)
    assert "sentinel_values" in str(found["warnings"])
    assert_agrees(client, found["model"], rows)
    given = fit(client, X, y, missing=["-999", "none"])
    assert_agrees(client, given["model"], rows | {"on": [-999, 0, None, 1]})


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf", "gamma": 0.1}])
def test_dates_that_many_rows_share(client, options):
    days = ["1969-12-25", "1970-01-01", "1970-01-09T12:30:00", None]
    record = fit(client, {"day": days * 30}, NOISE + np.arange(120) % 4 * 5, **options)
    assert "day=1970-01-01" in record["feature_names"]
    assert_agrees(client, record["model"], {"day": [*days, "1970-01-09", "2030-01-01"]})


def test_times_of_day(client):
    minutes = np.arange(120) * 11
    times = [f"{minute // 60:02}:{minute % 60:02}:00" for minute in minutes]
    record = fit(client, {"at": times}, np.sin(minutes / 200))
    session, expected = exported(client, record["model"]), predict(client, record, {"at": times})
    for day in (0, 20_000):
        assert run(session, {"at": 60 * minutes + 86_400 * day})["predictions"] == approx(expected)


def test_any_column_name_is_an_input(client):
    names = ["predictions", "predictions_", "t0", "t1", "X", "n", "größe (m²)", "a/b:0", "_", ""]
    X, y = linear_data(40, len(names))
    record = fit(client, dict(zip(names, X.T, strict=True)), y, kernel="rbf", gamma=0.1)
    session = exported(client, record["model"])
    inputs = [each.name for each in session.get_inputs()]
    assert inputs[:-1] == names[:-1]
    found = run(session, dict(zip(inputs, X.T, strict=True)))["predictions__"]
    assert found == approx(predict(client, record, dict(zip(names, X.T, strict=True))))


def test_a_matrix_with_or_without_its_unused_columns(client):
    X, y = linear_data(40, 12)
    ref = fit(client, X, y, ignore=["x1"])["model"]
    assert_agrees(client, ref, X)
    assert_agrees(client, ref, np.delete(X, 1, axis=1))
    with pytest.raises(InvalidArgument):
        run(exported(client, ref), np.hstack([X, X]))


@pytest.mark.parametrize("unit", [1e-60, 1 + 5e-8, 1e60])
def test_the_optimiser_rounds_no_constant(client, unit):
    x = (NOISE - NOISE.mean()) / NOISE.std() * unit + 3 * unit
    record = fit(client, {"x": x}, 7 * x, kernel="linear", alpha=1)
    found = run(exported(client, record["model"]), {"x": x})["predictions"]
    np.testing.assert_allclose(found, predict(client, record, {"x": x}), rtol=1e-11)


@pytest.mark.parametrize("options", [{"nonnegative": True}, {"solver": "local", "kernel": "rbf"}])
def test_a_row_that_the_service_would_refuse_is_nan(client, options):
    X = {"a": NOISE, "on": [True, False] * 60}
    record = fit(client, X, NOISE**2, **options)
    found = run(exported(client, record["model"]), {"a": [-np.inf, 1, 1], "on": [0, 2, 1]})
    (expected,) = predict(client, record, {"a": [1], "on": [True]})
    assert found["predictions"] == approx([np.nan, np.nan, expected], nan_ok=True)


def test_what_cannot_be_exported_says_why(client):
    notes = [f"note {number} of many" for number in range(120)]
    text = fit(client, {"note": notes}, NOISE, types={"note": "text"})
    assert "'note'" in refusal(client.get(f"/models/{text['model']}/onnx"), 422)
    precomputed = fit(client, np.eye(9) + 1, NOISE[:9], kernel="precomputed", alpha=1)
    assert "precomputed" in refusal(client.get(f"/models/{precomputed['model']}/onnx"), 422)
    constant = fit(client, {"note": notes}, NOISE, features=[])
    assert "no columns" in refusal(client.get(f"/models/{constant['model']}/onnx"), 422)
    assert "nowhere" in refusal(client.get("/models/nowhere/onnx"), 404)


def test_a_model_beyond_the_formats_limit_is_refused(server, monkeypatch):
    ref = fit(server.client, *linear_data(100, 20), kernel="linear")["model"]
    monkeypatch.setattr(graph, "MAX_BYTES", 100 * 20 * 8)
    with pytest.raises(Invalid, match="2 GiB"):
        to_onnx(Registry(server.models_dir).open(ref).model, ref)


def test_a_model_beyond_the_memory_budget_is_refused(server, tmp_path):
    ref = fit(server.client, *linear_data(100, 20), kernel="linear")["model"]
    monitor = BudgetedMonitor(MemoryBudget(tmp_path, limit=50_000, small_extra=0), send=print)
    with pytest.raises(TooLarge, match="RIDGED_MEMORY"):
        write_onnx(monitor, server.models_dir, ref, tmp_path / "model.onnx")


def test_it_needs_the_api_key_and_leaves_no_file(start_server):
    server = start_server(RIDGED_API_KEY="full", RIDGED_PREDICT_KEY="little")
    client, path = server.client, "/models/line/onnx"
    fit(client, **LINE, name="line")
    refusal(client.get(path, headers={"Authorization": "Bearer wrong"}), 401)
    refusal(client.get(path, headers={"Authorization": "Bearer little"}), 403)
    first, second = client.get(path), client.get(path)
    assert first.headers["content-disposition"] == 'attachment; filename="line-1.onnx"'
    assert first.content == second.content
    files = (each for each in server.temporary.rglob("*") if each.is_file())
    assert first.content not in [each.read_bytes() for each in files]


def test_the_server_does_not_import_onnx():
    check = "import sys, app.main, app.export.task; sys.exit('onnx' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], cwd=ROOT, check=True)
