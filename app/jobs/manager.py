"""Takes requests to fit and update, in the foreground or as jobs, each at most once for its key."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from app.jobs.runner import Cancelled, JobRunner
from app.jobs.store import INTERRUPTED, JobLease, JobRecord, JobStore
from app.jobs.task import FitRequest
from app.registry.store import Registry
from app.settings import Settings
from app.workers.pool import WorkerPool
from app.workers.queues import WorkQueue

POLL_SECONDS = 0.05
CANCEL_PATIENCE_SECONDS = 5
QUICK_RUNNING, QUICK_WAITING = 2, 256

Result = asyncio.Task[dict[str, Any]]


@dataclass(frozen=True)
class IdempotencyKey:
    """What tells a repeated request from a new one."""

    key: str
    fingerprint: str


class JobManager:
    def __init__(
        self,
        settings: Settings,
        pool: WorkerPool,
        on_end: Callable[[JobRunner, BaseException | None, float], None],
    ) -> None:
        self.heavy = WorkQueue("heavy", running=settings.max_fits, waiting=settings.max_queue)
        self.quick = WorkQueue(
            "quick", running=QUICK_RUNNING, waiting=QUICK_WAITING, overflow=self.heavy
        )
        self._registry = Registry(settings.models_dir)
        self.store = JobStore(self._registry)
        self._settings = settings
        self._pool = pool
        self._on_end = on_end
        self._runs: dict[JobRunner, Result] = {}

    async def run(self, request: FitRequest, idempotency: IdempotencyKey | None) -> dict[str, Any]:
        """The new model's record. Cancelling this cancels the fit."""
        with ExitStack() as held:
            held.callback(request.payload.discard)
            queue, name = await self._queue(request)
            lease = await self._lease(idempotency, name) if idempotency else None
            while isinstance(lease, JobRecord):
                if lease.model is not None:
                    return lease.reply or await asyncio.to_thread(self._record_of, lease.model)
                await asyncio.sleep(POLL_SECONDS)  # Should the first request fail, this takes over.
                lease = await self._lease(idempotency, name)
            run = JobRunner(request, queue, lease)
            result = self._start(run, held)
        try:
            return await asyncio.shield(result)
        except asyncio.CancelledError:
            run.stop_reason = Cancelled()
            raise

    async def submit(self, request: FitRequest, idempotency: IdempotencyKey | None) -> JobRecord:
        """A job that carries `request` out in the background."""
        with ExitStack() as held:
            held.callback(request.payload.discard)
            queue, name = await self._queue(request)
            lease = await self._lease(idempotency, name)
            if isinstance(lease, JobRecord):
                return lease
            self._start(JobRunner(request, queue, lease), held)
            return lease.record

    async def cancel(self, job_id: str) -> JobRecord:
        """Ask whichever process runs the job to stop, and wait for it to end."""
        await asyncio.to_thread(self.store.ask_to_cancel, job_id)
        deadline = time.monotonic() + CANCEL_PATIENCE_SECONDS
        while True:
            job = await asyncio.to_thread(self.store.read, job_id)
            if job.is_over or time.monotonic() > deadline:
                return job
            await asyncio.sleep(POLL_SECONDS)

    async def close(self) -> None:
        """Give running jobs the grace period, then fail the rest."""
        if self._runs:
            await asyncio.wait(self._runs.values(), timeout=self._settings.shutdown_grace)
        for run in self._runs:
            run.stop_reason = INTERRUPTED
        await asyncio.gather(*self._runs.values(), return_exceptions=True)

    def _record_of(self, ref: str) -> dict[str, Any]:
        """For a job that an earlier release stored, without its reply."""
        return self._registry.open(ref).record()

    async def _queue(self, request: FitRequest) -> tuple[WorkQueue, str | None]:
        """With the model's name, if the request tells it."""
        is_quick, name = await asyncio.to_thread(request.glance)
        return self.quick if is_quick else self.heavy, name

    async def _lease(
        self, idempotency: IdempotencyKey | None, name: str | None
    ) -> JobLease | JobRecord:
        key, fingerprint = (
            (idempotency.key, idempotency.fingerprint) if idempotency else (None, None)
        )
        return await asyncio.to_thread(self.store.claim, key, fingerprint, name)

    def _start(self, run: JobRunner, held: ExitStack) -> Result:
        """Queue `run`, which takes over what `held` would release."""
        if run.lease is not None:
            held.callback(run.lease.close)
            if run.queue.is_full:
                run.lease.withdraw()
        held.enter_context(run.queue.place())
        self._runs[run] = asyncio.create_task(self._execute(run, held.pop_all()))
        # Nobody awaits a job, whose failure is in its record.
        self._runs[run].add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._runs[run]

    async def _execute(self, run: JobRunner, held: ExitStack) -> dict[str, Any]:
        began, failure = time.perf_counter(), None
        try:
            with held:
                return await run.execute(self._pool, self._settings)
        except Exception as error:
            failure = error
            raise
        finally:
            del self._runs[run]
            self._on_end(run, failure, time.perf_counter() - began)
