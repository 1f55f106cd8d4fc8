"""`method=auto` through HTTP beside default CatBoost, on a suite of public tables."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss

from benchmarks import data, measure, servers
from benchmarks.report import Comparison, Cost, Figure, Job
from benchmarks.servers import Server, as_json
from benchmarks.service import CSV, as_file

LARGE = 15_000  # rows, from which a table is also fitted whole


@dataclass(frozen=True)
class Ours:
    cost: Cost
    record: dict[str, Any]
    reply: dict[str, Any]

    @property
    def warned(self) -> set[str]:
        return {warning["code"] for warning in self.record["warnings"]}


def names(task: str, least_rows: int = 0) -> list[str]:
    index = pd.read_csv(data.PUBLIC / "suite/index.tsv", sep="\t")
    is_real = index.simulated == "no"
    return list(index.name[is_real & (index.task == task) & (index.rows > least_rows)])


def split(name: str, whole: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Training and test rows. The files are shuffled already."""
    table = pd.read_csv(data.PUBLIC / f"suite/{name}.csv.gz", low_memory=False)
    n_test = min(max(len(table) // 4, len(table) - 3000), 5000)
    return table[n_test : None if whole else n_test + 3000], table[:n_test]


def catboost(train: pd.DataFrame, test: pd.DataFrame, is_classifier: bool) -> Cost:
    """Its defaults, with text columns as categories. Only its fit is timed."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    X, unseen = (part.drop(columns="target") for part in (train, test))
    texts = list(X.select_dtypes(exclude=["number", "bool"]))
    for part in (X, unseen):
        part[texts] = part[texts].fillna("").astype(str)
    kind = CatBoostClassifier if is_classifier else CatBoostRegressor
    model, started = kind(verbose=0, allow_writing_files=False), time.perf_counter()
    model.fit(X, train.target, cat_features=texts)
    seconds = time.perf_counter() - started
    if is_classifier:
        error = log_loss(test.target, model.predict_proba(unseen), labels=model.classes_)
        return Cost(seconds, error=error)
    return Cost(seconds, error=relative_error(model.predict(unseen), test))


def relative_error(predictions: Any, test: pd.DataFrame) -> float:
    return float(np.sqrt(np.mean((predictions - test.target) ** 2)) / test.target.std(ddof=0))


def ours(server: Server, train: pd.DataFrame, test: pd.DataFrame, is_classifier: bool) -> Ours:
    # Classes that are numbered would be taken for a quantity.
    task = {"task": "classification"} if is_classifier else {}
    body, started = as_file(train), time.perf_counter()
    record = server.post("/fit", body, CSV, name="m", target="target", method="auto", **task).json()
    seconds, outputs = time.perf_counter() - started, {} if is_classifier else {"interval": 0.9}
    reply = server.post("/predict", as_file(test), CSV, model="m", unusual=True, **outputs).json()
    if is_classifier:
        return Ours(Cost(seconds, error=reply["metrics"]["log_loss"]), record, reply)
    return Ours(Cost(seconds, error=relative_error(reply["predictions"], test)), record, reply)


def compared(
    server: Server, name: str, label: str, whole: bool = False, is_classifier: bool = False
) -> tuple[Comparison, Ours]:
    train, test = split(name, whole)
    found, peer = ours(server, train, test, is_classifier), catboost(train, test, is_classifier)
    return Comparison(f"{name}{label}", "CatBoost", found.cost, peer, target=1), found


def summary(label: str, rows: list[Comparison], most: float) -> Iterator[Figure]:
    ratios = np.array([(row.ours.error or 0) / (row.peer.error or 1) for row in rows])
    mean, times = gmean(ratios), gmean([1 / row.ratio for row in rows])
    yield Figure(
        f"{label} over CatBoost's, geometric mean", f"{mean:.3f}", f"≤ {most}", mean <= most
    )
    yield Figure("… ahead on; worst", f"{(ratios < 1).sum()} of {len(rows)}; {ratios.max():.3f}")
    yield Figure("… time to fit over CatBoost's, geometric mean", f"{times:.2f}", "≤ 1", times <= 1)


def covers(reply: dict[str, Any], test: pd.DataFrame) -> pd.Series:
    return test.target.between(reply["lower"], reply["upper"]).reset_index(drop=True)


def regression(_name: str) -> Iterator[Comparison | Figure]:
    rows, honesty, leaks = [], [], 0
    with servers.ridged() as server:
        for name in names("regression"):
            row, found = compared(server, name, "")
            rows.append(row)
            yield row
            test, reply, relevance = split(name)[1], found.reply, found.record["relevance"]
            blanked = as_file(test.assign(**{max(relevance, key=relevance.get): None}))
            blind = server.post("/predict", blanked, CSV, model="m", interval=0.9).json()
            inside = covers(reply, test)
            fifth = pd.qcut(pd.Series(reply["predictions"]).rank(method="first"), 5)
            claimed = found.record["validation"]["metrics"]["rmse"] / reply["metrics"]["rmse"]
            by_fifth = inside.groupby(fifth, observed=True).mean()
            shares = inside.mean(), covers(blind, test).mean(), np.mean(reply["unusual"])
            honesty.append([claimed, *shares, *by_fifth])
            leaks += "possible_leak" in found.warned
    yield from summary("RMSE", rows, 0.92)
    claimed, covered, blind, unusual, *fifths = np.transpose(honesty)
    median, least = np.median(claimed), min(fifth.mean() for fifth in fifths)
    value = f"{median:.3f} ({claimed.min():.2f} to {claimed.max():.2f})"
    yield Figure("Claimed over true RMSE, median", value, "0.97 to 1.03", abs(median - 1) <= 0.03)
    mean = covered.mean()
    yield Figure("Coverage of 90% intervals", f"{mean:.1%}", "88% to 92%", abs(mean - 0.9) <= 0.02)
    yield Figure("… in the worst fifth of the predictions", f"{least:.1%}", "≥ 85%", least >= 0.85)
    value = f"{blind.mean():.1%} (at least {blind.min():.1%})"
    yield Figure("… with the most relevant column blank", value, "≥ 85%", blind.mean() >= 0.85)
    value = f"{unusual.mean():.2%} (at most {unusual.max():.2%})"
    yield Figure("Test rows called unusual", value, "< 2%", unusual.max() < 0.02)
    yield Figure("Tables with `possible_leak`", str(leaks), "0", not leaks)


def whole_tables(_name: str) -> Iterator[Comparison | Figure]:
    with servers.ridged() as server:
        rows = [compared(server, n, ", whole", whole=True)[0] for n in names("regression", LARGE)]
    yield from rows
    yield from summary("Whole tables: RMSE", rows, 0.96)


def classification(_name: str) -> Iterator[Comparison | Figure]:
    with servers.ridged() as server:
        tables = names("classification")
        rows = [compared(server, n, ", log loss", is_classifier=True)[0] for n in tables]
    yield from rows
    yield from summary("Log loss", rows, 1)


def generated(n: int, seed: int = 0) -> pd.DataFrame:
    X, y = data.smooth(n, 10, seed)
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(10)]).assign(target=y)


def a_million_rows(_name: str) -> Iterator[Comparison | Figure]:
    test, costs = generated(20_000, seed=1), []
    with servers.ridged(memory="2GB") as server:
        for n in (100_000, 1_000_000):
            body, kind = generated(n).to_parquet(), "application/vnd.apache.parquet"
            measure.reset_peak(server.pids)
            started = time.perf_counter()
            server.post("/fit", body, kind, name="m", target="target", method="auto")
            seconds, peak = time.perf_counter() - started, measure.peak(server.pids)
            reply = server.post("/predict", as_file(test), CSV, model="m").json()
            costs.append(Cost(seconds, peak, relative_error(reply["predictions"], test)))
    peer = catboost(generated(1_000_000), test, is_classifier=False)
    yield Comparison("Generated, 1M × 10", "CatBoost", costs[1], peer)
    growth = costs[1].seconds / costs[0].seconds
    yield Figure("1M rows over 100,000, in time", f"{growth:.1f}x", "≤ 11x", growth <= 11)


def one_row(_name: str) -> Iterator[Figure]:
    table, rates = data.public("kin40k"), {}
    X, y = table.iloc[:, :-1].to_numpy().copy(), table.iloc[:, -1].to_numpy().copy()
    with servers.ridged() as server:
        for method in ("ridge", "auto"):
            server.post("/fit", as_json(X=X, y=y, name=method, method=method))
            rates[method] = server.load("/predict", as_json(model=method, X=X[:1])).per_second
    share = rates["auto"] / rates["ridge"]
    value = f"{rates['auto']:,.0f} a second, {share:.0%} of ridge's"
    yield Figure("One-row `/predict` of a model of kin40k", value, "≥ 50%", share >= 0.5)


JOBS: dict[str, Job] = {"million": a_million_rows}
if data.PUBLIC.is_dir():
    JOBS = {job.__name__: job for job in (regression, whole_tables, classification, one_row)} | JOBS
