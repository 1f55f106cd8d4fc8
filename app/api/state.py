"""What one server process holds while it runs."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from starlette.requests import Request

from app.api.http.body import BodyReader
from app.api.telemetry.logs import AccessLog
from app.api.telemetry.metrics import Telemetry
from app.errors import Unavailable, Unexpected, explain
from app.jobs.manager import JobManager
from app.jobs.runner import Cancelled, JobRunner
from app.registry.cache import ModelCache
from app.registry.store import Registry
from app.requests.payload import Payload
from app.settings import Settings
from app.system.cores import available_cores
from app.system.files import Scratch
from app.workers.budget import MemoryBudget
from app.workers.pool import WorkerPool
from app.workers.queues import WorkQueue

log = logging.getLogger("ridged")

CLEANUP_SECONDS = 600
BUSY_PREDICTIONS = 100  # In a second. While that lasts, heavy fits leave each server a core.
# These threads mostly wait for the disk; `ServerState.computing` bounds those that compute.
THREADS = 32
BATCHES_RUNNING, BATCHES_WAITING = 2, 256


class ServerState:
    """`shared` is a temporary folder that the processes of one `ridged serve` have in common."""

    def __init__(self, settings: Settings, shared: Path) -> None:
        self.settings = settings
        self.registry = Registry(settings.models_dir)
        self.models = ModelCache(self.registry, settings.cache_memory)
        self.pool = WorkerPool(
            MemoryBudget(shared, settings.work_memory, settings.small_work_memory)
        )
        self.jobs = JobManager(settings, self.pool, self._note_end)
        self.batches = WorkQueue("batch", running=BATCHES_RUNNING, waiting=BATCHES_WAITING)
        self.computing = asyncio.Semaphore(available_cores())
        self.metrics = Telemetry(shared)
        self.access_log = AccessLog()
        self.spool = Scratch(shared)
        self.bodies = BodyReader(settings, self.spool.path)
        self._predictions_this_second = 0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
        maintenance = asyncio.create_task(self._maintenance_loop())
        try:
            yield
        finally:
            maintenance.cancel()
            await self.jobs.close()
            await self.pool.close()
            self.spool.close()
            self.access_log.flush()

    async def run_batch[T](
        self, payload: Payload, function: Callable[..., T], *arguments: Any
    ) -> T:
        """Have a worker read a large `payload`, without waiting behind any fit."""
        try:
            with self.batches.place():
                return await self.pool.run(self.batches, function, *arguments)
        finally:
            payload.discard()

    async def compute[T](self, function: Callable[[], T]) -> T:
        """In a thread, of which no more run at once than there are cores."""
        async with self.computing:
            return await asyncio.to_thread(function)

    def note_prediction(self) -> None:
        self._predictions_this_second += 1
        if self._predictions_this_second == BUSY_PREDICTIONS:
            self.pool.confine(self.jobs.heavy, n_spared=self.settings.workers)

    def check_ready(self) -> None:
        if not os.access(self.registry.root, os.R_OK | os.X_OK):
            raise Unavailable("The registry folder is missing or unreadable. Check its volume.")
        if not self.spool.path.is_dir():
            raise Unavailable("The server's temporary folder has been removed. Restart it.")
        if not self.pool.can_start_workers:
            raise Unavailable("Worker processes fail to start. The server's log says why.")

    def publish_gauges(self) -> None:
        for queue in (self.jobs.quick, self.jobs.heavy, self.batches):
            self.metrics.set(("tasks", queue.name), queue.admitted)
        self.metrics.set(("model_cache_bytes",), self.models.nbytes)

    async def _maintenance_loop(self) -> None:
        next_cleanup = 0.0
        while True:
            try:
                await self.pool.reap_idle()
                if self._predictions_this_second < BUSY_PREDICTIONS:
                    self.pool.confine(self.jobs.heavy, n_spared=0)
                self._predictions_this_second = 0
                self.bodies.drop_idle()
                self.publish_gauges()
                if time.monotonic() > next_cleanup:
                    next_cleanup = time.monotonic() + CLEANUP_SECONDS
                    await asyncio.to_thread(self._remove_stale)
            except Exception:
                log.exception("Maintenance failed.")
            await asyncio.sleep(1)

    def _remove_stale(self) -> None:
        shared = self.spool.path.parent
        Scratch.remove_stale(shared)
        for path in (shared, *shared.iterdir()):  # Systems remove temporary files that look old.
            with suppress(FileNotFoundError):
                os.utime(path)
        self.registry.remove_stale()
        self.jobs.store.expire()

    def _note_end(self, run: JobRunner, failure: BaseException | None, seconds: float) -> None:
        outcome = "cancelled" if isinstance(failure, Cancelled) else "failed"
        outcome = "succeeded" if failure is None else outcome
        self.metrics.observe(("fit", run.queue.name, outcome), seconds)
        if run.lease is not None:
            is_bug = failure is not None and isinstance(explain(failure), Unexpected)
            facts = {"job": run.lease.record.id, "model": run.lease.record.model}
            level, cause = (logging.ERROR, failure) if is_bug else (logging.INFO, None)
            log.log(level, "job %s", outcome, exc_info=cause, extra={"facts": facts})


def state_of(request: Request) -> ServerState:
    server: ServerState = request.scope["server_state"]
    return server
