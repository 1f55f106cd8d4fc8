"""Fits past the size of memory: exact kernels, Nyström, streamed Parquet, and Dask."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
from sklearn.linear_model import Ridge

from benchmarks import data, measure, servers
from benchmarks.report import Comparison, Cost, Figure, Job, duration, megabytes
from benchmarks.servers import Server, as_json

ROWS_PER_FILE = 1_000_000
KERNEL = {"kernel": "rbf", "gamma": 0.2, "alpha": 0.01, "cv": "none", "standardize": False}


def write_parquet(folder: Path, X: data.Array, y: data.Array, name: str) -> None:
    table = pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])]).assign(y=y)
    table.to_parquet(folder / f"{name}.parquet", index=False, use_dictionary=False)


def fit_once(server: Server, source: str, **options: Any) -> tuple[Cost, dict[str, Any]]:
    measure.reset_peak(server.pids)
    started = time.perf_counter()
    record = server.post("/fit", as_json(source=source, target="y", **options)).json()
    return Cost(time.perf_counter() - started, measure.peak(server.pids)), record


def within(name: str, cost: Cost, gigabytes: int, record: dict[str, Any]) -> Figure:
    solver, memory = record["solver"], cost.memory or 0
    value = f"{duration(cost.seconds)}, {megabytes(memory)} MB, {solver['name']}"
    value += f" in {solver['iterations']} iterations" if solver["iterations"] else ""
    return Figure(name, value, f"{gigabytes} GB", memory <= gigabytes * 1e9 and solver["converged"])


def growth(small: Cost, large: Cost) -> Figure:
    ratio = large.seconds / small.seconds
    value = f"{ratio:.1f}x the {duration(small.seconds)} of a tenth"
    return Figure("… ten times the rows", value, "≤ 11x", ratio <= 11)


def exact_kernel(name: str) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        write_parquet(Path(folder), *data.standardised_split("kin40k")[:2], "rows")
        with servers.ridged(data_dir=folder, memory=2 * 10**9) as server:
            cost, record = fit_once(server, "rows.parquet", **KERNEL)
    yield within(name, cost, 2, record)


def nystrom(name: str) -> Iterator[Figure]:
    options = KERNEL | {"solver": "nystrom", "n_centers": 4000}
    with tempfile.TemporaryDirectory() as folder:
        for n in (100_000, 1_000_000):
            write_parquet(Path(folder), *data.smooth(n, 8), str(n))
        with servers.ridged(data_dir=folder, memory=2 * 10**9) as server:
            small, _ = fit_once(server, "100000.parquet", **options)
            large, record = fit_once(server, "1000000.parquet", **options)
    yield from (within(name, large, 2, record), growth(small, large))


def pandas_fit(paths: list[Path]) -> Cost:
    def fit() -> None:
        table = pd.read_parquet(paths)
        y = table.pop("y")
        Ridge().fit(table, y)

    return Cost(measure.median_time(fit)[0], measure.peak([os.getpid()]))


def streaming(name: str) -> Iterator[Comparison | Figure]:
    with tempfile.TemporaryDirectory() as folder:
        for file in range(50):
            write_parquet(Path(folder), *data.linear(ROWS_PER_FILE, 20, seed=file), f"{file:02}")
        with servers.ridged(data_dir=folder, memory=10**9) as server:
            small, _ = fit_once(server, "0[0-4].parquet")
            large, record = fit_once(server, "*.parquet")
        yield from (within(name, large, 1, record), growth(small, large))
        fixed = as_json(source="0[0-4].parquet", target="y", alpha=1, cv="none", standardize=False)
        with servers.ridged(data_dir=folder) as server:
            ours = server.cost(lambda: server.post("/fit", fixed))
        peer = measure.in_new_process(pandas_fit, sorted(Path(folder).glob("0[0-4].parquet")))
        yield Comparison("Streamed Parquet, 5M × 20, fixed alpha", "pandas + `Ridge`", ours, peer)


@contextmanager
def dask_cluster(n_workers: int) -> Iterator[Any]:
    """A scheduler, and workers that have one core each."""
    from distributed import Client

    address, dask = f"tcp://127.0.0.1:{servers.free_port()}", [sys.executable, "-m", "dask"]
    local = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [[*dask, "scheduler", "--host", address, *local]]
    worker = [*dask, "worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny"]
    commands += [["taskset", "-c", str(core), *worker, *local] for core in range(n_workers)]
    with ExitStack() as stack:
        for command in commands:
            process = subprocess.Popen(command, cwd=servers.ROOT, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
        client = stack.enter_context(Client(address, timeout=60))
        client.wait_for_workers(n_workers, timeout=60)
        yield client


def loopback_bytes() -> int:
    return int(psutil.net_io_counters(pernic=True)["lo"].bytes_sent)


def dask(_name: str) -> Iterator[Figure]:
    from app.tables.io.partitions import whole_files
    from app.tables.io.source import resolve_source
    from app.tables.options import ReadOptions

    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        for file in range(10):
            write_parquet(Path(folder), *data.linear(ROWS_PER_FILE, 20, seed=file), str(file))
        files = whole_files(resolve_source("*", Path(folder)), ReadOptions())
        n_partitions = sum(len(file.split()) for file in files)
        for n_workers in (1, 2):
            with dask_cluster(n_workers) as client:
                address = client.scheduler.address
                with servers.ridged(data_dir=folder, dask_scheduler=address) as server:
                    fit_once(server, "0.parquet")  # the workers' imports
                    before = loopback_bytes()
                    seconds.append(fit_once(server, "*.parquet")[0].seconds)
                    moved = (loopback_bytes() - before) / n_partitions
    times = f"{duration(seconds[0])} on one, {duration(seconds[1])} on two"
    yield Figure(
        "Dask, tuned ridge, 10M × 20, one-core workers", f"{times}: {seconds[0] / seconds[1]:.2f}x"
    )
    partition = megabytes(10 * ROWS_PER_FILE * 21 * 8 / n_partitions)
    yield Figure(
        "… network bytes for each partition, all sweeps",
        f"{moved / 1e3:,.0f} kB for {partition} MB of rows",
    )


JOBS: dict[str, Job] = {
    **({"Exact kernel fit, 36,000 rows": exact_kernel} if data.PUBLIC.is_dir() else {}),
    "Nyström, 1M rows, 4,000 centres": nystrom,
    "Tuned ridge, 50M × 20 of Parquet": streaming,
    "Dask": dask,
}
