import json
import re
import signal

import numpy as np
import pytest

from app.training.options import FitOptions
from tests.support.server import ROOT, wait_until

HOUSES = ROOT / "examples/houses.csv"
LINE = "x,y\n0,10\n1,11\n2,12\n"


def test_the_summary_gives_the_risk_the_effects_and_the_warnings(ridged, client):
    result = ridged("fit", HOUSES, "--target", "price", "--name", "cli-summary")
    record = client.get("/models/cli-summary:1").json()
    slope = record["coefficients"][record["feature_names"].index("area_m2")]

    errors = record["validation"]["by_target"]["price"]
    assert f"it is typically off by {errors['median_error']:,.0f}" in result.stdout
    assert f"the mean is typically off by {errors['baseline_median_error']:,.0f}" in result.stdout
    assert re.search(rf"Largest effects *\narea_m2 .*\+{slope:,.0f} per unit", result.stdout)
    assert f"{ridged.url}/models/cli-summary:1/report" in result.stdout
    assert len(record["warnings"]) == 3
    assert result.stderr.splitlines() == [f"warning: {w['message']}" for w in record["warnings"]]


def test_json_is_the_record_and_a_pipe_is_read_as_csv(ridged, client):
    result = ridged("fit", "-", "--target=y", "--alpha=1", "--no-standardize", "--json", stdin=LINE)
    record = json.loads(result.stdout)
    assert record["coefficients"] == pytest.approx([2 / 3])
    assert record == client.get(f"/models/{record['model']}").json()


def test_lists_and_maps_reach_the_service(ridged):
    result = ridged(
        *("fit", HOUSES, "--json", "--target", "price", "--target", "area_m2"),
        *("--alpha", "price=2", "--alpha", "area_m2=3", "--types", "bedrooms=category"),
        *("--features", "bedrooms", "--features", "distance_km", "--cv", "3"),
    )
    record = json.loads(result.stdout)
    assert record["params"]["alpha"] == {"price": 2, "area_m2": 3}
    assert record["validation"]["method"] == "kfold"
    assert record["columns"] == [
        {"name": "bedrooms", "type": "category"},
        {"name": "distance_km", "type": "number"},
    ]


def test_every_option_of_the_api_is_a_flag(ridged):
    flags = set(re.findall(r"^  --([\w-]+)", ridged("fit", "--help").stdout, re.MULTILINE))
    assert flags == {name.replace("_", "-") for name in FitOptions.model_fields} | {"json", "url"}


def test_update_adds_rows(ridged):
    ridged("fit", "-", "--target=y", "--alpha=0", "--name=cli-update", stdin=LINE)
    result = ridged("update", "cli-update", "-", stdin="x,y\n3,13\n")
    assert "cli-update:2" in result.stdout
    assert "fitted on 4 rows" in result.stdout
    assert "before they were learned" in result.stdout


def test_a_terminal_shows_progress_and_never_a_users_escape_sequence(ridged, tmp_path):
    name = "[red]a\x1b]0;title\x07"
    table = tmp_path / "odd.csv"
    table.write_text(f'"{name}",y\n' + "".join(f"{i},{2 * i + i % 3}\n" for i in range(20)))
    written = ridged.on_terminal("fit", table, "--target", "y")
    assert "━" in written
    assert "[red]a\\x1b]0;title\\x07" in written
    assert "\x1b]" not in written


def test_a_latin_1_file_name_and_an_ascii_terminal(ridged, tmp_path):
    table = tmp_path / "caf\udce9.csv"
    table.write_text(LINE.replace("x", "größe"), encoding="utf-8")
    ridged.variables["PYTHONIOENCODING"] = "ascii"
    assert "gr??e" in ridged("fit", table, "--target=y", "--alpha=1").stdout


def test_ctrl_c_cancels_the_job(ridged, start_server, tmp_path):
    server = start_server()
    ridged.url = server.url
    table = tmp_path / "noise.csv"
    rows = np.random.default_rng(0).normal(size=(2000, 3))
    np.savetxt(table, rows, delimiter=",", header="a,b,y", comments="")
    endless = ("--solver=sgd", "--max-iter=1000000", "--tol=0", "--alpha=1", "--cv=none")

    with ridged.start("fit", table, "--target=y", *endless) as process:
        wait_until(lambda: "/jobs/" in server.log_path.read_text(), "the command to poll its job")
        process.send_signal(signal.SIGINT)
        _, stderr = process.communicate(timeout=60)

    assert process.returncode == 130
    assert "cancelled" in stderr
    job = next(line["path"] for line in server.log() if line.get("path", "").startswith("/jobs/"))
    assert server.client.get(job).json()["status"] == "cancelled"
    assert server.client.get("/models").json()["models"] == []
