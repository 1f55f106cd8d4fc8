"""Warm worker processes, and the queues in front of them."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from app.errors import Unavailable
from app.workers.budget import MemoryBudget
from app.workers.messages import Call, Progress
from app.workers.process import WorkerDied, WorkerProcess

T = TypeVar("T")
log = logging.getLogger("ridged")

SPARE_SECONDS = 120
LONG_TASK_SECONDS = 1
# Allocators may keep what a large task freed; such a worker is replaced at the next lull.
BLOATED_BYTES = 128 * 2**20
BLOATED_SECONDS = 5


class WorkQueue:
    """A queue of one kind of work, which never waits behind another kind."""

    def __init__(self, name: str, *, running: int, waiting: int, is_slow: bool) -> None:
        self.name = name
        self.is_slow = is_slow
        self.turn = asyncio.Semaphore(running)
        self.admitted = 0
        self._capacity = running + waiting

    @property
    def is_full(self) -> bool:
        return self.admitted >= self._capacity

    @contextmanager
    def place(self) -> Iterator[None]:
        if self.is_full:
            raise Unavailable(
                f"The queue of {self.name} work is full, with {self.admitted} tasks. "
                "Send the request again after Retry-After seconds."
            )
        self.admitted += 1
        try:
            yield
        finally:
            self.admitted -= 1


class WorkerPool:
    """Any worker serves any queue. One is kept warm for the next task, whatever else runs."""

    def __init__(self, budget: MemoryBudget) -> None:
        self.budget = budget
        self.can_start_workers = True
        self._idle: list[WorkerProcess] = []
        self._busy: dict[WorkerProcess, tuple[WorkQueue, float]] = {}  # With what, and since when.
        self._starting: set[asyncio.Task[None]] = set()
        self._waiting = 0
        self._changed = asyncio.Event()

    async def run(
        self,
        queue: WorkQueue,
        function: Callable[..., T],
        *arguments: Any,
        on_progress: Callable[[Progress], None] = lambda _: None,
    ) -> T:
        """`function(monitor, *arguments)`, from a worker. Cancelling this kills the worker."""
        call = Call(function, arguments, self.budget)
        async with queue.turn:
            while True:
                worker = await self._take()
                if queue.is_slow and not self._idle and not self._starting:
                    self._start_one()
                try:
                    result: T = await self._run_on(worker, queue, call, on_progress)
                    return result
                except WorkerDied as death:
                    log.warning("Worker %d died.", worker.process.pid)
                    if death.had_begun:
                        raise Unavailable(
                            "The worker process died during this request, perhaps killed for lack "
                            "of memory. Nothing was stored. Send the request again, and lower "
                            "RIDGED_MEMORY if it recurs."
                        ) from None

    def deprioritize(self, queue: WorkQueue) -> None:
        """Leave the long tasks of `lane` only the time that nothing else wants.

        A lower priority alone still lets them hold a core for milliseconds at a time. This is not
        the rule from the start, because on a machine that is busy with other things they starve.
        """
        for worker, (its_queue, since) in self._busy.items():
            if its_queue is queue and time.monotonic() - since > LONG_TASK_SECONDS:
                worker.deprioritize()

    async def reap_idle(self) -> None:
        """Replace dead and bloated workers, and let spare ones go. Call it every second."""
        for worker in list(self._idle):
            now = time.monotonic()
            lull = now - worker.slow_task_ended > BLOATED_SECONDS
            bloated = lull and worker.growth() > BLOATED_BYTES
            spare = len(self._idle) > 1 and now - worker.idle_since > SPARE_SECONDS
            if worker in self._idle and (bloated or spare or not worker.is_alive):
                self._idle.remove(worker)
                await worker.kill()
        if not (self._idle or self._starting):
            self._start_one()

    async def close(self) -> None:
        for task in self._starting:
            task.cancel()
        stopping = [*self._starting, *(worker.kill() for worker in self._idle)]
        await asyncio.gather(*stopping, return_exceptions=True)

    async def _run_on(
        self,
        worker: WorkerProcess,
        queue: WorkQueue,
        call: Call,
        on_progress: Callable[[Progress], None],
    ) -> Any:
        self._busy[worker] = queue, time.monotonic()
        try:
            outcome = await worker.run(call, on_progress)
        except BaseException:
            await worker.kill()
            self.budget.release(worker.process.pid)
            raise
        finally:
            del self._busy[worker]
        if queue.is_slow:
            worker.slow_task_ended = time.monotonic()
        if worker.is_deprioritized:
            await worker.kill()
        else:
            self._idle.append(worker)
            self._changed.set()
        if outcome.error is not None:
            raise outcome.error
        return outcome.result

    async def _take(self) -> WorkerProcess:
        self._waiting += 1
        try:
            while not self._idle:
                if len(self._starting) < self._waiting:
                    self._start_one()
                self._changed.clear()
                await self._changed.wait()
                if not (self._idle or self.can_start_workers):
                    raise Unavailable("No worker process could start; the server's log says why.")
        finally:
            self._waiting -= 1
        return self._idle.pop()  # The latest used, so that the others can be let go.

    def _start_one(self) -> None:
        self._starting.add(asyncio.create_task(self._start()))

    async def _start(self) -> None:
        try:
            self._idle.insert(0, await WorkerProcess.start())
            self.can_start_workers = True
        except (WorkerDied, OSError):
            log.exception("A worker process could not start.")
            self.can_start_workers = False
        finally:
            self._starting -= {asyncio.current_task()}
            self._changed.set()
