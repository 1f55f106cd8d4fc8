"""Whole requests over HTTP, beside FastAPI + scikit-learn and MLServer.

ridged also validates, syncs the model to disk and checks its key; the peers do not.
"""

import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from benchmarks import data, measure, servers
from benchmarks.report import Comparison, Cost, Job
from benchmarks.servers import Server, as_json

PEER, TABLE_PEER = "FastAPI + scikit-learn", "FastAPI + pandas + pipeline"
CSV, PARQUET = "text/csv", "application/vnd.apache.parquet"
ARROW, NDJSON = "application/vnd.apache.arrow.file", "application/x-ndjson"
WRITERS: dict[str, Callable[..., Any]] = {
    CSV: partial(pd.DataFrame.to_csv, index=False),
    PARQUET: partial(pd.DataFrame.to_parquet, index=False),
    ARROW: lambda table, file: table.reset_index(drop=True).to_feather(file),
    NDJSON: partial(pd.DataFrame.to_json, orient="records", lines=True),
}


def as_file(table: pd.DataFrame, kind: str = CSV) -> bytes:
    file = io.BytesIO()
    WRITERS[kind](table, file)
    return file.getvalue()


def both(prefix: str, run: Callable[[Server, str], Cost]) -> tuple[Cost, Cost]:
    """`run(server, route prefix)` on ridged, and then on the peer."""
    with servers.ridged() as server:
        ours = run(server, "")
    with servers.fastapi_peer() as server:
        return ours, run(server, prefix)


def throughput(server: Server, path: str, body: bytes) -> Cost:
    return Cost(1 / server.load(path, body).per_second, measure.peak(server.pids))


def matrix_model(server: Server, prefix: str, **options: Any) -> None:
    X, y = data.linear(1000, 10)
    server.post(f"{prefix}/fit", as_json(name="m", X=X, y=y, alpha=1, **options))


def table_model(server: Server, prefix: str) -> None:
    server.post(f"{prefix and '/file'}/fit", as_file(data.mixed(5000)), CSV, name="m", target="y")


def one_row(name: str) -> Iterator[Comparison]:
    row = data.linear(1, 10)[0]

    def run(server: Server, prefix: str) -> Cost:
        matrix_model(server, prefix)
        return throughput(server, f"{prefix}/predict", as_json(model="m", X=row))

    ours, peer = both("/matrix", run)
    yield Comparison(name, PEER, ours, peer, 4)
    tensor = as_json(inputs=[{"name": "X", "shape": [1, 10], "datatype": "FP64", "data": row[0]}])
    with servers.mlserver(Ridge().fit(*data.linear(1000, 10))) as server:
        peer = throughput(server, "/v2/models/m/infer", tensor)
    yield Comparison(name, "MLServer", ours, peer, 4)
    with servers.ridged() as server:
        matrix_model(server, "")
        ours = throughput(server, "/v2/models/m/infer", tensor)
    yield Comparison("One row through `/v2`, 16 connections", "MLServer", ours, peer)


def one_named_row(name: str) -> Iterator[Comparison]:
    body = as_json(model="m", X=data.mixed(5).dropna().drop(columns="y")[:1].to_dict("records"))

    def run(server: Server, prefix: str) -> Cost:
        table_model(server, prefix)
        return throughput(server, f"{prefix}/predict", body)

    yield Comparison(name, TABLE_PEER, *both("/records", run), 15)


def fit_matrix(
    n: int, d: int, target: float, options: dict[str, Any], name: str
) -> Iterator[Comparison]:
    X, y = data.linear(n, d)
    body = as_json(name="m", X=X, y=y, **options)
    costs = both("/matrix", lambda server, at: server.cost(lambda: server.post(f"{at}/fit", body)))
    yield Comparison(name, PEER, *costs, target)


def predict_matrix(n: int, options: dict[str, Any], name: str) -> Iterator[Comparison]:
    body = as_json(model="m", X=data.linear(n, 10)[0], **options)

    def run(server: Server, prefix: str) -> Cost:
        matrix_model(server, prefix)
        return server.cost(lambda: server.post(f"{prefix}/predict", body))

    yield Comparison(name, PEER + ", no intervals" * bool(options), *both("/matrix", run))


def records(n: int, name: str) -> Iterator[Comparison]:
    table = data.mixed(n)
    fit = as_json(name="m", target="y", X=table.to_dict("records"))
    rows = as_json(model="m", X=table.drop(columns="y").to_dict("records"))
    for route, body in (("fit", fit), ("predict", rows)):

        def run(server: Server, prefix: str, route: str = route, body: bytes = body) -> Cost:
            table_model(server, prefix)
            return server.cost(lambda: server.post(f"{prefix}/{route}", body))

        yield Comparison(f"`/{route}`, {name}", TABLE_PEER, *both("/records", run))


def fit_file(
    table: Callable[[], pd.DataFrame], kind: str, column: str, target: float, name: str
) -> Iterator[Comparison]:
    train, test = data.split(table())
    body, truth = as_file(train, kind), test.pop(column).to_numpy()

    def run(server: Server, prefix: str) -> Cost:
        cost = server.cost(
            lambda: server.post(f"{prefix}/fit", body, kind, name="m", target=column)
        )
        reply = server.post(f"{prefix}/predict", as_file(test), CSV, CSV, model="m")
        found = pd.read_csv(io.BytesIO(reply.content)).iloc[:, 0].to_numpy()
        is_text = "text" in test
        error = np.mean(found != truth) if is_text else np.sqrt(np.mean((found - truth) ** 2))
        return replace(cost, error=float(error))

    peer = "`TfidfVectorizer` + `RidgeClassifierCV`" if "text" in test else TABLE_PEER
    yield Comparison(name, peer, *both("/file", run), target)


def predict_file(n: int, kind: str, name: str) -> Iterator[Comparison]:
    body = as_file(data.mixed(n).drop(columns="y"), kind)

    def run(server: Server, prefix: str) -> Cost:
        table_model(server, prefix)
        return server.cost(lambda: server.post(f"{prefix}/predict", body, kind, CSV, model="m"))

    yield Comparison(name, TABLE_PEER, *both("/file", run))


def command_line(name: str) -> Iterator[Comparison]:
    script = (
        "import sys, pandas; from benchmarks.pipelines import table_pipeline; "
        "t = pandas.read_csv(sys.argv[1]); y = t.pop('y'); table_pipeline().fit(t, y)"
    )
    with tempfile.TemporaryDirectory() as folder, servers.ridged() as server:
        path = Path(folder, "table.csv")
        path.write_bytes(as_file(data.mixed(20_000)))
        env = os.environ | {"RIDGED_URL": server.url, "RIDGED_API_KEY": servers.KEY}

        def timed(*arguments: str | Path) -> Cost:
            run = partial(subprocess.run, [sys.executable, *arguments], check=True)
            return Cost(measure.best_time(partial(run, env=env, capture_output=True))[0])

        ours, peer = timed("-m", "app.cli", "fit", path, "--target", "y"), timed("-c", script, path)
    yield Comparison(name, "a pandas + pipeline script", ours, peer)


def mixed_file(n: int, kind: str, target: float = 2, **shape: Any) -> Job:
    return partial(fit_file, partial(data.mixed, n * 10 // 9, **shape), kind, "y", target)


JOBS: dict[str, Job] = {
    "One-row `/predict`, 16 connections": one_row,
    "One named row, 16 connections": one_named_row,
    "`/fit`, JSON, 100k × 50, fixed alpha": partial(fit_matrix, 100_000, 50, 4, {"alpha": 1}),
    "`/fit`, JSON, 100k × 50, tuned": partial(fit_matrix, 100_000, 50, 4, {}),
    "`/fit`, JSON, 5,000 × 20, tuned": partial(fit_matrix, 5000, 20, 2, {}),
    "`/fit`, JSON, 100 × 5, tuned": partial(fit_matrix, 100, 5, 2, {}),
    **{
        f"`/predict`, JSON, {n:,} rows": partial(predict_matrix, n, {})
        for n in (100, 10_000, 1_000_000)
    },
    "`/predict` with intervals, JSON, 10,000 rows": partial(
        predict_matrix, 10_000, {"interval": 0.9}
    ),
    **{f"{n:,} JSON records": partial(records, n) for n in (300, 50_000)},
    "`/fit`, mixed CSV, 500k rows": mixed_file(500_000, CSV, 4),
    "`/fit`, mixed CSV, 1,000 rows": mixed_file(1000, CSV),
    "`/fit`, mixed Parquet, 200k rows": mixed_file(200_000, PARQUET),
    "`/fit`, mixed Arrow, 200k rows": mixed_file(200_000, ARROW),
    "`/fit`, mixed NDJSON, 100k rows": mixed_file(100_000, NDJSON),
    "`/fit`, CSV with 3,000 categories, 60k rows": mixed_file(60_000, CSV, levels=(12, 3000)),
    "`/predict`, CSV, 100 rows": partial(predict_file, 100, CSV),
    "`/predict`, CSV, 1M rows": partial(predict_file, 1_000_000, CSV),
    "`/predict`, Parquet, 200k rows": partial(predict_file, 200_000, PARQUET),
    "`ridged fit`, CSV, 20,000 rows": command_line,
}
if data.PUBLIC.is_dir():
    JOBS["`/fit`, free text: SMS spam"] = partial(
        fit_file, partial(data.public, "sms_spam"), CSV, "type", 2
    )
    JOBS["`/fit`, Ames houses"] = partial(
        fit_file, partial(data.public, "ames_kaggle"), CSV, "SalePrice", 2
    )
