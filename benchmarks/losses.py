"""Logistic and Poisson regression on arrays in memory, beside the quickest of several peers.

All fit the same objective. At a fixed alpha a peer counts only if its coefficients are within
`AGREEMENT` of the optimum, and it runs at the loosest tolerance that gets it there.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance

from benchmarks import data, measure
from benchmarks.data import Array
from benchmarks.report import Comparison, Cost, Job

ALPHA, ALPHAS, FOLDS = 1.0, np.logspace(5, -1, 10), 5
AGREEMENT, TOLERANCES = 1e-6, (1e-4, 1e-5, 1e-6, 1e-7, 1e-8)
FAMILIES = {"logistic": "binomial", "poisson": "poisson"}
WIDTH, FIXED_ROWS, TUNED_ROWS, TEST_ROWS = 50, 1_000_000, 100_000, 20_000


def rows(loss: str, n: int, seed: int = 0) -> tuple[Array, Array]:
    X, signal = data.linear(n, WIDTH, seed=seed)
    random = np.random.default_rng(seed)
    if loss == "poisson":
        return X, random.poisson(np.exp(signal / 4)).astype(float)
    return X, (random.random(n) < expit(signal / 2 - 1)).astype(float)


def error(loss: str, means_of: Callable[[Array], Array]) -> float:
    X, y = rows(loss, TEST_ROWS, seed=1)
    return float((log_loss if loss == "logistic" else mean_poisson_deviance)(y, means_of(X)))


def our_cost(loss: str, n: int, options: dict[str, Any]) -> tuple[Cost, Array]:
    """And the coefficients."""
    from app.model.model import Model
    from app.system.monitor import Monitor
    from app.tables.io.parts import HeldPart
    from app.tables.table import Dataset, Table
    from app.training.fit import train
    from app.training.options import FitOptions

    X, y = rows(loss, n)

    def fit() -> Model:
        given = Dataset(Table.from_matrix(X), Table.from_matrix(y[:, None]), None)
        return train([HeldPart(given)], FitOptions(loss=loss, **options), Monitor(8 << 30))

    seconds, model = measure.median_time(fit)
    risk = error(loss, lambda new: model.link(model.predict(Table.from_matrix(new)).scores)[:, -1])
    return Cost(seconds, error=risk), np.ravel(model.record.coefficients or [])


def fixed_peers(loss: str, n: int, tol: float) -> dict[str, Any]:
    from glum import GeneralizedLinearRegressor

    own = partial(LogisticRegression, alpha=ALPHA)
    if loss == "poisson":
        own = partial(PoissonRegressor, alpha=ALPHA / n)
    peers = {
        f"`{own.func.__name__}`, {solver}": own(solver=solver, tol=tol, max_iter=1000)
        for solver in ("lbfgs", "newton-cholesky")
    }
    glum = GeneralizedLinearRegressor(family=FAMILIES[loss], alpha=ALPHA / n, gradient_tol=tol)
    return peers | {"glum": glum}


def tuned_peers(loss: str, n: int) -> dict[str, Any]:
    """Each follows a path of alphas from warm starts, which scikit-learn cannot for Poisson."""
    from glum import GeneralizedLinearRegressorCV

    glum = GeneralizedLinearRegressorCV(family=FAMILIES[loss], alphas=ALPHAS / n, cv=FOLDS)
    own = partial(LogisticRegressionCV, alphas=ALPHAS, cv=FOLDS, scoring="neg_log_loss")
    solvers = ("lbfgs", "newton-cholesky") if loss == "logistic" else ()
    return {"glum's CV": glum} | {f"`LogisticRegressionCV`, {s}": own(solver=s) for s in solvers}


def quickest(loss: str, n: int, optimum: Array | None) -> tuple[str, Cost]:
    """Each peer is tried once, and the quickest is timed again."""
    warnings.simplefilter("ignore")
    X, y = rows(loss, n)
    rounds = [tuned_peers(loss, n)]
    if optimum is not None:
        rounds = [fixed_peers(loss, n, tol) for tol in TOLERANCES]
    found: dict[str, tuple[float, Any]] = {}
    for name in rounds[0]:
        for peer in (peers[name] for peers in rounds):
            start = time.perf_counter()
            peer.fit(X, y)
            seconds = time.perf_counter() - start
            if optimum is None or np.abs(peer.coef_.ravel() - optimum).max() <= AGREEMENT:
                found[name] = seconds, peer
            if any(seconds >= best for best, _ in found.values()):
                break
    name = min(found, key=lambda name: found[name][0])
    first, peer = found[name]
    seconds = min(first, measure.median_time(partial(peer.fit, X, y))[0])
    is_classifier = hasattr(peer, "predict_proba")
    means_of = (lambda new: peer.predict_proba(new)[:, 1]) if is_classifier else peer.predict
    return name, Cost(seconds, error=error(loss, means_of))


def compare(loss: str, is_tuned: bool, name: str) -> Iterator[Comparison]:
    n, options = (TUNED_ROWS, {}) if is_tuned else (FIXED_ROWS, {"alpha": ALPHA, "cv": "none"})
    ours, coefficients = measure.in_new_process(our_cost, loss, n, options, first_import="app")
    peer_name, peer = measure.in_new_process(quickest, loss, n, None if is_tuned else coefficients)
    yield Comparison(name, peer_name, ours, peer, target=5 if is_tuned else 2)


JOBS: dict[str, Job] = {
    f"{loss}, {work} × {WIDTH}": partial(compare, loss, is_tuned)
    for is_tuned, work in ((False, f"one alpha, {FIXED_ROWS:,}"), (True, f"tuned, {TUNED_ROWS:,}"))
    for loss in FAMILIES
}
