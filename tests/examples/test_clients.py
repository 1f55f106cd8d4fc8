import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.server import PATIENCE, ROOT

EXAMPLES = ROOT / "examples"
HOUSE = {
    "neighbourhood": "Riverside",
    "area_m2": 120,
    "bedrooms": 3,
    "year_built": 1998,
    "distance_km": 4.5,
    "condition": "good",
    "garage": "yes",
}


@pytest.fixture(scope="module")
def keyed(start_module_server):
    return start_module_server(RIDGED_API_KEY="sesame")


@pytest.mark.parametrize(
    ("runtime", "command"),
    [
        ("curl", "examples/client.sh"),
        ("node", "node examples/client.mjs"),
        ("javac", "java examples/Client.java"),
    ],
)
def test_a_client_fits_and_predicts(keyed, runtime, command):
    if not shutil.which(runtime):
        pytest.skip(f"{runtime} is not on PATH.")
    env = os.environ | {"RIDGED_URL": keyed.url, "RIDGED_API_KEY": "sesame"}
    printed = subprocess.check_output(command.split(), cwd=ROOT, env=env, timeout=PATIENCE)
    request = {"model": "houses", "X": [HOUSE], "interval": 0.9}
    expected = keyed.client.post("/predict", json=request).raise_for_status().json()
    assert json.loads(printed.splitlines()[-1]) == expected


def test_the_tables_are_what_their_generator_writes(tmp_path):
    subprocess.run([sys.executable, EXAMPLES / "make_houses.py", tmp_path], check=True)
    for name in ("houses.csv", "new.csv"):
        assert (tmp_path / name).read_text() == (EXAMPLES / name).read_text()
