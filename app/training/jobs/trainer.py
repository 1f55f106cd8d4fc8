"""Takes orders to fit and update, in the foreground or as jobs, each at most once for its key."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from app.registry.jobs import INTERRUPTED, Claim, JobRecord, JobStore
from app.registry.store import Registry
from app.settings import Settings
from app.training.jobs.pool import Lane, WorkerPool
from app.training.jobs.run import Cancelled, Run
from app.training.jobs.tasks import Order

POLL_SECONDS = 0.05
CANCEL_PATIENCE_SECONDS = 5
QUICK_RUNNING, QUICK_WAITING = 2, 256

Result = asyncio.Task[dict[str, Any]]


@dataclass(frozen=True)
class Identity:
    """What tells a repeated request from a new one."""

    key: str
    fingerprint: str


class Trainer:
    def __init__(
        self,
        settings: Settings,
        pool: WorkerPool,
        on_end: Callable[[Run, BaseException | None, float], None],
    ) -> None:
        self.quick = Lane("quick", running=QUICK_RUNNING, waiting=QUICK_WAITING, is_slow=False)
        self.heavy = Lane(
            "heavy", running=settings.max_fits, waiting=settings.max_queue, is_slow=True
        )
        self._registry = Registry(settings.models_dir)
        self.jobs = JobStore(self._registry)
        self._settings = settings
        self._pool = pool
        self._on_end = on_end
        self._runs: dict[Run, Result] = {}

    async def run(self, order: Order, identity: Identity | None) -> dict[str, Any]:
        """The new model's record. Cancelling this cancels the fit."""
        with ExitStack() as held:
            held.callback(order.payload.discard)
            lane = await self._lane(order)
            claim = await self._claim(identity) if identity else None
            while isinstance(claim, JobRecord):
                if claim.model is not None:
                    return (await asyncio.to_thread(self._registry.open, claim.model)).record()
                await asyncio.sleep(POLL_SECONDS)  # Should the first request fail, this takes over.
                claim = await self._claim(identity)
            run = Run(order, lane, claim)
            result = self._start(run, held)
        try:
            return await asyncio.shield(result)
        except asyncio.CancelledError:
            run.stop_reason = Cancelled()
            raise

    async def submit(self, order: Order, identity: Identity | None) -> JobRecord:
        """A job that carries `order` out in the background."""
        with ExitStack() as held:
            held.callback(order.payload.discard)
            lane = await self._lane(order)
            claim = await self._claim(identity)
            if isinstance(claim, JobRecord):
                return claim
            self._start(Run(order, lane, claim), held)
            return claim.record

    async def cancel(self, job_id: str) -> JobRecord:
        """Ask whichever process runs the job to stop, and wait for it to end."""
        await asyncio.to_thread(self.jobs.ask_to_cancel, job_id)
        deadline = time.monotonic() + CANCEL_PATIENCE_SECONDS
        while True:
            job = await asyncio.to_thread(self.jobs.read, job_id)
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

    async def _lane(self, order: Order) -> Lane:
        return self.quick if await asyncio.to_thread(order.is_quick) else self.heavy

    async def _claim(self, identity: Identity | None) -> Claim | JobRecord:
        key, fingerprint = (identity.key, identity.fingerprint) if identity else (None, None)
        return await asyncio.to_thread(self.jobs.claim, key, fingerprint)

    def _start(self, run: Run, held: ExitStack) -> Result:
        """Queue `run`, which takes over what `held` would release."""
        if run.claim is not None:
            held.callback(run.claim.close)
            if run.lane.is_full:
                run.claim.withdraw()
        held.enter_context(run.lane.place())
        self._runs[run] = asyncio.create_task(self._execute(run, held.pop_all()))
        # Nobody awaits a job, whose failure is in its record.
        self._runs[run].add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._runs[run]

    async def _execute(self, run: Run, held: ExitStack) -> dict[str, Any]:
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
