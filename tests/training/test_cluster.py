"""A real Dask cluster gives the model that one machine gives."""

import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from distributed import Client
from pytest import approx

from tests.support.fitting import predict
from tests.support.server import ROOT, wait_until
from tests.support.sources import NYSTROM, fit_source, some_rows

UNFINISHED = ("queued", "running")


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


def test_a_cluster_gives_the_same_leaves(start_server, local, table, data_dir):
    options = {"method": "kernel_ridge", "features": ["a", "b"]}
    expected = fit_source(local, **options)
    with dask_cluster() as (address, dask, _):
        client = start_server(RIDGED_DATA_DIR=data_dir, RIDGED_DASK_SCHEDULER=address).client
        record = fit_source(client, **options)
        assert all(dask.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert record["solver"]["name"] == "local"
    assert record["validation"]["risk"] == approx(expected["validation"]["risk"], rel=1e-5)
    found = predict(client, record, some_rows(table))
    assert found == approx(predict(local, expected, some_rows(table)), rel=1e-5)
