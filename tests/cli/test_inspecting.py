"""`ridged effects`, `coefficients` and `onnx`. docs/lifecycle.md runs those that compare."""

import json
import re

import pytest

from tests.support.requests import LINE, fit


def test_effects_and_coefficients_print_what_the_service_answers(ridged, client, houses):
    columns = client.get(f"/models/{houses}/effects").json()["columns"]
    garage = next(column for column in columns if column["name"] == "garage")
    printed = ridged("effects", houses, "garage").stdout.split()
    assert printed[:2] == ["garage", "price"]
    assert list(map(float, printed[3::2])) == pytest.approx(garage["predictions"])

    reply = client.get(f"/models/{houses}/coefficients").json()
    expected = [reply["coefficients"][0], reply["std_errors"][0]]
    row = re.search(r"area_m2 +(\S+) +(\S+)", ridged("coefficients", houses).stdout).groups()
    assert list(map(float, row)) == pytest.approx(expected)
    several = fit(client, LINE | {"y": [[1, 2], [3, 4], [5, 9]], "solver": "cg", "cv": "none"})
    assert ridged("coefficients", several["model"]).stdout.count("(intercept)") == 2


def test_a_columns_name_cannot_drive_the_terminal(ridged, client):
    record = fit(client, {"X": {"a\x1b[2J": [0, 1, 2]}, "y": [1, 2, 4]})
    assert ridged("effects", record["model"]).stdout.split()[0] == r"a\x1b[2J"


def test_a_refused_export_leaves_the_earlier_file(ridged, client, houses, tmp_path):
    ridged("onnx", houses, "-o", saved := tmp_path / "houses.onnx")
    precomputed = fit(client, {"X": [[1, 0], [0, 1]], "y": [1, 2], "kernel": "precomputed"})
    ridged("onnx", precomputed["model"], "-o", saved, exits=3)
    assert saved.read_bytes() == client.get(f"/models/{houses}/onnx").content


def test_a_tags_value_may_hold_an_equals_sign(ridged):
    arguments = "examples/houses.csv", "--target", "price", "--tags", "run=id=7", "--json"
    assert json.loads(ridged("fit", *arguments).stdout)["tags"] == {"run": "id=7"}
