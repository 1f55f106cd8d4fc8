"""Warm worker processes, which take tasks from the queues."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

from app.errors import Unavailable
from app.workers.budget import MemoryBudget
from app.workers.messages import Call, MemoryBusy, Outgrown, Progress
from app.workers.process import WorkerDied, WorkerProcess
from app.workers.queues import WorkQueue

log = logging.getLogger("ridged")

SPARE_SECONDS = 120
LONG_TASK_SECONDS = 1
MEMORY_POLL_SECONDS = 0.05
# Allocators may keep what a large task freed; such a worker is replaced at the next lull.
BLOATED_BYTES = 128 * 2**20
BLOATED_SECONDS = 5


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
        self._booked, self._booked_at = 0, 0.0

    async def run[T](
        self,
        queue: WorkQueue,
        function: Callable[..., T],
        *arguments: Any,
        on_progress: Callable[[Progress], None] = lambda _: None,
    ) -> T:
        """`function(monitor, *arguments)`, from a worker. Cancelling this kills the worker.

        A task that waits for memory holds no turn, worker or data, so it holds nothing else up.
        """
        needed = 0
        while True:
            call = Call(function, arguments, self.budget, needed, queue.is_quick)
            try:
                async with queue.turn:
                    result: T = await self._run_on_any(queue, call, on_progress)
                    return result
            except Outgrown:
                assert queue.overflow is not None
                queue = queue.overflow
                on_progress(Progress("queued", 0))
            except MemoryBusy as busy:
                needed = busy.needed
                on_progress(Progress("waiting for memory", 0))
                await self._wait_for_memory(needed)

    def confine(self, queue: WorkQueue, n_spared: int) -> None:
        """Keep the long tasks of `queue` off `n_spared` cores; with 0, let them back on.

        A lower priority alone still lets them hold every core for milliseconds at a time.
        """
        for worker, (its_queue, since) in self._busy.items():
            if its_queue is queue and time.monotonic() - since > LONG_TASK_SECONDS:
                worker.spare_cores(n_spared)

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

    async def _wait_for_memory(self, n_bytes: int) -> None:
        while True:
            await asyncio.sleep(MEMORY_POLL_SECONDS)
            if time.monotonic() - self._booked_at > MEMORY_POLL_SECONDS:  # One look serves all.
                self._booked, self._booked_at = self.budget.total(), time.monotonic()
            if self.budget.has_room(n_bytes, beside=self._booked):
                return

    async def _run_on_any(
        self, queue: WorkQueue, call: Call, on_progress: Callable[[Progress], None]
    ) -> Any:
        while True:
            worker = await self._take()
            if not (queue.is_quick or self._idle or self._starting):
                self._start_one()
            try:
                return await self._run_on(worker, queue, call, on_progress)
            except WorkerDied as death:
                log.warning("Worker %d died.", worker.process.pid)
                if death.had_begun:
                    raise Unavailable(
                        "The worker process died during this request, perhaps killed for lack "
                        "of memory. Nothing was stored. Send the request again, and lower "
                        "RIDGED_MEMORY if it recurs."
                    ) from None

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
        if not queue.is_quick:
            worker.slow_task_ended = time.monotonic()
        worker.spare_cores(0)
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
        except WorkerDied, OSError:
            log.exception("A worker process could not start.")
            self.can_start_workers = False
        finally:
            self._starting -= {asyncio.current_task()}
            self._changed.set()
