"""What an expert would write instead of ridged: FastAPI before scikit-learn and ONNX Runtime.

Handlers are async and take the raw request, JSON goes through orjson and files through Polars.
Nothing is validated, logged or stored.
"""

import csv
from operator import itemgetter
from typing import Any

import numpy as np
import orjson
import pandas as pd
import polars as pl
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeCV

from benchmarks.pipelines import table_pipeline, text_pipeline

app = FastAPI()
models: dict[str, Any] = {}
served: dict[str, Any] = {}  # for ONNX Runtime

READERS: dict[str, Any] = {
    "text/csv": pl.read_csv,
    "application/vnd.apache.parquet": pl.read_parquet,
    "application/vnd.apache.arrow.file": pl.read_ipc,
    "application/x-ndjson": pl.read_ndjson,
}
SMALL_CSV_BYTES = 2**14  # Below this, the standard library is quicker than Polars.


class MatrixRows(BaseModel):
    model: str
    X: list[list[float]]


class Predictions(BaseModel):
    predictions: list[float]


def reply(**content: Any) -> Response:
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")


async def read_file(request: Request) -> pl.DataFrame:
    frame: pl.DataFrame = READERS[request.headers["content-type"]](await request.body())
    return frame


@app.post("/onnx/predict")
async def predict_json(request: Request) -> Response:
    body = orjson.loads(await request.body())
    model, rows = served[body["model"]], body["X"]
    if isinstance(rows, list):
        columns = zip(*map(itemgetter(*model.names), rows), strict=True)
        rows = dict(zip(model.names, columns, strict=True))
    return reply(predictions=model.predict(rows))


@app.post("/onnx/file/predict")
async def predict_file(request: Request) -> Response:
    model, text = served[request.query_params["model"]], await request.body()
    columns: dict[str, Any]
    if len(text) < SMALL_CSV_BYTES and request.headers["content-type"] == "text/csv":
        by_column = zip(*csv.reader(text.decode().splitlines()), strict=True)
        columns = {cells[0]: cells[1:] for cells in by_column}
        for name in model.numbers:
            are_truths = columns[name][0] in ("True", "False")
            columns[name] = [
                c == "True" if are_truths else float(c or "nan") for c in columns[name]
            ]
    else:
        columns = {cells.name: cells.to_numpy() for cells in await read_file(request)}
    predictions = model.predict(columns)
    if request.headers.get("accept") != "text/csv":
        return reply(predictions=predictions)
    return Response(pl.DataFrame({"prediction": predictions}).write_csv(), media_type="text/csv")


@app.post("/onnx/matrix/predict")
async def predict_matrix(request: Request) -> Response:
    body = orjson.loads(await request.body())
    predictions = served[body["model"]].run(None, {"X": np.array(body["X"], np.float32)})[0]
    return reply(predictions=predictions.ravel())


@app.post("/sklearn/predict")
async def predict_as_tutorials_do(body: MatrixRows) -> Predictions:
    return Predictions(predictions=models[body.model].predict(np.array(body.X)).tolist())


@app.post("/fit")
async def fit(request: Request) -> Response:
    body = orjson.loads(await request.body())
    if "target" in body:
        return fit_table(body["name"], pd.DataFrame(body["X"]), body["target"])
    model = Ridge(body["alpha"]) if "alpha" in body else RidgeCV(np.logspace(-3, 4, 15))
    models[body["name"]] = model.fit(np.array(body["X"]), np.array(body["y"]))
    return reply(model=body["name"])


@app.post("/file/fit")
async def fit_file(request: Request, name: str, target: str, alpha: float = 0) -> Response:
    return fit_table(name, (await read_file(request)).to_pandas(), target, alpha)


def fit_table(name: str, table: pd.DataFrame, target: str, alpha: float = 0) -> Response:
    y, pipeline = table.pop(target), text_pipeline() if "text" in table else table_pipeline()
    if alpha:
        pipeline.set_params(ridgecv=Ridge(alpha))
    models[name] = pipeline.fit(table, y)
    return reply(model=name)


# The routes below prepare and check the timed ones.


@app.post("/onnx/fit")
async def fit_for_onnx(
    request: Request, name: str, target: str, alpha: float, gamma: float = 0
) -> None:
    from benchmarks.peer_onnx import OnnxModel

    table = (await read_file(request)).to_pandas()
    y = table.pop(target)
    estimator = KernelRidge(alpha, kernel="rbf", gamma=gamma) if gamma else Ridge(alpha)
    model = served[name] = OnnxModel(table, y, estimator)
    expected = model.pipeline.predict(table[model.names].to_numpy(object))
    np.testing.assert_allclose(model.predict(dict(table.items())), expected, atol=1e-3)


@app.post("/onnx/convert")
async def convert(name: str) -> None:
    from benchmarks.peer_onnx import FloatTensorType, session_of

    inputs = [("X", FloatTensorType([None, models[name].n_features_in_]))]
    served[name] = session_of(models[name], inputs)


@app.post("/file/predict")
async def predict_with_pipeline(request: Request, model: str) -> Response:
    table = (await read_file(request)).to_pandas()
    # A column of empty cells is read as text.
    numbers = models[model][0].transformers_[0][2] if "text" not in table else []
    return reply(
        predictions=models[model].predict(table.astype(dict.fromkeys(numbers, float))).tolist()
    )


@app.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}
