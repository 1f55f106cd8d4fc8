"""The sweep: reduce each cache-sized block to something small, on every core, and combine.

Each thread runs BLAS on one core, which beats a threaded BLAS on blocks this small and lets
the elementwise work between the products run in parallel too.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from app.system import progress
from app.system.cores import available_cores

Combine = Callable[[Any, Any], Any]

BLOCK_VALUES = 1 << 16  # half a megabyte of float64: stays in L2 beside its results


def block_rows(width: int, at_least: int = 64) -> int:
    """How many rows of `width` values make a block."""
    return max(at_least, BLOCK_VALUES // max(width, 1))


def slices(n: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n)) for start in range(0, max(n, 1), size)]


def add(total: Any, part: Any) -> Any:
    """Adds parts in place; tuples add member by member."""
    if isinstance(total, tuple):
        return tuple(map(add, total, part, strict=True))
    total += part
    return total


def sweep[Item, Part](
    step: Callable[[Item], Part], items: Sequence[Item], combine: Combine = add, threads: int = 0
) -> Part:
    """Combines `step(item)` over the items. Shares are fixed, so the result is repeatable.

    With `threads=1`, BLAS keeps its own threads: better when a part is a large matrix.
    """
    if len(items) == 1:
        return step(items[0])
    threads = 1 if _thread.sweeping else min(threads or available_cores(), len(items))
    failed = threading.Event()
    float_errors = np.geterr()

    def reduce_share(first: int) -> Part:
        outer, _thread.sweeping = _thread.sweeping, _thread.sweeping or threads > 1
        try:
            with np.errstate(**float_errors):
                total = step(items[first])
                for item in items[first + threads :: threads]:
                    if failed.is_set():
                        break
                    progress.advance()
                    total = combine(total, step(item))
                return total
        except BaseException:
            failed.set()
            raise
        finally:
            _thread.sweeping = outer

    if threads == 1:
        return reduce_share(0)
    with blas_on_one_thread():
        others = [_pool().submit(reduce_share, first) for first in range(1, threads)]
        try:
            total = reduce_share(0)
        finally:
            wait(others)
    for other in others:
        total = combine(total, other.result())
    return total


def each[Item](action: Callable[[Item], object], items: Sequence[Item]) -> None:
    """A sweep whose steps write their own results."""
    sweep(action, items, lambda _total, _part: None)


class _ThreadState(threading.local):
    sweeping = False  # a sweep inside a sweep stays on its thread


class _BlasThreads:
    """NumPy's BLAS has one thread count for the process, so overlapping sweeps share a limit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit: Any = None

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit = _controller().limit(limits=1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


@cache
def _controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(available_cores() - 1, 1), thread_name_prefix="sweep")


_thread = _ThreadState()
blas_on_one_thread = _BlasThreads().on_one_thread
