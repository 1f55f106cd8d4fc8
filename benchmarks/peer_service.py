"""What a user would write instead of ridged: FastAPI in front of pandas and scikit-learn.

Handlers are async, so that a prediction does not pay for a thread, and nothing is stored.
"""

import io
from typing import Any

import numpy as np
import pandas as pd
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from sklearn.linear_model import Ridge, RidgeCV

from benchmarks.pipelines import table_pipeline, text_pipeline

app = FastAPI()
models: dict[str, Any] = {}
text_columns: dict[str, list[str]] = {}  # by model: pandas takes an empty one for numbers

READERS = {
    "text/csv": pd.read_csv,
    "application/vnd.apache.parquet": pd.read_parquet,
    "application/vnd.apache.arrow.file": pd.read_feather,
    "application/x-ndjson": lambda file: pd.read_json(file, lines=True),
}


class MatrixFit(BaseModel):
    name: str
    X: list[list[float]]
    y: list[float]
    alpha: float | None = None


class MatrixRows(BaseModel):
    model: str
    X: list[list[float]]


class Records(BaseModel):
    name: str = ""
    model: str = ""
    target: str = ""
    X: list[dict[str, Any]]


class Predictions(BaseModel):
    predictions: list[float] | list[str]


def fit_table(name: str, table: pd.DataFrame, target: str) -> dict[str, str]:
    y = table.pop(target)
    text_columns[name] = list(table.select_dtypes("str"))
    models[name] = (text_pipeline() if "text" in table else table_pipeline()).fit(table, y)
    return {"model": name}


async def read_table(request: Request) -> pd.DataFrame:
    return READERS[request.headers["content-type"]](io.BytesIO(await request.body()))


@app.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@app.post("/matrix/fit")
async def fit_matrix(body: MatrixFit) -> dict[str, str]:
    model = RidgeCV(np.logspace(-3, 4, 15)) if body.alpha is None else Ridge(body.alpha)
    models[body.name] = model.fit(np.array(body.X), np.array(body.y))
    return {"model": body.name}


@app.post("/matrix/predict")
async def predict_matrix(body: MatrixRows) -> Predictions:
    return Predictions(predictions=models[body.model].predict(np.array(body.X)).tolist())


@app.post("/records/fit")
async def fit_records(body: Records) -> dict[str, str]:
    return fit_table(body.name, pd.DataFrame(body.X), body.target)


@app.post("/records/predict")
async def predict_records(body: Records) -> Predictions:
    return Predictions(predictions=models[body.model].predict(pd.DataFrame(body.X)).tolist())


@app.post("/file/fit")
async def fit_file(request: Request, name: str, target: str) -> dict[str, str]:
    return fit_table(name, await read_table(request), target)


@app.post("/file/predict")
async def predict_file(request: Request, model: str) -> Response:
    table = await read_table(request)
    empty = {name: "str" for name in text_columns[model] if table[name].dtype == float}
    predictions = pd.DataFrame(
        {"prediction": models[model].predict(table.astype(empty) if empty else table)}
    )
    return Response(predictions.to_csv(index=False), media_type="text/csv")
