"""Work within RIDGED_MEMORY: streaming, waiting, refusing, and the bounded cache."""

import io
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from tests.support.requests import (
    ASYNC,
    LINE,
    as_csv,
    endless,
    fit,
    metric,
    refusal,
)
from tests.support.server import wait_until

MEMORY = 200 * 2**20
N_ROWS = 600_000
CSV = {"Content-Type": "text/csv"}
OPTIONS = {"target": "y", "alpha": 10, "standardize": False}
READERS = {
    "text/csv": lambda body: pyarrow.csv.read_csv(io.BytesIO(body)),
    "application/vnd.apache.arrow.stream": lambda body: pa.ipc.open_stream(body).read_all(),
}


@pytest.fixture(scope="module")
def rows() -> pa.Table:
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, N_ROWS))
    columns = {"id": np.arange(N_ROWS), "a": a, "b": b, "y": a - 2 * b + rng.normal(size=N_ROWS)}
    return pa.table(columns)


@pytest.fixture(scope="module")
def text(rows) -> bytes:
    """Too much to read at once within MEMORY."""
    output = io.BytesIO()
    pyarrow.csv.write_csv(rows, output)
    return output.getvalue()


@pytest.fixture(scope="module")
def slopes(rows) -> np.ndarray:
    X = np.column_stack([rows["a"], rows["b"]])
    X = X - X.mean(axis=0)
    return np.linalg.solve(X.T @ X + OPTIONS["alpha"] * np.eye(2), X.T @ rows["y"].to_numpy())


@pytest.fixture(scope="module")
def small(start_module_server, tmp_path_factory, rows):
    data_dir = tmp_path_factory.mktemp("data")
    for index, part in enumerate((rows[:1000], rows[1000:])):
        pyarrow.parquet.write_table(part, data_dir / f"part-{index}.parquet")
    return start_module_server(RIDGED_MEMORY=MEMORY, RIDGED_DATA_DIR=data_dir)


@pytest.fixture(scope="module")
def streamed(small, text) -> dict:
    return (
        small.client.post("/fit", content=text, headers=CSV, params=OPTIONS)
        .raise_for_status()
        .json()
    )


def test_an_upload_larger_than_memory_is_fitted_in_parts(streamed, slopes):
    assert streamed["n_samples"] == N_ROWS
    np.testing.assert_allclose(streamed["coefficients"], slopes, rtol=1e-9)


def test_a_source_is_fitted_and_updated_where_it_lies(small, slopes):
    first = small.client.post("/fit", params={"source": "part-0.parquet", **OPTIONS}).json()
    update = f"/models/{first['name']}/update"
    updated = small.client.post(update, json={"source": "part-1.*"}).raise_for_status().json()
    for record in (updated, fit(small.client, {"source": "*.parquet", **OPTIONS})):
        np.testing.assert_allclose(record["coefficients"], slopes, rtol=1e-9)


def test_a_source_stays_in_its_folder_and_replaces_the_body(small, client):
    refusal(small.client.post("/fit", json={"source": "../*/*.parquet", **OPTIONS}), 422)
    assert "one or the other" in refusal(
        small.client.post("/fit", json={"source": "*", **LINE}), 422
    )
    assert "RIDGED_DATA_DIR" in refusal(client.post("/fit", json={"source": "*", **OPTIONS}), 422)


@pytest.mark.parametrize("accept", READERS)
def test_a_batch_larger_than_memory_is_predicted_in_parts(small, streamed, rows, text, accept):
    params = {"model": streamed["model"], "keep": "id"}
    # The last part alone has a gap, and an `id` that is not a number.
    body = text + b"last,,0,0\n"
    response = small.client.post(
        "/predict", content=body, params=params, headers=CSV | {"Accept": accept}
    )
    reply = READERS[accept](response.raise_for_status().content)
    expected = np.column_stack([rows["a"], rows["b"]]) @ streamed["coefficients"]
    np.testing.assert_allclose(
        reply["prediction"][:-1], expected + streamed["intercept"], atol=1e-12
    )
    assert [str(cell) for cell in reply["id"].to_pylist()] == [*map(str, range(N_ROWS)), "last"]
    (warning,) = json.loads(response.headers["ridged-warnings"])
    assert re.search(r"part ([2-9]|\d\d+) of \1 ", warning["message"])


@pytest.mark.parametrize("accept", READERS)
def test_wide_predictions_are_written_in_blocks_that_add_up_to_the_whole(small, server, accept):
    rng = np.random.default_rng(0)
    # Whole numbers for labels until the last rows, where a column's type could change.
    x, labels = np.linspace(0, 1, 20_000), [*range(39), 39.5]
    near = np.tile(np.arange(40), 8) + rng.uniform(-0.2, 0.2, 320)
    training = {"X": {"x": near.tolist()}, "y": labels * 8, "task": "classification"}
    record = fit(small.client, {**training, "kernel": "rbf", "gamma": 100, "alpha": 0.01})
    shutil.copytree(small.models_dir / record["name"], server.models_dir / record["name"])
    table = {"x": 39 * x, "y": rng.integers(39, size=len(x)), "w": rng.integers(3, size=len(x))}
    request = {
        "content": b"Exported rows\n\n" + as_csv(table),
        "params": {"model": record["model"], "keep": "x", "sample_weight": "w"},
        "headers": CSV | {"Accept": accept},
    }
    cut, whole = (each.client.post("/predict", **request) for each in (small, server))
    tables = [READERS[accept](reply.raise_for_status().content) for reply in (cut, whole)]
    assert accept == "text/csv" or tables[0]["x"].num_chunks > tables[1]["x"].num_chunks
    assert tables[0].schema == tables[1].schema and tables[0]["prediction"][-1].as_py() == 39.5
    np.testing.assert_allclose(*(each.to_pandas().astype(float) for each in tables), atol=1e-9)
    risks = [float(reply.headers["ridged-empirical-risk"]) for reply in (cut, whole)]
    assert risks[0] == pytest.approx(risks[1], rel=1e-12)
    assert cut.headers["ridged-warnings"] == whole.headers["ridged-warnings"] != "[]"


def test_no_batch_is_refused_for_being_smaller_than_one_that_passes(small):
    rng = np.random.default_rng(0)
    targets = {"X": {"x": list(range(30))}, "y": rng.normal(size=(30, 5)).tolist()}
    params = {"model": fit(small.client, targets)["model"]}
    headers = CSV | {"Accept": "application/vnd.apache.arrow.stream"}
    for n_rows in (100_000, 300_000, 900_000, 2_000_000):
        body = b"x\n" + b"7\n" * n_rows
        reply = small.client.post("/predict", content=body, params=params, headers=headers)
        assert pa.ipc.open_stream(reply.raise_for_status().content).read_all().num_rows == n_rows


def test_a_bad_last_row_of_a_batch_is_still_an_error(small, streamed, text):
    request = {"content": text + b"0,oops,0,0\n", "params": {"model": streamed["model"]}}
    response = small.client.post("/predict", headers=CSV | {"Accept": "text/csv"}, **request)
    assert str(N_ROWS + 2) in refusal(response, 422).replace(",", "")
    assert "Accept: text/csv" in refusal(small.client.post("/predict", headers=CSV, **request), 413)
    assert not list(small.temporary.glob("*/*/*"))


def test_work_that_can_never_fit_is_refused(small):
    x = np.arange(9000)
    exact = {"X": x[:, None].tolist(), "y": x.tolist(), "kernel": "rbf", "gamma": 1, "alpha": 1}
    response = small.client.post("/fit", json=exact | {"solver": "direct", "cv": "none"})
    assert "RIDGED_MEMORY" in refusal(response, 413)
    zeros = b'{"X": [[' + b"0," * 5_000_000 + b'0]], "y": [0]}'
    assert "RIDGED_MEMORY" in refusal(small.client.post("/fit", content=zeros), 413)


def start_hungry_job(client, name: str) -> str:
    """An endless fit that books over half of MEMORY."""
    body = json.dumps(endless(name)).ljust(MEMORY // 6).encode()
    return client.post("/fit", content=body, headers=ASYNC).headers["location"]


def test_a_fit_waits_for_memory_while_small_ones_go_on(small):
    client = small.client
    first = start_hungry_job(client, "first")
    wait_until(lambda: metric(client, "ridged_memory_reserved_bytes") >= MEMORY // 2, "a booking")
    second = start_hungry_job(client, "second")
    wait_until(lambda: client.get(second).json()["stage"] == "waiting for memory", "a wait")
    fit(client, LINE)
    client.delete(first)
    wait_until(lambda: client.get(second).json()["stage"] != "waiting for memory", "its turn")
    assert client.delete(second).json()["status"] == "cancelled"


def test_predictions_that_wait_for_memory_let_others_pass(small):
    client, model = small.client, fit(small.client, LINE)["model"]
    holder = start_hungry_job(client, "holder")
    wait_until(lambda: metric(client, "ridged_memory_reserved_bytes") >= MEMORY // 2, "a booking")
    question = json.dumps({"model": model, "X": [[4]]})
    hungry, modest = (question.ljust(size).encode() for size in (MEMORY // 6, 2**19))
    with ThreadPoolExecutor() as threads:
        waiting = [threads.submit(client.post, "/predict", content=hungry) for _ in range(2)]
        try:
            wait_until(lambda: metric(client, "ridged_tasks", lane="batch") == 2, "two to wait")
            replies = [client.post("/predict", content=modest)]
            assert not any(each.done() for each in waiting)
        finally:
            client.delete(holder)
    for reply in (*replies, *(each.result() for each in waiting)):
        assert reply.json()["predictions"] == pytest.approx([13])
