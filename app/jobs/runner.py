"""One request on its way from the queue to the registry."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from app.errors import Conflict, RidgedError, explain
from app.jobs.store import JobLease
from app.jobs.task import FitRequest, Staged, stage
from app.registry.catalog import Version
from app.registry.store import Registry, model_record
from app.settings import Settings
from app.workers.messages import Progress
from app.workers.pool import WorkerPool
from app.workers.queues import WorkQueue

HEARTBEAT_SECONDS = 0.1


class Cancelled(Conflict):
    def __init__(self) -> None:
        super().__init__("The job was cancelled, and nothing was stored.")


@dataclass(eq=False)
class JobRunner:
    """The worker only writes the version aside, so that stopping it at any moment is clean."""

    request: FitRequest
    queue: WorkQueue
    lease: JobLease | None  # None for a plain request, which nobody else can ask about.
    stop_reason: RidgedError | None = None
    _progress: Progress | None = field(default=None, init=False)

    async def execute(self, pool: WorkerPool, settings: Settings) -> dict[str, Any]:
        """Carry the request out, and return the model record."""
        registry = Registry(settings.models_dir)
        try:
            staging = await asyncio.to_thread(registry.staging)
            folder = staging.path / "version"
            try:
                staged = await self._supervise(pool, settings, folder)
                version = await asyncio.to_thread(self._commit, registry, folder, staged)
            finally:
                await asyncio.to_thread(staging.close)
        except Exception as error:
            await self._finish(error)
            raise
        await self._finish(version)
        return model_record(version, staged.provenance, staged.record)

    async def _supervise(self, pool: WorkerPool, settings: Settings, folder: Path) -> Staged:
        job = self.lease.record.id if self.lease else None
        arguments = self.request, settings, folder, job
        work = asyncio.create_task(pool.run(self.queue, stage, *arguments, on_progress=self._hear))
        try:
            while self.stop_reason is None:
                done, _ = await asyncio.wait([work], timeout=HEARTBEAT_SECONDS)
                if self.lease is not None:
                    await asyncio.to_thread(self._heartbeat, self.lease)
                if done and self.stop_reason is None:
                    return work.result()
            raise self.stop_reason
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)

    def _hear(self, progress: Progress) -> None:
        self._progress = progress

    def _heartbeat(self, lease: JobLease) -> None:
        if lease.is_cancelled():
            self.stop_reason = Cancelled()
        if (latest := self._progress) is not None:
            record = lease.record
            # A job that starts over to wait for memory does not show its bar going back.
            progress = min(max(record.progress, latest.progress), 1)
            if (latest.stage, progress) != (record.stage, record.progress):
                record.status, record.stage, record.progress = "running", latest.stage, progress
                lease.save()

    def _commit(self, registry: Registry, folder: Path, staged: Staged) -> Version:
        parent = self.request.parent if self.request.parent_must_be_newest else None
        return registry.commit(
            staged.name,
            folder,
            newest=parent.number if parent else None,
            announce=partial(self._announce, staged),
        )

    def _announce(self, staged: Staged, version: Version) -> None:
        """Lets a retry find the version, should this process die right after storing it."""
        if self.lease is not None:
            self.lease.record.announced = str(version)
            if self.lease.record.fingerprint is not None:
                self.lease.record.reply = model_record(version, staged.provenance, staged.record)
            self.lease.save(durable=True)

    async def _finish(self, outcome: Version | Exception) -> None:
        if self.lease is None:
            return
        match outcome:
            case Version():
                self.lease.record.succeed(str(outcome))
            case Cancelled():
                self.lease.record.status = "cancelled"
            case _:
                self.lease.record.fail(explain(outcome))
        # If the disk is too full for this, readers settle the record once its lock is free.
        with suppress(OSError):
            await asyncio.to_thread(self.lease.save, durable=True)
