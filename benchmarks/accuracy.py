"""`method=auto` on public data: its test error, and whether its risk and intervals are honest."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks import data, measure, servers, solvers
from benchmarks.pipelines import table_pipeline
from benchmarks.report import Comparison, Cost, Figure, Job, duration
from benchmarks.servers import Server
from benchmarks.service import CSV, as_file

AT_MOST = {
    "energy": 0.046, "concrete": 0.280, "airfoil": 0.190, "power": 0.205,
    "pol": 0.088, "elevators": 0.375, "kin40k": 0.033, "protein": 0.455,
}  # fmt: skip
REAL_TABLES = {
    "ames_kaggle": "SalePrice",
    "auto_mpg": "mpg",
    "bike_day": "cnt",
    "california_housing": "median_house_value",
    "gasoline_nir": "octane",
    "penguins_raw": "Body Mass (g)",
    "prostate": "lpsa",
    "seoul_bike_latin1": "Rented Bike Count",
    "winequality-red": "quality",
}
NOT_FEATURES = ["casual", "registered", "train"]


@dataclass(frozen=True)
class Result:
    seconds: float
    test: float  # RMSE over the target's deviation
    validation: float
    covered: pd.Series  # by the test row's true value
    chosen: str

    def __str__(self) -> str:
        return (
            f"test {self.test:.4f}, validation {self.validation:.4f}, 90% intervals cover "
            f"{self.covered.mean():.1%} of {len(self.covered):,}; "
            f"{self.chosen}, {duration(self.seconds)}"
        )


def rows_of(name: str) -> tuple[pd.DataFrame, str]:
    table = data.public(name).drop(columns=NOT_FEATURES, errors="ignore")
    target = REAL_TABLES.get(name, table.columns[-1])
    return table.dropna(subset=target), target


def assess(server: Server, name: str, method: str) -> Result:
    table, target = rows_of(name)
    train, test = data.split(table)
    body, started = as_file(train), time.perf_counter()
    record = server.post("/fit", body, CSV, name="m", target=target, method=method).json()
    seconds, deviation = time.perf_counter() - started, table[target].std(ddof=0)
    reply = server.post("/predict", as_file(test), CSV, model="m", interval=0.9).json()
    truth, params = test[target].to_numpy(), record["params"]
    return Result(
        seconds,
        reply["metrics"]["rmse"] / deviation,
        record["validation"]["metrics"]["rmse"] / deviation,
        pd.Series((reply["lower"] <= truth) & (truth <= reply["upper"]), truth),
        f"{params.get('input_map', 'ridge')}, {record['solver']['name']}",
    )


def auto(_name: str) -> Iterator[Comparison | Figure]:
    with servers.ridged() as server:
        results = {name: assess(server, name, "auto") for name in [*AT_MOST, *REAL_TABLES]}
    for name, result in results.items():
        limit = AT_MOST.get(name, np.inf)
        yield Figure(name, str(result), f"test ≤ {limit}" * (name in AT_MOST), result.test <= limit)
    gaps = np.array([result.validation / result.test - 1 for result in results.values()])
    sizes = [len(result.covered) for result in results.values()]
    gap = np.average(gaps, weights=sizes)
    yield Figure("Validation RMSE against test: mean gap, by test rows", f"{gap:+.1%}")
    gap = np.average(np.abs(gaps), weights=sizes)
    yield Figure("… mean absolute gap", f"{gap:.1%}", "≤ 8%", gap <= 0.08)
    yield Figure("… with each table counted alike", f"{np.abs(gaps).mean():.1%}")
    coverage = np.average([result.covered.mean() for result in results.values()], weights=sizes)
    yield Figure(
        "Mean coverage of 90% intervals", f"{coverage:.1%}", "87% to 93%", 0.87 <= coverage <= 0.93
    )
    ames = results["ames_kaggle"].covered
    dearest = ames[ames.index >= np.quantile(ames.index, 0.9)]
    yield Figure(
        "… on Ames's dearest tenth",
        f"{dearest.sum()} of {len(dearest)}",
        "≥ 80%",
        dearest.mean() >= 0.8,
    )
    peer = measure.in_new_process(solvers.cost, "Nyström, kin40k, 5,000 centres", False)
    ours = Cost(results["kin40k"].seconds, error=results["kin40k"].test)
    peer = Cost(peer.seconds, error=peer.error)
    yield Comparison("kin40k, whole tuned request", "untuned `Nystroem` + `Ridge`", ours, peer)


def ridge_on_real_tables(_name: str) -> Iterator[Figure]:
    """On the usual tenth, which for a small table is a few rows, and on each tenth in turn."""
    with servers.ridged() as server:
        for name in REAL_TABLES:
            table, target = rows_of(name)
            squares = []
            for tenth in range(10):
                train, test = data.split(table, tenth)
                server.post("/fit", as_file(train), CSV, name="m", target=target)
                ours = server.post("/predict", as_file(test), CSV, model="m").json()["metrics"]
                peer = table_pipeline().fit(train.drop(columns=target), train[target])
                squares.append([ours["mse"], np.mean((peer.predict(test) - test[target]) ** 2)])
            first, overall = (np.sqrt(a / b) for a, b in (squares[0], np.sum(squares, axis=0)))
            value = f"{first:.3f} on the first tenth, {overall:.3f} on all ten"
            met = max(first, overall) <= 1.02
            yield Figure(f"{name}: ridge's RMSE over the pipeline's", value, "≤ 1.02", met)


JOBS: dict[str, Job] = {"auto": auto, "ridge": ridge_on_real_tables} if data.PUBLIC.is_dir() else {}
