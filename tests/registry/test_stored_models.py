"""Models that were stored in each released format still open, whole.

`format_1/models` is a registry, and must never be written again. Beside it is what the release
that wrote it answered: `answers.json` for `examples/new.csv`, `requests.json` for rows of its
own, and `coefficients.json` at `/coefficients`.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.server import ROOT

STORED = Path(__file__).parent / "format_1"
ANSWERS, REQUESTS, COEFFICIENTS = (
    json.loads((STORED / f"{name}.json").read_text())
    for name in ("answers", "requests", "coefficients")
)
CSV = {"Content-Type": "text/csv"}


@pytest.fixture(scope="module")
def stored(start_module_server, tmp_path_factory):
    registry = shutil.copytree(STORED / "models", tmp_path_factory.mktemp("stored") / "models")
    return start_module_server(RIDGED_MODELS_DIR=registry).client


def assert_holds(found, expected, at="the reply"):
    """A later release may add keys, and round the last digits differently."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{at}.{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{at}[{index}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-7, abs=1e-12), at
    else:
        assert found == expected, at


@pytest.mark.parametrize("name", ANSWERS)
def test_a_stored_model_answers_a_file_as_it_did(stored, name):
    expected = ANSWERS[name]
    params = {"model": f"{name}:1"} | ({"interval": 0.8} if "lower" in expected else {})
    rows = (ROOT / "examples/new.csv").read_bytes()
    answer = stored.post("/predict", content=rows, headers=CSV, params=params).json()
    for field, values in expected.items():
        np.testing.assert_allclose(answer[field], values, rtol=1e-7)


@pytest.mark.parametrize("ref", REQUESTS)
def test_a_stored_model_answers_json_as_it_did(stored, ref):
    reply = stored.post("/predict", json={"model": ref, **REQUESTS[ref]["request"]})
    assert_holds(reply.raise_for_status().json(), REQUESTS[ref]["answer"])


@pytest.mark.parametrize("ref", COEFFICIENTS)
def test_a_stored_model_describes_itself_as_it_did(stored, ref):
    manifest = STORED / "models" / ref.replace(":", "/") / "model.json"
    state = json.loads(manifest.read_text())["state"]
    findings = {name: value for name, value in state["diagnostics"].items() if value is not None}
    assert_holds(stored.get(f"/models/{ref}").json(), state["record"])
    assert_holds(stored.get(f"/models/{ref}/diagnostics").json(), findings)
    assert_holds(stored.get(f"/models/{ref}/coefficients").json(), COEFFICIENTS[ref])
    assert stored.get(f"/models/{ref}/report").status_code == 200


def test_a_stored_ridge_model_takes_more_rows(stored):
    before = stored.get("/models/ridge:1").json()["n_samples"]
    rows = (ROOT / "examples/houses.csv").read_bytes()
    after = stored.post("/models/ridge:1/update", content=rows, headers=CSV).json()
    assert after["n_samples"] == before + rows.count(b"\n") - 1
