"""What one server process holds while it runs."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from starlette.requests import Request

from app.api.bodies import BodyReader
from app.api.logs import AccessLog
from app.api.metrics import Metrics
from app.errors import Unavailable, Unexpected, explain
from app.learning.cores import available_cores
from app.registry.cache import ModelCache
from app.registry.disk import Scratch
from app.registry.store import Registry
from app.settings import Settings
from app.training.jobs.ledger import Ledger
from app.training.jobs.payload import Payload
from app.training.jobs.pool import Lane, WorkerPool
from app.training.jobs.run import Cancelled, Run
from app.training.jobs.trainer import Trainer

T = TypeVar("T")
log = logging.getLogger("ridged")

SWEEP_SECONDS = 600
BUSY_PREDICTIONS = 100  # In a second. From then on, heavy fits give way.
# These threads mostly wait for the disk; `Service.computing` bounds those that compute.
THREADS = 32
BATCHES_RUNNING, BATCHES_WAITING = 2, 256


class Service:
    """`shared` is a temporary folder that the processes of one `ridged serve` have in common."""

    def __init__(self, settings: Settings, shared: Path) -> None:
        self.settings = settings
        self.registry = Registry(settings.models_dir)
        self.models = ModelCache(self.registry, settings.cache_memory)
        self.pool = WorkerPool(Ledger(shared, settings.work_memory, settings.small_work_memory))
        self.trainer = Trainer(settings, self.pool, self._note_end)
        self.batches = Lane("batch", running=BATCHES_RUNNING, waiting=BATCHES_WAITING, is_slow=True)
        self.computing = asyncio.Semaphore(available_cores())
        self.metrics = Metrics(shared)
        self.access_log = AccessLog()
        self.spool = Scratch(shared)
        self.bodies = BodyReader(settings, self.spool.path)
        self._predictions_this_second = 0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
        housekeeping = asyncio.create_task(self._keep_house())
        try:
            yield
        finally:
            housekeeping.cancel()
            await self.trainer.close()
            await self.pool.close()
            self.spool.close()
            self.access_log.flush()

    async def run_batch(self, payload: Payload, function: Callable[..., T], *arguments: Any) -> T:
        """Have a worker read a large `payload`, without waiting behind any fit."""
        try:
            with self.batches.place():
                return await self.pool.run(self.batches, function, *arguments)
        finally:
            payload.discard()

    def note_prediction(self) -> None:
        self._predictions_this_second += 1
        if self._predictions_this_second == BUSY_PREDICTIONS:
            self.pool.give_way(self.trainer.heavy)

    def check_ready(self) -> None:
        if not os.access(self.registry.root, os.R_OK | os.X_OK):
            raise Unavailable("The registry folder is missing or unreadable. Check its volume.")
        if not self.spool.path.is_dir():
            raise Unavailable("The server's temporary folder has been removed. Restart it.")
        if not self.pool.can_start_workers:
            raise Unavailable("Worker processes fail to start. The server's log says why.")

    def publish_gauges(self) -> None:
        for lane in (self.trainer.quick, self.trainer.heavy, self.batches):
            self.metrics.set(("tasks", lane.name), lane.admitted)
        self.metrics.set(("model_cache_bytes",), self.models.nbytes)

    async def _keep_house(self) -> None:
        next_sweep = 0.0
        while True:
            try:
                await self.pool.tend()
                self._predictions_this_second = 0
                self.bodies.drop_idle()
                self.publish_gauges()
                if time.monotonic() > next_sweep:
                    next_sweep = time.monotonic() + SWEEP_SECONDS
                    await asyncio.to_thread(self._sweep)
            except Exception:
                log.exception("Housekeeping failed.")
            await asyncio.sleep(1)

    def _sweep(self) -> None:
        shared = self.spool.path.parent
        Scratch.sweep(shared)
        for path in (shared, *shared.iterdir()):  # Systems remove temporary files that look old.
            with suppress(FileNotFoundError):
                os.utime(path)
        self.registry.sweep()
        self.trainer.jobs.expire()

    def _note_end(self, run: Run, failure: BaseException | None, seconds: float) -> None:
        outcome = "cancelled" if isinstance(failure, Cancelled) else "failed"
        outcome = "succeeded" if failure is None else outcome
        self.metrics.observe(("fit", run.lane.name, outcome), seconds)
        if run.claim is not None:
            is_bug = failure is not None and isinstance(explain(failure), Unexpected)
            facts = {"job": run.claim.record.id, "model": run.claim.record.model}
            level, cause = (logging.ERROR, failure) if is_bug else (logging.INFO, None)
            log.log(level, "job %s", outcome, exc_info=cause, extra={"facts": facts})


def service_of(request: Request) -> Service:
    service: Service = request.scope["service"]
    return service
