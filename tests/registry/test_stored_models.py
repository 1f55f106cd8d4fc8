"""Models that were stored in each released format still open, whole.

`format_1/` is a registry. Its models were fitted on `examples/houses.csv` and must never be
written again: `answers.json` holds what each then answered for `examples/new.csv`.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.server import ROOT

STORED = Path(__file__).parent / "format_1"
ANSWERS = json.loads((STORED / "answers.json").read_text())
CSV = {"Content-Type": "text/csv"}


@pytest.fixture(scope="module")
def stored(start_module_server, tmp_path_factory):
    registry = shutil.copytree(STORED / "models", tmp_path_factory.mktemp("stored") / "models")
    return start_module_server(RIDGED_MODELS_DIR=registry).client


@pytest.mark.parametrize("name", ANSWERS)
def test_a_stored_model_answers_as_it_did(stored, name):
    expected = ANSWERS[name]
    params = {"model": f"{name}:1"} | ({"interval": 0.8} if "lower" in expected else {})
    rows = (ROOT / "examples/new.csv").read_bytes()
    answer = stored.post("/predict", content=rows, headers=CSV, params=params).json()
    for field, values in expected.items():
        np.testing.assert_allclose(answer[field], values, rtol=1e-7)
    for page in ("", "/coefficients", "/diagnostics", "/report"):
        assert stored.get(f"/models/{name}:1{page}").status_code == 200


def test_a_stored_ridge_model_takes_more_rows(stored):
    before = stored.get("/models/ridge:1").json()["n_samples"]
    rows = (ROOT / "examples/houses.csv").read_bytes()
    after = stored.post("/models/ridge:1/update", content=rows, headers=CSV).json()
    assert after["n_samples"] == before + rows.count(b"\n") - 1
