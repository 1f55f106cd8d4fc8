"""Who may ask for explanations, and what a model of format 1 can still give."""

import json
import shutil

import numpy as np
import pytest
from pytest import approx

from tests.support.explaining import checked_contributions
from tests.support.fitting import fit, linear_data, post
from tests.support.server import ROOT

STORED = ROOT / "tests/registry/format_1"
REQUESTS = json.loads((STORED / "requests.json").read_text())
PREDICT_ONLY = {"Authorization": "Bearer little"}


@pytest.fixture(scope="module")
def keyed(start_module_server, tmp_path_factory):
    registry = shutil.copytree(STORED / "models", tmp_path_factory.mktemp("stored") / "models")
    keys = {"RIDGED_API_KEY": "full", "RIDGED_PREDICT_KEY": "little"}
    return start_module_server(RIDGED_MODELS_DIR=registry, **keys).client


def test_the_predict_key_learns_nothing_of_the_training_rows(keyed):
    X, y = linear_data(30, 2)
    model = fit(keyed, X, y)["model"]
    tensor = {"name": "input", "shape": [1, 2], "datatype": "FP64", "data": [1, 2]}
    many = b"x0,x1\n" + b"1.25,2.25\n" * 300_000  # for a worker to read
    csv = {"Content-Type": "text/csv", "Accept": "text/csv"} | PREDICT_ONLY
    for explain, status in ((False, 200), (True, 403)):
        options = {"model": model, "explain": explain}
        infer = {"inputs": [tensor], "parameters": {"explain": explain}}
        replies = [
            keyed.post("/predict", json={"X": [[1, 2]], **options}, headers=PREDICT_ONLY),
            keyed.post("/predict", content=many, params=options, headers=csv),
            keyed.post(f"/v2/models/{model}/infer", json=infer, headers=PREDICT_ONLY),
        ]
        assert [reply.status_code for reply in replies] == [status] * 3
    assert keyed.get(f"/models/{model}/effects", headers=PREDICT_ONLY).status_code == 403


@pytest.mark.parametrize(
    ("ref", "explains", "has_effects"),
    [
        ("targets:1", True, False),
        ("updated:2", True, False),
        ("absolute:1", True, False),
        ("matrix:1", False, False),
        ("kernel-targets:1", True, True),
        ("nystrom:1", True, True),
        ("log-kernel:1", True, True),
        ("log1p:1", False, False),
        ("two-classes:1", False, False),
        ("precomputed:1", False, False),
    ],
)
def test_a_stored_model_does_what_its_data_allows(keyed, ref, explains, has_effects):
    X = REQUESTS[ref]["request"]["X"]
    explained = post(keyed, "/predict", model=ref, X=X, explain=True)
    for reply, can in ((explained, explains), (keyed.get(f"/models/{ref}/effects"), has_effects)):
        assert reply.status_code == (200 if can else 422), reply.text
        assert can or "Fit it again" in reply.json()["detail"]
    if explains:
        assert np.abs(checked_contributions(explained.json())).max() > 0.01


def test_a_stored_kernel_is_set_against_its_centres(keyed):
    stored = keyed.get("/models/log-kernel:1/coefficients").json()
    centres, X = np.array(stored["centers"]), {}
    for column in stored["encoding"]:
        own = centres[:, column["features"]]
        X[column["name"]] = own[:, 0]
        if "levels" in column:
            X[column["name"]] = [column["levels"][level] for level in own.argmax(axis=1)]
    reply = post(keyed, "/predict", model="log-kernel:1", X=X, explain=True).json()
    assert reply["base"] == approx(np.mean(reply["predictions"]))
