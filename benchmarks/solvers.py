"""Fits and predictions on arrays in memory, beside scikit-learn, himalaya and CatBoost.

ridged's side is its whole fit: encoding, solving, risks and, unless `cv` is none, validation,
intervals and diagnostics. Memory is what the work adds to the data.
"""

import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import (
    LinearRegression,
    QuantileRegressor,
    Ridge,
    RidgeCV,
    SGDRegressor,
)
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

from app.system.memory import keep_freed
from benchmarks import data, measure
from benchmarks.data import Array
from benchmarks.report import Comparison, Cost, Job

ALPHAS = np.logspace(-3, 5, 30).tolist()
Split = tuple[Array, Array, Array, Array]


@dataclass(frozen=True)
class Case:
    rows: Callable[[], Split]
    options: dict[str, Any]
    peer_name: str
    peer: Callable[[], Any]
    target: float = 2
    times_predict: bool = False
    fit_arguments: Callable[[int], dict[str, Array]] = field(default=lambda _n: {})


def drawn(make: Callable[..., tuple[Array, Array]], n: int, *shape: int, test: int = 2000) -> Any:
    return lambda: (*make(n, *shape), *make(test, *shape, seed=1))


def kin40k(n: int | None = None) -> Split:
    X, y, *test = data.standardised_split("kin40k")
    return X[:n], y[:n], test[0], test[1]


def gram_of(n: int) -> Split:
    X, y, new, truth = drawn(data.smooth, n, 8)()
    return rbf_kernel(X, gamma=0.2), y, rbf_kernel(new, X, 0.2), truth


def waves(X: Array) -> Array:
    angles = (2 * np.pi / 6 * X[:, :, None] * np.arange(1, 9)).reshape(len(X), -1)
    return np.hstack([np.sin(angles), np.cos(angles)])


def haar(X: Array) -> Array:
    steps = [(j, 2**j * X / 3 - k) for j in range(5) for k in range(2**j)]
    return np.hstack(
        [2 ** (j / 2) * ((z >= 0) * 1.0 - 2 * (z >= 0.5) + (z >= 1)) for j, z in steps]
    )


def himalaya_ridge() -> Any:
    from himalaya.ridge import RidgeCV as ManyTargetRidge

    return ManyTargetRidge(ALPHAS, fit_intercept=True, solver_params={"warn": False})


class MaternRidge:
    """`KernelRidge` on scikit-learn's Matérn kernel, computed in one call."""

    def fit(self, X: Array, y: Array) -> MaternRidge:
        self.X, self.kernel = X, Matern(0.4**-0.5, nu=1.5)
        self.ridge = KernelRidge(alpha=0.1, kernel="precomputed").fit(self.kernel(X), y)
        return self

    def predict(self, X: Array) -> Any:
        return self.ridge.predict(self.kernel(X, self.X))


def ridge(n: int, d: int, target: float = 2, **more: Any) -> Case:
    options = {"alpha": 1, "cv": "none"}
    return Case(drawn(data.linear, n, d), options, "`Ridge`", Ridge, target, **more)


def tuned(n: int, d: int, t: int = 1, target: float = 2) -> Case:
    peer = partial(RidgeCV, ALPHAS, alpha_per_target=t > 1)
    return Case(drawn(data.linear, n, d, t), {"alpha": ALPHAS}, "`RidgeCV`", peer, target)


def kernel(n: int, name: str = "rbf", target: float = 2, predicted: int = 0) -> Case:
    shared: dict[str, Any] = {"kernel": name, "alpha": 0.1}
    shared |= {} if name in ("linear", "precomputed") else {"gamma": 0.2}
    options = (
        shared | {"cv": "none", "fit_intercept": False} | ({"nu": 1.5} if name == "matern" else {})
    )
    peer = MaternRidge if name == "matern" else partial(KernelRidge, **shared)
    rows = drawn(data.smooth, n, 8, test=predicted or 2000)
    rows = partial(gram_of, n) if name == "precomputed" else rows
    return Case(rows, options, "`KernelRidge`", peer, target, times_predict=bool(predicted))


def expansion(n: int, d: int, name: str, step: Any, **options: Any) -> Case:
    options |= {"alpha": 1, "cv": "none"}
    return Case(drawn(data.smooth, n, d), options, name, lambda: make_pipeline(step, Ridge()))


def descent(solver: str) -> Case:
    options = {"solver": solver, "alpha": 20, "standardize": True, "tol": 1e-2, "cv": "none"}
    peer = partial(make_pipeline, StandardScaler(), SGDRegressor(random_state=0))
    return Case(drawn(data.linear, 200_000, 50), options, "`SGDRegressor`", peer)


def nystroem() -> Any:
    return make_pipeline(Nystroem(gamma=0.125, n_components=5000, random_state=0), Ridge(0.001))


def catboost() -> Any:
    from catboost import CatBoostRegressor

    return CatBoostRegressor(verbose=0, allow_writing_files=False)


CASES = {
    "Ridge, 1M × 100": ridge(1_000_000, 100, target=3),
    "Least squares, 1M × 100": Case(
        drawn(data.linear, 1_000_000, 100),
        {"alpha": 0, "cv": "none"},
        "`LinearRegression`",
        LinearRegression,
        10,
    ),
    "Ridge tuned over 30 alphas, 1M × 100": tuned(1_000_000, 100, target=15),
    "Kernel fit, 2,000 rows": kernel(2000, target=3),
    "Kernel fit, 10,000 rows": kernel(10_000),
    "Kernel predict, 20k rows × 10k centres": kernel(10_000, target=3.5, predicted=20_000),
    "Tuned kernel, 5,000 rows of kin40k": Case(
        partial(kin40k, 5000), {"method": "auto"}, "CatBoost", catboost, target=1
    ),
    "Nyström, kin40k, 5,000 centres": Case(
        kin40k,
        {
            "kernel": "rbf",
            "gamma": 0.125,
            "alpha": 0.001,
            "solver": "nystrom",
            "n_centers": 5000,
            "cv": "none",
        },
        "`Nystroem` + `Ridge`",
        nystroem,
        6,
    ),
    "Ridge, tiny: 50 × 3": ridge(50, 3),
    "Ridge, tall: 5M × 4": ridge(5_000_000, 4),
    "Ridge, wide: 400 × 30,000": ridge(400, 30_000),
    "Ridge, 20,000 × 1,500": ridge(20_000, 1500),
    "Ridge, weighted, 300k × 60": ridge(
        300_000, 60, fit_arguments=lambda n: {"sample_weight": np.linspace(0.1, 3, n)}
    ),
    "Ridge tuned, tiny: 200 × 8": tuned(200, 8),
    "Ridge tuned, 30,000 × 40": tuned(30_000, 40),
    "Ridge tuned, wide: 700 × 9,000": tuned(700, 9000),
    "Ridge tuned, 150 targets, 20,000 × 200": tuned(20_000, 200, 150),
    "Ridge tuned, 150 targets, 5,000 × 200": Case(
        drawn(data.linear, 5000, 200, 150),
        {"alpha": ALPHAS},
        "himalaya `RidgeCV`",
        himalaya_ridge,
    ),
    "Ridge tuned by 5 folds, 50,000 × 40": Case(
        drawn(data.linear, 50_000, 40),
        {"alpha": ALPHAS, "cv": 5},
        "`RidgeCV(cv=5)`",
        partial(RidgeCV, ALPHAS, cv=5),
    ),
    "Ridge tuned by groups, 50,000 × 40": Case(
        drawn(data.linear, 50_000, 40),
        {"alpha": ALPHAS},
        "`GridSearchCV`",
        lambda: GridSearchCV(Ridge(), {"alpha": ALPHAS}, cv=GroupKFold(5)),
        fit_arguments=lambda n: {"groups": np.arange(n) // 20},
    ),
    "Least squares, ill-conditioned, 300k × 60": Case(
        drawn(data.ill_conditioned, 300_000, 60),
        {"alpha": 0, "cv": "none"},
        "`LinearRegression`",
        LinearRegression,
    ),
    **{
        f"Kernel fit, {name}, 4,500 rows": kernel(4500, name)
        for name in ("linear", "polynomial", "laplacian", "matern", "chi2", "precomputed")
    },
    "Polynomial basis, degree 3, 100k × 10": expansion(
        100_000,
        10,
        "`PolynomialFeatures` + `Ridge`",
        PolynomialFeatures(3),
        basis="polynomial",
        basis_degree=3,
    ),
    "Fourier basis, 8 harmonics, 200k × 6": expansion(
        200_000,
        6,
        "NumPy + `Ridge`",
        FunctionTransformer(waves),
        basis="fourier",
        basis_degree=8,
        period=6,
    ),
    "Haar basis, 5 levels, 200k × 6": expansion(
        200_000, 6, "NumPy + `Ridge`", FunctionTransformer(haar), basis="wavelet", basis_degree=5
    ),
    "Gradient descent, 200k × 50": descent("gd"),
    "Stochastic descent, 200k × 50": descent("sgd"),
    "Absolute loss, 10,000 × 20": Case(
        drawn(data.linear, 10_000, 20),
        {"loss": "absolute", "alpha": 0, "cv": "none"},
        "`QuantileRegressor`",
        partial(QuantileRegressor, alpha=0, solver="highs-ipm"),
    ),
}


def our_fit(X: Array, y: Array, options: dict[str, Any], **given: Array) -> Callable[[Array], Any]:
    from app.system.monitor import Monitor
    from app.tables.io.parts import HeldPart
    from app.tables.table import Dataset, Table
    from app.training.fit import train
    from app.training.options import FitOptions

    if "groups" in given:
        X, options = np.column_stack([X, given["groups"]]), options | {"groups": f"x{X.shape[1]}"}
    labels = Table.from_matrix(y.reshape(len(y), -1))
    rows = Dataset(Table.from_matrix(X), labels, given.get("sample_weight"))
    model = train([HeldPart(rows)], FitOptions(**options), Monitor(8 << 30))
    return lambda new: model.predict(Table.from_matrix(new)).outputs[0][1]


def cost(name: str, ours: bool) -> Cost:
    warnings.simplefilter("ignore")
    case = CASES[name]
    X, y, new, truth = case.rows()
    given = case.fit_arguments(len(X))
    if ours:
        keep_freed()  # as a worker does
        our_fit(np.eye(2), np.ones(2), {})  # so that imports are not counted as memory

    def fit() -> Callable[[Array], Any]:
        return (
            our_fit(X, y, case.options, **given) if ours else case.peer().fit(X, y, **given).predict
        )

    work = partial(fit(), new) if case.times_predict else fit
    process = [os.getpid()]
    measure.reset_peak(process)
    before = measure.resident(process)
    seconds, result = measure.median_time(work)
    memory = measure.peak(process) - before
    predictions = result if case.times_predict else result(new)
    return Cost(seconds, memory, float(np.sqrt(np.mean(np.square(predictions - truth)))))


def compare(name: str) -> Iterator[Comparison]:
    case = CASES[name]
    if "kin40k" not in name or data.PUBLIC.is_dir():
        ours = measure.in_new_process(cost, name, True, first_import="app")
        peer = measure.in_new_process(cost, name, False)
        yield Comparison(name, case.peer_name, ours, peer, case.target)


JOBS: dict[str, Job] = dict.fromkeys(CASES, compare)
