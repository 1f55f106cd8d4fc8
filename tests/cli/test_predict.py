import csv
import json
from io import StringIO

import pyarrow.ipc
import pytest

from tests.support.requests import fit
from tests.support.server import ROOT

NEW = ROOT / "examples/new.csv"


@pytest.fixture(scope="module")
def expected(client, houses):
    data = {"model": houses, "interval": 0.9}
    return client.post("/predict", data=data, files={"file": ("new.csv", NEW.read_bytes())}).json()


def test_csv_holds_the_kept_columns_and_every_digit(ridged, houses, expected):
    result = ridged("predict", houses, NEW, "--interval", "0.9", "--keep", "id")
    rows = list(csv.DictReader(StringIO(result.stdout)))
    assert [row["id"] for row in rows] == ["601", "602", "603", "604", "605"]
    assert [float(row["prediction"]) for row in rows] == expected["predictions"]
    assert [float(row["upper"]) for row in rows] == expected["upper"]


def test_quantiles_and_unusual_rows_are_columns(ridged, houses, expected):
    table = NEW.read_text().splitlines()
    table.append(table[1].replace(table[1].split(",")[1], "Atlantis"))
    flags = ["--quantiles", "0.05", "--quantiles", "0.95", "--unusual"]
    result = ridged("predict", houses, "-", *flags, stdin="\n".join(table))
    rows = list(csv.DictReader(StringIO(result.stdout)))
    assert list(rows[0]) == ["prediction", "quantile_0.05", "quantile_0.95", "unusual"]
    assert [float(row["quantile_0.95"]) for row in rows[:5]] == pytest.approx(expected["upper"])
    assert (rows[0]["unusual"], rows[-1]["unusual"]) == ("false", "true")


def test_a_threshold_moves_the_labels_and_not_the_probabilities(ridged, client):
    model = fit(client, {"X": {"a": [0, 1, 2, 3] * 5}, "y": list("hhtt") * 5})["model"]
    result = ridged("predict", model, "-", "--threshold", "0", stdin="a\n0\n")
    (row,) = csv.DictReader(StringIO(result.stdout))
    assert row["prediction"] == "t" and float(row["probability_h"]) > float(row["probability_t"])


def test_json_is_the_reply(ridged, houses, expected):
    result = ridged("predict", houses, NEW, "--interval", "0.9", "--json")
    assert json.loads(result.stdout) == expected


def test_the_output_file_is_typed_by_its_name(ridged, houses, expected, tmp_path):
    output = tmp_path / "prices.arrow"
    assert ridged("predict", houses, NEW, "--output", output).stdout == ""
    assert (
        pyarrow.ipc.open_file(output).read_all()["prediction"].to_pylist()
        == expected["predictions"]
    )
    assert list(tmp_path.iterdir()) == [output]


def test_a_failure_leaves_an_earlier_output_whole(ridged, houses, tmp_path):
    output = tmp_path / "prices.csv"
    output.write_text("earlier")
    result = ridged("predict", houses, "-", "-o", output, stdin="bedrooms\n3\n", exits=3)
    assert "area_m2" in result.stderr
    assert output.read_text() == "earlier"


def test_a_terminal_gets_the_first_rows_the_risk_and_the_warnings(ridged, client, houses):
    written = ridged.on_terminal("predict", houses, ROOT / "examples/houses.csv", "--keep", "id")
    risk = client.get(f"/models/{houses}").json()["empirical_risk"]
    assert "and 570 more" in written
    assert f"Risk on the rows with true values: {risk:.6g}" in written
    assert "warning: The training mean was used for 9 empty cells" in written
