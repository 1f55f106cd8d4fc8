"""Times work, and finds its peak memory. Linux only."""

import importlib
import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

ENOUGH_SECONDS, MOST_SECONDS = 2, 10
FEWEST_REPEATS, MOST_REPEATS = 3, 200


class Median(float):
    """The median of some measurements, which remembers their range."""

    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Median:
        median = cls(statistics.median(values))
        median.low, median.high = min(values), max(values)
        return median


def median_time[T](work: Callable[[], T]) -> tuple[Median, T]:
    """Of as many runs as fit in two seconds, and of three unless they take over ten.

    The first run warms up, and counts only where there is no time for three more.
    """
    times: list[float] = []
    while True:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        seconds = ENOUGH_SECONDS if len(times) >= FEWEST_REPEATS else MOST_SECONDS
        if sum(times) > seconds or len(times) == MOST_REPEATS:
            return Median.of(times[len(times) > FEWEST_REPEATS :]), result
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


def in_new_process[T](function: Callable[..., T], *arguments: Any, first_import: str = "os") -> T:
    """So that one side's memory, BLAS settings and crashes are not the other's."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, importlib.import_module, (first_import,)) as pool:
        return pool.submit(function, *arguments).result()
