"""Live servers and the public test data."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.support.server import ROOT, Server

# A run in the background ignores Ctrl-C, and the commands that it starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def _launcher(folders: pytest.TempPathFactory, stack: ExitStack) -> Callable[..., Server]:
    def start(wrapper: Sequence[str] = (), **env: object) -> Server:
        server = Server(folders.mktemp("server"), env, wrapper)
        stack.callback(server.stop)
        server.wait_until_up()
        return server

    return start


@pytest.fixture
def start_server(tmp_path_factory) -> Iterator[Callable[..., Server]]:
    """`start_server(RIDGED_API_KEY="k")` runs a server of its own until the test ends."""
    with ExitStack() as stack:
        yield _launcher(tmp_path_factory, stack)


@pytest.fixture(scope="module")
def start_module_server(tmp_path_factory) -> Iterator[Callable[..., Server]]:
    """The same, for a fixture that a module's tests share."""
    with ExitStack() as stack:
        yield _launcher(tmp_path_factory, stack)


@pytest.fixture(scope="session")
def server(tmp_path_factory) -> Iterator[Server]:
    """One keyless server for all tests, which must keep to model names of their own."""
    with ExitStack() as stack:
        yield _launcher(tmp_path_factory, stack)()


@pytest.fixture(scope="session")
def client(server) -> httpx.Client:
    return server.client


@pytest.fixture(scope="session")
def shared_data() -> Path:
    folder = ROOT / os.environ.get("RIDGED_TEST_DATA", "../shared/data")
    if not folder.is_dir():
        pytest.skip(f"The public data sets are not in {folder}; set RIDGED_TEST_DATA.")
    return folder.resolve()
