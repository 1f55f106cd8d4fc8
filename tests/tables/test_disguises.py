"""A clean table in any mix of disguises, through the running service."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.tables.cell_disguises import DISGUISES, clean_table
from tests.tables.file_disguises import CONTAINERS, LAYOUTS, Sheet, as_text
from tests.tables.formats import as_csv

JSON = {"Content-Type": "application/json"}
COLUMNS = {"町": ["東京", "大阪"] * 3, "x": [1, 2, 4, 7, 8, 9], "y": [3, 4, 9, 15, 15, 20]}


def ok(response):
    assert response.is_success, response.text
    return response.json()


def refused(response):
    assert response.status_code == 422, response.text
    return response.json()["detail"]


def upload(client, route, name, content, **fields):
    return client.post(route, files={"file": (name, content)}, data=fields)


def sheet_of(columns):
    cells = {
        name: [c.isoformat() if hasattr(c, "day") else c for c in columns[name]] for name in columns
    }
    return Sheet.of({"city": cells["city"]} | cells)


@pytest.mark.parametrize("seed", range(30))
def test_any_mix_of_disguises_gives_the_same_model(client, seed):
    rng = np.random.default_rng(seed)
    columns = clean_table(rng)
    order = np.argsort(columns["city"], kind="stable")
    columns = {name: [cells[row] for row in order] for name, cells in columns.items()}
    clean = as_text(sheet_of(columns))
    for disguise in DISGUISES.values():
        columns = disguise(columns, rng) if rng.random() < 0.3 else columns
    sheet = sheet_of(columns)
    for layout in LAYOUTS:
        if rng.random() < 0.4:
            layout(sheet)
    name = list(CONTAINERS)[seed % len(CONTAINERS)]
    content = CONTAINERS[name](sheet)

    expected = ok(upload(client, "/fit", "clean.csv", clean, target="y"))
    record = ok(upload(client, "/fit", name, content, target="y"))
    assert (record["n_samples"], record["feature_names"]) == (60, expected["feature_names"])
    assert_allclose(record["coefficients"], expected["coefficients"], rtol=1e-6, atol=1e-12)
    answers = [
        ok(upload(client, "/predict", *file, model=fitted["model"]))["predictions"]
        for file, fitted in (((name, content), record), (("clean.csv", clean), expected))
    ]
    assert_allclose(*answers, rtol=1e-7)


@pytest.fixture(scope="module")
def reference(client):
    return ok(upload(client, "/fit", "clean.csv", as_csv(COLUMNS), target="y"))


def assert_same_model(response, reference):
    record = ok(response)
    assert record["feature_names"] == reference["feature_names"]
    assert record["coefficients"] == pytest.approx(reference["coefficients"])


@pytest.mark.parametrize(
    ("encoding", "label"),
    [("shift_jis", "Shift_JIS"), ("utf-16-le", '"UTF-16LE"'), ("utf-8", "ISO-8859-1")],
)
def test_the_charset_of_a_content_type(client, reference, encoding, label):
    content, target = as_csv(COLUMNS).decode().encode(encoding), {"target": "y"}
    headers = {"Content-Type": f"text/csv; charset={label}"}
    assert_same_model(
        client.post("/fit", content=content, headers=headers, params=target), reference
    )
    part = ("table.csv.gz", gzip.compress(content), headers["Content-Type"])
    assert_same_model(client.post("/fit", files={"file": part}, data=target), reference)


def test_an_unknown_charset(client):
    headers = {"Content-Type": "text/csv; charset=klingon"}
    response = client.post("/fit?target=y", content=b"x,y\n1,2\n", headers=headers)
    assert (response.status_code, "klingon" in response.text) == (415, True)


@pytest.mark.parametrize("orient", ["columns", "records"])
def test_json_from_pandas_as_a_body_a_field_or_a_file(client, reference, orient):
    text = pd.DataFrame(COLUMNS).to_json(orient=orient)
    for response in (
        client.post("/fit?target=y", content=text, headers=JSON),
        client.post("/fit", content=f'{{"target": "y", "X": {text}}}', headers=JSON),
        upload(client, "/fit", "frame.json", io.BytesIO(text.encode()), target="y"),
    ):
        assert_same_model(response, reference)


def test_a_table_without_a_header(client, reference):
    content = as_csv(COLUMNS).partition(b"\n")[2]
    assert "`header`" in refused(upload(client, "/fit", "a.csv", content, target="3"))
    record = ok(upload(client, "/fit", "a.csv", content, target="x2", header="0"))
    assert record["coefficients"] == pytest.approx(reference["coefficients"])
    new = "東京,2020\n".encode()
    assert (
        len(
            ok(upload(client, "/predict", "a.csv", new, model=record["model"], header="0"))[
                "predictions"
            ]
        )
        == 1
    )


def test_bad_rows_are_skipped_only_in_training(client, reference):
    content, skip = as_csv(COLUMNS) + b"a,1,2,3\n", {"skip_bad_rows": "true"}
    assert "line 8 has 4 cells" in refused(upload(client, "/fit", "a.csv", content, target="y"))
    response = upload(client, "/fit", "a.csv", content, target="y", **skip)
    assert_same_model(response, reference)
    model = response.json()["model"]
    assert "bad_rows_skipped" in [warning["code"] for warning in response.json()["warnings"]]
    assert "`skip_bad_rows`" in refused(
        upload(client, "/predict", "a.csv", content, model=model, **skip)
    )
    assert (
        ok(upload(client, f"/models/{model}/update", "a.csv", content, **skip))["n_samples"] == 12
    )
    assert len(ok(upload(client, "/columns", "a.csv", content, **skip))["columns"]) == 3


def test_ignore_gets_past_a_repeated_name(client, reference):
    lines = as_csv(COLUMNS).splitlines()
    content = b"\n".join([lines[0] + b",flag,flag", *(line + b",a,b" for line in lines[1:])])
    assert "repeats the name" in refused(upload(client, "/fit", "a.csv", content, target="y"))
    assert_same_model(
        upload(client, "/fit", "a.csv", content, target="y", ignore="flag"), reference
    )
    ok(upload(client, "/predict", "a.csv", content, model=reference["model"]))


@pytest.mark.parametrize(
    "option",
    [
        {"delimiter": ";"},
        {"header": 0},
        {"encoding": "utf-8"},
        {"sheet": 1},
        {"skip_bad_rows": True},
    ],
)
def test_an_option_for_files_is_refused_on_json(client, reference, option):
    (name,), body = option, {"X": COLUMNS, "target": "y"}
    for response in (
        client.post("/fit", json=body | option),
        client.post("/fit", json=body, params=option),
        client.post("/predict", json={"X": COLUMNS, "model": reference["model"]} | option),
    ):
        assert f"`{name}` says how to read a file" in refused(response)
    assert_same_model(client.post("/fit", json=body | {name: None}), reference)


def test_the_params_of_a_file_can_be_posted_back_with_it(client):
    content = b"Title\n" + as_csv(COLUMNS, ":").replace(b":9:", b":gone:")
    options = {"delimiter": ":", "header": 2, "missing": "gone", "skip_bad_rows": True}
    record = ok(upload(client, "/fit", "a.csv", content, target="y", **options))
    assert record["params"].items() >= (options | {"missing": ["gone"]}).items()
    again = upload(client, "/fit", "a.csv", content, **record["params"] | {"target": "y"})
    assert_same_model(again, record)


def test_options_for_cells_reach_json_rows_from_the_query_too(client):
    body = {"X": {"x": ["1.000", "2.000", "x", "3.000"]}, "y": [1, 2, 2, 3], "alpha": 0}
    record = ok(client.post("/fit", json=body, params={"decimal": ",", "missing": ["x", -9]}))
    assert record["coefficients"][0] == pytest.approx(0.001)
