"""Short ways to fit and predict over HTTP, and textbook references to compare with."""

import numpy as np
import orjson

JSON = {"Content-Type": "application/json"}


def _plain(value):
    return value.tolist()


def post(client, path, **body):
    content = orjson.dumps(body, default=_plain)
    return client.post(path, content=content, headers=JSON, timeout=300)


def fit(client, X, y=None, **options):
    reply = post(client, "/fit", X=X, **({} if y is None else {"y": y}), **options)
    assert reply.status_code == 201, reply.text
    return reply.json()


def refusal(client, X, y, status=422, **options):
    reply = post(client, "/fit", X=X, y=y, **options)
    assert reply.status_code == status, reply.text
    return reply.json()["detail"]


def answer(client, record, X, **options):
    reply = post(client, "/predict", model=record["model"], X=X, **options)
    assert reply.status_code == 200, reply.text
    return reply.json()


def predict(client, record, X):
    return np.array(answer(client, record, X)["predictions"])


def diagnostics(client, record):
    return client.get(f"/models/{record['model']}/diagnostics").raise_for_status().json()


def warning_codes(record):
    return {warning["code"] for warning in record["warnings"]}


def risk_ratio(record):
    return record["validation"]["risk"] / record["baseline_risk"]


def records(columns=(), /, **more):
    """Rows from columns, which come as a map or by keyword."""
    columns = dict(columns, **more)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def linear_data(n, d, seed=0, noise=0.3):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d)) * random.uniform(0.5, 3, d) + random.normal(size=d)
    return X, X @ random.normal(size=d) + 2 + noise * random.normal(size=n)


def smooth_data(n, d=3, seed=0, noise=0.1):
    """Only the first two columns matter."""
    random = np.random.default_rng(seed)
    X = random.uniform(-2, 2, (n, d))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2 + 5 + noise * random.normal(size=n)


def bordered_solution(K, y, alpha, w=None):
    """Kernel ridge with an unpenalised intercept, from its defining linear system."""
    n = len(K)
    w = np.ones(n) if w is None else w
    M = np.block([[K + np.diag(alpha / w), np.ones((n, 1))], [np.ones((1, n)), np.zeros((1, 1))]])
    solution = np.linalg.solve(M, np.concatenate([y, np.zeros_like(y[:1])]))
    return solution[:-1], solution[-1]
