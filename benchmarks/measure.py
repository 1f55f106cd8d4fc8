"""Times work, and finds its peak memory. Linux only."""

import importlib
import multiprocessing
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

ENOUGH_SECONDS = 2
MOST_REPEATS = 200


def best_time(work: Callable[[], T]) -> tuple[float, T]:
    """The best of as many runs as fit in two seconds, and of two if one takes under ten."""
    times: list[float] = []
    while True:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        enough = sum(times) > ENOUGH_SECONDS and (len(times) > 1 or times[0] > 10)
        if enough or len(times) == MOST_REPEATS:
            return min(times), result
        del result


def memory_status(pid: int, field: str) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith(field)), 0)


def resident(pids: Iterable[int]) -> int:
    return sum(memory_status(pid, "VmRSS") for pid in pids)


def reset_peak(pids: Iterable[int]) -> None:
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")


def peak(pids: Iterable[int]) -> int:
    """The sum of each process's own peak since `reset_peak`."""
    return sum(memory_status(pid, "VmHWM") for pid in pids)


def in_new_process(function: Callable[..., T], *arguments: Any, first_import: str = "os") -> T:
    """So that one side's memory, BLAS settings and crashes are not the other's."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, importlib.import_module, (first_import,)) as pool:
        return pool.submit(function, *arguments).result()
