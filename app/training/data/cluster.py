"""Runs sweeps on a Dask cluster. Workers read their partitions and return only what is small."""

import copy
import gc
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np

from app.errors import Unavailable
from app.learning.data.rows import Executor
from app.system import progress
from app.system.sweep import Combine

CONNECT_SECONDS = 5
WAIT_FOR_WORKERS_SECONDS = 30
TASKS_IN_FLIGHT = 256  # bounds the finished parts that wait to be combined
VERSIONS = {"ridged": "app:__version__", "Dask": "distributed:__version__"}


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise Unavailable(
            "RIDGED_DASK_SCHEDULER is set but Dask is not installed. Install `ridged[dask]`."
        ) from None
    # A client that failed to connect closes when collected, under a lock that the next one holds
    # while its thread starts.
    gc.collect()
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise Unavailable(
            "The Dask scheduler at RIDGED_DASK_SCHEDULER cannot be reached. "
            "Start it, correct the address, or unset the variable to fit here."
        ) from None
    except (TypeError, RuntimeError, ImportError) as error:
        raise Unavailable(
            f"Dask cannot connect to RIDGED_DASK_SCHEDULER ({error}). Correct the address. For "
            "tls://, give Dask its certificates in the DASK_DISTRIBUTED__COMM__TLS__* variables."
        ) from error
    try:
        with client:
            _check_versions(client)
            yield partial(_run, client)
            _check_versions(client)  # Workers may have joined since.
    except (KilledWorker, OSError, CancelledError) as error:
        raise Unavailable(
            f"The Dask cluster failed during the fit ({type(error).__name__}). "
            "Check that it has workers, and that they see the files at the same path."
        ) from error


def _check_versions(client: Any) -> None:
    """Other code would read or sum the rows in another way, or could not take the tasks at all."""
    for package, name in VERSIONS.items():
        ours = resolve_name(name)
        try:  # A function of the standard library, which every node can load.
            theirs = {"scheduler": client.run_on_scheduler(resolve_name, name)}
        except ImportError, AttributeError:
            theirs = {"scheduler": None}
        for address, version in client.run(resolve_name, name, on_error="return").items():
            if not isinstance(version, OSError):  # Otherwise the worker has just left.
                theirs[f"worker at {address}"] = version
        for node, version in theirs.items():
            if version != ours:
                has = f"{package} {version}" if isinstance(version, str) else f"no {package}"
                raise Unavailable(
                    f"The Dask {node} has {has}, and this server has {ours}. Install the same "
                    "version on the scheduler and on every worker."
                )


def _run(
    client: Any, task: Callable[[Any], Any], partitions: Sequence[Any], combine: Combine
) -> Any:
    """Combines in the partitions' order, so that the result is the local one to the last bit.

    The scheduler runs a lost worker's tasks again elsewhere.
    """
    total = None
    for start in range(0, len(partitions), TASKS_IN_FLIGHT):
        batch = partitions[start : start + TASKS_IN_FLIGHT]
        # In a box, so that Dask does not take the partition's insides for a task graph.
        futures = client.map(_call, [partial(task, partition) for partition in batch], pure=False)
        for index in range(start, start + len(batch)):
            try:
                part = _result(client, futures.pop(0), index / len(partitions))
            except Exception:
                _check_versions(client)  # A worker that has joined since may be the cause.
                raise
            total = combine(total, part) if index else copy.deepcopy(part)
    return total


def _result(client: Any, future: Any, share_done: float) -> Any:
    """Waits in short turns, to notice a cancelled fit or a cluster with no workers."""
    idle_seconds = 0
    while idle_seconds < WAIT_FOR_WORKERS_SECONDS:
        progress.advance(share_done)
        with suppress(TimeoutError):
            return future.result(timeout=1)
        idle_seconds = 0 if client.nthreads() else idle_seconds + 1
    raise TimeoutError


def _call(job: Callable[[], Any]) -> Any:
    with np.errstate(all="ignore"):
        return job()
