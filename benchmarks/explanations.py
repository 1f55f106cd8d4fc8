"""`explain=true` on kernel models through HTTP, beside `shap.KernelExplainer` at equal error.

The error is against the Shapley values with all the training rows as the background. The peer
calls the service's own model in its process, and has the cheapest setting that is as accurate.
"""

import logging
import math
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from app.learning.data.features import Features
from app.model.model import Model
from app.registry.store import Registry
from benchmarks import data, measure, servers
from benchmarks.data import Array
from benchmarks.report import Comparison, Cost, Job
from benchmarks.servers import as_json

Predict = Callable[[Array], Array]

N_TRAINING, N_EXPLAINED = 1000, 6
MOST_ENUMERATED_COLUMNS = 10
REFERENCE_PAIRS = 16  # from each training row: this adds about 3% to the least error reported
BACKGROUNDS = 1000, 500, 200, 80, 30
STEP = 1.4  # between the numbers of sets that the peer tries
MOST_PEER_PREDICTIONS, MOST_PEER_SETS = 600_000, 4096  # for one row: some 40 times ours
TARGET = 10


def true_values(predict: Predict, x: Array, training: Array) -> Array:
    """Exact for few columns; else from far more random orders than either side takes."""
    n, d = training.shape
    values = np.zeros(d)
    if d <= MOST_ENUMERATED_COLUMNS:
        for taken in map(np.array, product([False, True], repeat=d)):
            worth, size = predict(np.where(taken, x, training)).mean(), int(taken.sum())
            values[taken] += worth / (d * math.comb(d - 1, max(size - 1, 0)))
            values[~taken] -= worth / (d * math.comb(d - 1, min(size, d - 1)))
        return values
    for forward in np.random.default_rng(1).random((REFERENCE_PAIRS, n, d)).argsort(axis=2):
        for turns in (forward, d - 1 - forward):
            path = np.column_stack(
                [predict(np.where(turns < k, x, training)) for k in range(d + 1)]
            )
            values += np.take_along_axis(np.diff(path), turns, axis=1).mean(axis=0)
    return values / (2 * REFERENCE_PAIRS)


def relative_error(values: Array, truth: Array) -> float:
    return float(np.linalg.norm(values - truth) / np.linalg.norm(truth))


def predictors(model: Model) -> tuple[Predict, Predict]:
    """In float64; and in float32, as the service's own estimates are made. Both use every core."""
    quick = model.reference.in_single_precision()
    assert quick is not None
    return (
        lambda X: model.reference.predict(Features(X))[:, 0],
        lambda X: quick(Features(X))[:, 0],
    )


def peer_backgrounds(training: Array) -> Iterator[tuple[str, int, Any]]:
    import shap

    for size in BACKGROUNDS:
        yield f"{size} rows", size, shap.sample(training, size)
        if size < len(training):
            yield f"{size} k-means", size, shap.kmeans(training, size)


def cheapest_peer(
    predict: Predict, training: Array, rows: Array, truth: Array, error: float
) -> tuple[str, Cost]:
    """The quickest setting that is as accurate; if none of those tried is, the most accurate.

    Each background starts with the most sets that could still win, and takes ever fewer.
    """
    import shap

    logging.getLogger("shap").setLevel(logging.ERROR)
    d, most, tried = training.shape[1], MOST_PEER_PREDICTIONS, {}
    for name, size, background in peer_backgrounds(training):
        explainer, misses = shap.KernelExplainer(predict, background), 0
        n_sets = min(most // size, 2**d - 2, MOST_PEER_SETS)
        while n_sets >= 2 * d and misses < 2:
            np.random.seed(0)
            started = time.perf_counter()
            values = explainer.shap_values(rows, nsamples=n_sets, l1_reg=False, silent=True)
            seconds, found = time.perf_counter() - started, relative_error(values, truth)
            tried[f"{name}, {n_sets} sets"] = (max(found, error), seconds, found)
            if found <= error:
                most = size * n_sets
            misses += (found > error) + (found > 2 * error)
            n_sets = 2 * int(n_sets / STEP / 2)
    best = min(tried, key=tried.__getitem__)
    return best, Cost(tried[best][1], error=tried[best][2])


def standardised(name: str) -> Array:
    """Shuffled, and in like units, without which the peer's k-means would see one column."""
    table = data.public(name).sample(N_TRAINING + N_EXPLAINED, random_state=0)
    table = table.loc[:, table.nunique() > 1]
    return ((table - table.mean()) / table.std()).to_numpy(float)


def compared(table: str, options: dict[str, Any], name: str) -> Iterator[Comparison]:
    values = standardised(table)
    training, y = values[:N_TRAINING, :-1].copy(), values[:N_TRAINING, -1].copy()
    rows = values[N_TRAINING:, :-1].copy()
    with servers.ridged() as server:
        server.post("/fit", as_json(X=training, y=y, name="m", method="kernel_ridge", **options))
        request = partial(server.post, "/predict", as_json(model="m", X=rows, explain=True))
        seconds, reply = measure.median_time(request)
        folder = psutil.Process(server.pid).environ()["RIDGED_MODELS_DIR"]
        model = Registry(Path(folder)).open("m").model
    precise, quick = predictors(model)
    truth = np.array([true_values(precise, x, training) for x in rows])
    found = np.array([list(row.values()) for row in reply.json()["contributions"]])
    ours = Cost(seconds, error=relative_error(found, truth))
    with warnings.catch_warnings(action="ignore"):
        setting, peer = cheapest_peer(quick, training, rows, truth, ours.error or 0)
    work = f"Explain {N_EXPLAINED} rows: {name}, {rows.shape[1]} columns"
    yield Comparison(work, f"KernelExplainer ({setting})", ours, peer, TARGET)


CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "kin40k": ("kin40k", {}),
    "concrete": ("concrete", {}),
    "protein": ("protein", {}),
    "elevators": ("elevators", {}),
    "pol, rbf": ("pol", {"kernel": "rbf"}),
}
JOBS: dict[str, Job] = {}
if data.PUBLIC.is_dir():
    JOBS = {name: partial(compared, *case) for name, case in CASES.items()}
