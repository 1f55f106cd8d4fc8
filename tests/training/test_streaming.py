"""Files read in partitions, here or on a real Dask cluster, give the model that memory gives."""

import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from pytest import approx

from tests.support.fitting import fit, post, predict, smooth_data
from tests.support.server import ROOT, wait_until

UNFINISHED = ("queued", "running")
NYSTROM = {"kernel": "rbf", "gamma": 0.3, "solver": "nystrom", "n_centers": 150}


@pytest.fixture(scope="module")
def table():
    X, y = smooth_data(6000)
    random = np.random.default_rng(0)
    table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=y, time=np.arange(6000))
    table["shop"] = [f"shop {row // 500 + random.integers(3)}" for row in range(6000)]
    table["weight"] = random.integers(4, size=6000)
    table.loc[::17, "a"] = table.loc[::101, "y"] = np.nan
    return table


@pytest.fixture(scope="module")
def data_dir(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for part in range(6):
        rows = table[1000 * part : 1000 * (part + 1)]
        rows.to_parquet(folder / f"{part}.parquet", index=False)
        rows.to_csv(folder / f"{part}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def local(start_module_server, data_dir):
    return start_module_server(RIDGED_DATA_DIR=data_dir).client


def fit_source(client, source="*.parquet", **options):
    reply = post(client, "/fit", source=source, target="y", **options)
    assert reply.status_code == 201, reply.text
    return reply.json()


def some_rows(table):
    return table[1:200:17].to_dict("list")


@pytest.mark.parametrize("source", ["*.csv", "*.parquet"])
@pytest.mark.parametrize(
    "options",
    [
        {"sample_weight": "weight"},
        {"alpha": 0, "cv": "none"},
        {"basis": "wavelet", "basis_degree": 3, "alpha": 2},
        {"loss": "absolute", "alpha": 1, "cv": "none"},
        {"kernel": "rbf", "gamma": 0.3, "alpha": 0.1, "cv": "none"},
    ],
)
def test_streaming_equals_fitting_in_memory(local, table, source, options):
    streamed = fit_source(local, source, **options)
    whole = fit(local, table.to_dict("list"), target="y", **options)
    assert predict(local, streamed, some_rows(table)) == approx(
        predict(local, whole, some_rows(table))
    )
    for field in ("n_samples", "empirical_risk", "baseline_risk"):
        assert streamed[field] == approx(whole[field])
    assert streamed["warnings"] == whole["warnings"]


@pytest.mark.parametrize(
    "options", [{"cv": 3}, {"groups": "shop"}, {"order_by": "time"}, {"test_size": 0.2}, NYSTROM]
)
def test_streamed_validation_agrees_with_memory(local, table, options):
    options = {"features": ["a", "b"], **options}
    streamed = fit_source(local, **options)
    whole = fit(local, table.to_dict("list"), target="y", **options)
    assert streamed["validation"]["risk"] == approx(whole["validation"]["risk"], rel=0.25)
    assert streamed["n_samples"] == approx(whole["n_samples"], rel=0.03)


def test_each_file_may_hold_one_class(local, data_dir):
    (data_dir / "sorted").mkdir()
    for name, text in (("a", "0,low\n1,low\n"), ("b", "5,high\n\n,\n6,high\n"), ("c", "9,\n")):
        (data_dir / f"sorted/{name}.csv").write_text("x,y\n" + text)
    record = fit_source(local, "sorted/*.csv", task="classification")
    assert predict(local, record, [{"x": 0}, {"x": 7}]).tolist() == ["low", "high"]
    assert len(record["warnings"]) == 2  # the blank rows, and the row without a target


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def dask_cluster():
    address = free_address()
    quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny"]
    with ExitStack() as stack:
        processes = []
        for arguments in (["scheduler", "--host", address], worker, worker):
            command = [sys.executable, "-m", "dask", *arguments, *quiet]
            processes.append(subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL))
            stack.callback(processes[-1].wait)
            stack.callback(processes[-1].kill)
        dask = stack.enter_context(Client(address, timeout=60))
        dask.wait_for_workers(2, timeout=60)
        yield address, dask, processes[1:]


@pytest.mark.parametrize("options", [{"cv": 10}, NYSTROM], ids=["ridge", "nystrom"])
def test_a_cluster_gives_the_local_result_even_if_a_worker_dies(
    start_server, local, table, data_dir, options
):
    expected = fit_source(local, **options)

    def assert_same(client, record):
        assert record["validation"]["risk"] == approx(expected["validation"]["risk"], rel=1e-7)
        found = predict(client, record, some_rows(table))
        assert found == approx(predict(local, expected, some_rows(table)), rel=1e-7)

    def tasks_run():
        return dask.run(lambda dask_worker: dask_worker.state.executed_count)

    with dask_cluster() as (address, dask, workers):
        client = start_server(RIDGED_DATA_DIR=data_dir, RIDGED_DASK_SCHEDULER=address).client
        assert_same(client, fit_source(client, **options))
        assert all(tasks_run().values())

        before = sum(tasks_run().values())
        body = {"source": "*.parquet", "target": "y", **options}
        job = client.post("/fit", json=body, headers={"Prefer": "respond-async"}).json()["id"]
        wait_until(lambda: sum(tasks_run().values()) > before + 8, "the fit to get going")
        workers[0].kill()
        assert client.get(f"/jobs/{job}").json()["status"] in UNFINISHED
        wait_until(lambda: client.get(f"/jobs/{job}").json()["status"] not in UNFINISHED, "the fit")
        finished = client.get(f"/jobs/{job}").json()
        assert finished["status"] == "succeeded", finished
        assert_same(client, client.get(f"/models/{finished['model']}").json())
