"""Requests and checks that the service's tests have in common."""

import csv
import io
import secrets

import httpx
import numpy as np

from tests.support.server import wait_until

LINE = {"X": [[0], [1], [2]], "y": [10, 11, 12], "alpha": 1}
ASYNC = {"Prefer": "respond-async"}


def new_name() -> str:
    return f"m{secrets.token_hex(4)}"


def constant(name: str, value: float) -> dict:
    """A fit whose model predicts `value` everywhere, so that a reply shows who answered."""
    return {"name": name, "X": [[0], [1], [2]], "y": [value] * 3, "alpha": 1}


def endless(name: str) -> dict:
    """A small request that keeps a worker busy for many minutes."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 10))
    descent = {"solver": "sgd", "step_size": 1e-9, "tol": 0, "max_iter": 1_000_000}
    rows = {"X": X.tolist(), "y": X.sum(axis=1).tolist()}
    return {"name": name, **rows, "alpha": 1, "cv": "none", **descent}


def fit(client: httpx.Client, body: dict, **arguments) -> dict:
    response = client.post("/fit", json=body, **arguments)
    assert response.status_code == 201, response.text
    return response.json()


def predict(client: httpx.Client, ref: str, X=((3,),)) -> httpx.Response:
    return client.post("/predict", json={"model": ref, "X": X})


def start_job(client: httpx.Client, body: dict, **headers: str) -> str:
    response = client.post("/fit", json=body, headers=ASYNC | headers)
    assert response.status_code == 202, response.text
    return response.headers["location"]


def await_job(client: httpx.Client, location: str, *statuses: str) -> dict:
    """The job once it has one of `statuses`, which it must reach before it ends."""

    def reached() -> dict | None:
        job = client.get(location).json()
        assert job["status"] in (*statuses, "queued", "running"), job
        return job if job["status"] in statuses else None

    return wait_until(reached, f"{location} to be {statuses}")


def refusal(response: httpx.Response, status: int) -> str:
    """The detail of a reply that must be a well-formed problem with this status."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert len(response.content) < 4096
    assert response.json()["status"] == status
    return response.json()["detail"]


def as_csv(columns: dict) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue().encode()


def metric(client: httpx.Client, name: str, **labels: str) -> float:
    """The sum of the samples of `name` that have these labels."""
    from prometheus_client.parser import text_string_to_metric_families

    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())
