"""Whole requests over HTTP, beside FastAPI with orjson, Polars, scikit-learn and ONNX Runtime.

ridged also validates, logs, syncs the model to disk and checks its key; the peer does not.
"""

import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import data, measure, servers
from benchmarks.report import Comparison, Cost, Job
from benchmarks.servers import JSON, Server, as_json

ONNX, SKLEARN = "FastAPI + ONNX Runtime", "FastAPI + scikit-learn"
PIPELINE = "FastAPI + Polars + pipeline"
CSV, PARQUET = "text/csv", "application/vnd.apache.parquet"
ARROW, NDJSON = "application/vnd.apache.arrow.file", "application/x-ndjson"
WRITERS: dict[str, Callable[..., Any]] = {
    CSV: partial(pd.DataFrame.to_csv, index=False),
    PARQUET: partial(pd.DataFrame.to_parquet, index=False),
    ARROW: lambda table, file: table.reset_index(drop=True).to_feather(file),
    NDJSON: partial(pd.DataFrame.to_json, orient="records", lines=True),
}
BATCHES = (1, 8, 70, 600, 3000)
RIDGE: dict[str, Any] = {"alpha": 1}
KERNEL: dict[str, Any] = {"alpha": 0.1, "gamma": 0.02, "kernel": "rbf"}

Pair = tuple[Server, Server]  # ridged and the peer
Work = Callable[[Pair], Iterator[Comparison]]


def as_file(table: pd.DataFrame, kind: str = CSV) -> bytes:
    file = io.BytesIO()
    WRITERS[kind](table, file)
    return file.getvalue()


@contextmanager
def both() -> Iterator[Pair]:
    """One is idle while the other is timed."""
    with servers.ridged() as ours, servers.fastapi_peer() as peer:
        yield ours, peer


def together(*works: Work) -> Job:
    """These share their servers, so a row's peak memory includes what earlier rows left."""

    def job(_name: str) -> Iterator[Comparison]:
        with both() as pair:
            for work in works:
                yield from work(pair)

    return job


def timed(server: Server, *request: Any, **query: Any) -> Cost:
    return server.cost(partial(server.post, *request, **query))


def matrix_model(server: Server) -> None:
    X, y = data.linear(1000, 10)
    server.post("/fit", as_json(name="m", X=X, y=y, alpha=1))


def matrix_models(pair: Pair) -> None:
    for server in pair:
        matrix_model(server)
    pair[1].post("/onnx/convert", b"", name="m")


def table_models(pair: Pair, options: dict[str, Any]) -> None:
    for server, path in zip(pair, ("/fit", "/onnx/fit"), strict=True):
        server.post(path, as_file(data.mixed(3000)), CSV, name="m", target="y", **options)


def new_rows(n: int) -> pd.DataFrame:
    return data.mixed(n, seed=1).drop(columns="y")


def named_rows(model: str, options: dict[str, Any], pair: Pair) -> Iterator[Comparison]:
    """Of 15 columns: ten numbers, four categories and a boolean."""
    table_models(pair, options)
    for n in BATCHES:
        rows, connections = new_rows(n), 16 if n < 100 else 4
        for form, kind, body in (
            ("records", JSON, as_json(model="m", X=rows.to_dict("records"))),
            ("columns", JSON, as_json(model="m", X=rows.to_dict("list"))),
            ("CSV", CSV, as_file(rows)),
        ):
            paths = ("/predict", "/onnx/predict")
            if kind == CSV:
                paths = ("/predict?model=m", "/onnx/file/predict?model=m")
            ours, peer = (
                server.throughput(path, body, kind, connections)
                for server, path in zip(pair, paths, strict=True)
            )
            name = f"`/predict`, {model}, {n:,} row{'s' * (n > 1)} as {form}"
            yield Comparison(name, ONNX, ours, peer)
    body = as_json(model="m", X=new_rows(1).to_dict("records"), interval=0.9)
    ours, peer = pair[0].throughput("/predict", body), pair[1].throughput("/onnx/predict", body)
    name = f"`/predict`, {model}, 1 row with an interval"
    yield Comparison(name, f"{ONNX}, no interval", ours, peer)


def one_bare_row(pair: Pair) -> Iterator[Comparison]:
    matrix_models(pair)
    row, name = data.linear(1, 10)[0], "`/predict`, 1 row of a bare matrix"
    body = as_json(model="m", X=row)
    ours, peer = (
        pair[0].throughput("/predict", body),
        pair[1].throughput("/onnx/matrix/predict", body),
    )
    yield Comparison(name, ONNX, ours, peer)
    yield Comparison(name, SKLEARN, ours, pair[1].throughput("/sklearn/predict", body), 5)
    tensor = as_json(inputs=[{"name": "X", "shape": [1, 10], "datatype": "FP64", "data": row[0]}])
    ours = pair[0].throughput("/v2/models/m/infer", tensor)
    yield Comparison("`/v2`, 1 row of a bare matrix", ONNX, ours, peer)


def predict_matrix(n: int, pair: Pair) -> Iterator[Comparison]:
    matrix_models(pair)
    body = as_json(model="m", X=data.linear(n, 10)[0])
    costs = timed(pair[0], "/predict", body), timed(pair[1], "/onnx/matrix/predict", body)
    yield Comparison(f"`/predict`, {n:,} rows of a bare matrix", ONNX, *costs)


def predict_records(n: int, pair: Pair) -> Iterator[Comparison]:
    table_models(pair, RIDGE)
    body = as_json(model="m", X=new_rows(n).to_dict("records"))
    costs = timed(pair[0], "/predict", body), timed(pair[1], "/onnx/predict", body)
    yield Comparison(f"`/predict`, ridge, {n:,} rows as records", ONNX, *costs)


def predict_file(n: int, kind: str, form: str, pair: Pair) -> Iterator[Comparison]:
    table_models(pair, RIDGE)
    body = as_file(new_rows(n), kind)
    ours, peer = (
        timed(server, path, body, kind, CSV, model="m")
        for server, path in zip(pair, ("/predict", "/onnx/file/predict"), strict=True)
    )
    yield Comparison(f"`/predict`, ridge, {n:,} rows as {form}", ONNX, ours, peer)


def fit_matrix(n: int, d: int, target: float, pair: Pair, **options: Any) -> Iterator[Comparison]:
    X, y = data.linear(n, d)
    body = as_json(name="m", X=X, y=y, **options)
    name = f"`/fit`, JSON, {n:,} × {d}, {'fixed alpha' if options else 'tuned'}"
    ours, peer = (timed(server, "/fit", body) for server in pair)
    yield Comparison(name, SKLEARN, ours, peer, target)


def fit_records(n: int, pair: Pair) -> Iterator[Comparison]:
    body = as_json(name="m", target="y", X=data.mixed(n).to_dict("records"))
    ours, peer = (timed(server, "/fit", body) for server in pair)
    yield Comparison(f"`/fit`, {n:,} JSON records", "FastAPI + pandas + pipeline", ours, peer)


def fit_file(
    name: str, table: Callable[[], pd.DataFrame], kind: str, column: str, pair: Pair, **options: Any
) -> Iterator[Comparison]:
    train, test = data.split(table())
    body, truth = as_file(train, kind), test.pop(column).to_numpy()

    def run(server: Server, prefix: str) -> Cost:
        cost = timed(server, f"{prefix}/fit", body, kind, name="m", target=column, **options)
        reply = server.post(f"{prefix}/predict", as_file(test), CSV, model="m")
        found = np.array(reply.json()["predictions"])
        is_text = "text" in test
        error = np.mean(found != truth) if is_text else np.sqrt(np.mean((found - truth) ** 2))
        return replace(cost, error=float(error))

    peer = "`TfidfVectorizer` + `RidgeClassifierCV`" if "text" in test else PIPELINE
    yield Comparison(f"`/fit`, {name}", peer, run(pair[0], ""), run(pair[1], "/file"))


def fit_mixed(n: int, kind: str, form: str) -> Work:
    table = partial(data.mixed, n * 10 // 9)
    return partial(fit_file, f"mixed {form}, {n:,} rows", table, kind, "y")


def command_line(name: str) -> Iterator[Comparison]:
    script = (
        "import sys, pandas; from benchmarks.pipelines import table_pipeline; "
        "t = pandas.read_csv(sys.argv[1], engine='pyarrow'); "
        "y = t.pop('y'); table_pipeline().fit(t, y)"
    )
    with tempfile.TemporaryDirectory() as folder, servers.ridged() as server:
        path = Path(folder, "table.csv")
        path.write_bytes(as_file(data.mixed(20_000)))
        env = os.environ | {"RIDGED_URL": server.url, "RIDGED_API_KEY": servers.KEY}

        def cost(*arguments: str | Path) -> Cost:
            run = partial(subprocess.run, [sys.executable, *arguments], check=True)
            return Cost(measure.median_time(partial(run, env=env, capture_output=True))[0])

        ours, peer = cost("-m", "app.cli", "fit", path, "--target", "y"), cost("-c", script, path)
    yield Comparison(name, "a pandas + pipeline script", ours, peer)


JOBS: dict[str, Job] = {
    "Ridge, by size of batch": together(one_bare_row, partial(named_rows, "ridge", RIDGE)),
    "Kernel, by size of batch": together(partial(named_rows, "3,000-row kernel", KERNEL)),
    "Large predictions": together(
        partial(predict_matrix, 10_000),
        partial(predict_records, 50_000),
        partial(predict_file, 200_000, PARQUET, "Parquet"),
        partial(predict_file, 200_000, CSV, "CSV"),
        partial(predict_matrix, 200_000),
    ),
    "Small fits": together(
        partial(fit_matrix, 100, 5, 2),
        partial(fit_records, 300),
        fit_mixed(1000, CSV, "CSV"),
        partial(fit_matrix, 5000, 20, 2),
    ),
    "Large fits": together(
        partial(fit_records, 50_000),
        fit_mixed(100_000, NDJSON, "NDJSON"),
        partial(fit_matrix, 100_000, 50, 4, alpha=1),
        partial(fit_matrix, 100_000, 50, 4),
        partial(
            fit_file,
            "CSV with 3,000 categories, 60,000 rows, fixed alpha",
            partial(data.mixed, 66_666, levels=(12, 3000)),
            CSV,
            "y",
            alpha=1,
        ),
        fit_mixed(100_000, PARQUET, "Parquet"),
        fit_mixed(100_000, ARROW, "Arrow"),
        fit_mixed(200_000, CSV, "CSV"),
    ),
    "`ridged fit`, CSV, 20,000 rows": command_line,
}
if data.PUBLIC.is_dir():
    JOBS["Fits of public tables"] = together(
        partial(fit_file, "Ames houses", partial(data.public, "ames_kaggle"), CSV, "SalePrice"),
        partial(fit_file, "free text: SMS spam", partial(data.public, "sms_spam"), CSV, "type"),
    )
