"""Tables through the running service."""

import gzip
import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.tables.formats import FILES, as_csv, as_json, houses, records, seeded

JSON = {"Content-Type": "application/json"}
CSV = {"Content-Type": "text/csv"}


def ok(response):
    assert response.is_success, response.text
    return response.json()


def post_json(client, route, **body):
    return client.post(route, content=as_json(body), headers=JSON)


def test_every_format_gives_the_same_model_and_predictions(client):
    columns, new = houses(), houses(8, seed=1)
    options = {"name": "tables-formats", "target": "price"}
    reference = ok(post_json(client, "/fit", X=records(columns), **options))
    model = {"model": reference["model"]}
    expected = ok(post_json(client, "/predict", X=new, **model))["predictions"]
    for name, (_, media_type, write) in FILES.items():
        headers = {"Content-Type": media_type}
        upload = {"file": (f"houses.{name}.gz", gzip.compress(write(columns)))}
        for response in (
            client.post("/fit", content=write(columns), headers=headers, params=options),
            client.post("/fit", files=upload, data=options),
        ):
            record = ok(response)
            for field in ("columns", "feature_names", "coefficients", "intercept", "warnings"):
                assert record[field] == reference[field], (name, field)
        reply = ok(client.post("/predict", content=write(new), headers=headers, params=model))
        assert_allclose(reply["predictions"], expected, rtol=1e-12)


def test_columns_match_by_name_in_any_order(client):
    X = {"a": [0, 1, 0, 1], "b": [0, 0, 1, 1]}
    model = ok(post_json(client, "/fit", X=X, y=[0, 1, 10, 11], alpha=0))["model"]
    reply = ok(post_json(client, "/predict", model=model, X=[{"b": 2, "a": 1}]))
    assert reply["predictions"] == [pytest.approx(21)]


def test_an_unseen_category_predicts_the_average_with_a_warning(client):
    model = ok(post_json(client, "/fit", X={"c": ["red", "blue"] * 2}, y=[1, 3] * 2))["model"]
    reply = ok(post_json(client, "/predict", model=model, X=[{"c": "green"}]))
    assert reply["predictions"] == [pytest.approx(2)]
    assert [warning["code"] for warning in reply["warnings"]] == ["unseen_category"]


@pytest.mark.parametrize(
    ("X", "place"),
    [
        ("[[1,[2,3]],[4,[]]]", "row 1, column 2"),
        ("[[1,2],[3]]", "Row 2"),
        ('[[true,"x"],[1,2]]', "row 1, column 1"),
        ("[[1],[NaN]]", "line 1 column 12"),
        (f"[[{10**18}],[{10**18 + 1}]]", "row 2, column 'x0' would lose precision"),
    ],
)
def test_a_bad_matrix_is_a_4xx_that_names_the_place(client, X, place):
    response = client.post("/fit", content=f'{{"X":{X},"y":[1,2]}}', headers=JSON)
    assert response.status_code in (400, 422)
    assert place in response.json()["detail"]


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("ames_kaggle.csv", "SalePrice"),
        ("auto_mpg.csv", "mpg"),
        ("california_housing.csv.gz", "median_house_value"),
        ("penguins_raw.csv", "Body Mass (g)"),
        ("seoul_bike_latin1.csv", "Rented Bike Count"),
        ("winequality-red.csv", "quality"),
    ],
)
def test_real_tables_fit_and_predict_as_they_are(client, shared_data, name, target):
    upload = {"file": (name, (shared_data / "tables" / name).read_bytes())}
    record = ok(client.post("/fit", files=upload, data={"target": target}))
    assert record["validation"]["risk"] < 0.7 * record["baseline_risk"]
    reply = ok(client.post("/predict", files=upload, data={"model": record["model"]}))
    assert reply["empirical_risk"] == pytest.approx(record["empirical_risk"])


def test_spam_needs_only_its_target(client, shared_data):
    upload = {"file": ("spam.csv", (shared_data / "tables/sms_spam.csv").read_bytes())}
    record = ok(client.post("/fit", files=upload, data={"target": "type", "test_size": 0.3}))
    assert record["test"]["metrics"]["error_rate"] <= 0.015


def test_kept_columns_come_back_as_csv_spectrum_says(client, shared_data):
    model = ok(post_json(client, "/fit", X={"a": [1, 2]}, y=[1, 2], features=[]))["model"]
    for path in sorted((shared_data / "csv-spectrum").glob("*.csv")):
        expected = json.loads(path.with_suffix(".json").read_bytes())
        response = client.post(
            "/predict",
            content=path.read_bytes(),
            headers=CSV | {"Accept": "application/vnd.apache.arrow.stream"},
            params={"model": model, "keep": list(expected[0])},
        )
        assert response.is_success, response.text
        kept = pa.ipc.open_stream(response.content).read_all().select(list(expected[0]))
        assert [{k: v or "" for k, v in row.items()} for row in kept.to_pylist()] == expected


@pytest.fixture(scope="module")
def house_model(client):
    response = client.post(
        "/fit", content=as_csv(houses()), headers=CSV, params={"target": "price"}
    )
    return ok(response)["model"]


def assert_answered(client, model, content, media_type):
    for route, params in (("/fit", {"target": "price"}), ("/predict", {"model": model})):
        headers = {"Content-Type": media_type}
        response = client.post(route, content=content, headers=headers, params=params)
        assert response.status_code < 500, (route, content[:2000])
        assert response.is_success or len(response.content) < 4096


ODD_CELLS = st.sampled_from(
    [
        *(None, True, 0, -1.5, 1e308, 5e-324, 2**64, 10**400, [], [1], {"a": 1}),
        *("", "\0", "1,234", "1e999", "$", "٣", "0001-01-01", "9999-12-31T23:59:59-23:59"),
        *("3/4/24", "red", "x" * 5000),
    ]
)


@seeded(60)
@given(
    st.lists(st.tuples(st.sampled_from(list(houses())), st.integers(0, 7), ODD_CELLS), max_size=3),
    st.integers(1, 8),
    st.sampled_from(["json", "ndjson", "csv"]),
)
def test_no_cell_gives_a_500(client, house_model, changes, n_rows, name):
    columns = houses(8)
    for column, row, cell in changes:
        columns[column][row] = cell
    columns = {column: cells[-n_rows:] for column, cells in columns.items()}
    if name == "json":
        assert_answered(client, house_model, as_json({"X": columns}), "application/json")
    else:
        assert_answered(client, house_model, FILES[name][2](columns), FILES[name][1])


@pytest.mark.parametrize("name", FILES)
def test_no_damaged_file_gives_a_500(client, house_model, name):
    _, media_type, write = FILES[name]
    whole, rng = np.frombuffer(write(houses(8)), np.uint8), np.random.default_rng(0)
    for _ in range(15):
        content = whole.copy()
        content[rng.integers(len(whole), size=2)] = rng.integers(256, size=2)
        assert_answered(client, house_model, content.tobytes(), media_type)
