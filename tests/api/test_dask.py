"""A Dask cluster that cannot serve is a 503 that says why."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson
import pytest

from app import __version__
from app.errors import Unavailable
from app.training.data.cluster import cluster
from tests.support.requests import LINE, await_job, fit, predict, start_job
from tests.support.server import wait_until

pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def unused_port() -> Iterator[int]:
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


@contextmanager
def node(folder: Path, app_source: str, *arguments: str) -> Iterator[None]:
    """A Dask process for which `import app` runs `app_source`."""
    (folder / "app").mkdir(parents=True)
    (folder / "app/__init__.py").write_text(app_source)
    command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


@contextmanager
def scheduler(folder: Path, app_source: str) -> Iterator[str]:
    info = folder / "scheduler.json"
    with node(folder, app_source, "scheduler", "--port=0", f"--scheduler-file={info}"):
        wait_until(lambda: info.exists() and info.read_text().endswith("}"), "the scheduler")
        yield orjson.loads(info.read_bytes())["address"]


def refusal_of(address: str) -> str | None:
    try:
        with cluster(address):
            return None
    except Unavailable as error:
        return str(error)


def test_an_unreachable_scheduler_fails_only_fits_of_a_source(start_server, tmp_path, unused_port):
    (tmp_path / "t.csv").write_text("x,y\n0,1\n1,2\n2,2\n")
    address = f"tcp://127.0.0.1:{unused_port}"
    client = start_server(RIDGED_DATA_DIR=tmp_path, RIDGED_DASK_SCHEDULER=address).client
    job = start_job(client, {"source": "t.csv", "target": "y"})
    assert predict(client, fit(client, LINE)["model"]).status_code == 200
    error = await_job(client, job, "failed")["error"]
    assert error["status"] == 503 and "RIDGED_DASK_SCHEDULER" in error["detail"]


def test_tls_without_certificates_says_where_they_go(unused_port):
    assert "DASK_DISTRIBUTED__COMM__TLS" in refusal_of(f"tls://127.0.0.1:{unused_port}")


def test_a_scheduler_without_ridged_is_named(tmp_path):
    with scheduler(tmp_path, "raise ModuleNotFoundError('app')") as address:
        assert "scheduler has no ridged" in refusal_of(address)


def test_a_worker_of_another_version_is_named(tmp_path):
    with scheduler(tmp_path / "scheduler", f"__version__ = {__version__!r}") as address:
        assert refusal_of(address) is None
        with node(tmp_path / "worker", "__version__ = '0.0.1'", "worker", address, "--no-nanny"):
            detail = wait_until(lambda: refusal_of(address), "the worker to join")
    assert "worker at" in detail and f"ridged 0.0.1, and this server has {__version__}" in detail
