"""One order on its way from the queue to the registry."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from app.errors import Conflict, RidgedError, explain
from app.registry.catalog import Version
from app.registry.jobs import Claim
from app.registry.store import Registry, model_record
from app.settings import Settings
from app.training.jobs.messages import Progress
from app.training.jobs.pool import Lane, WorkerPool
from app.training.jobs.tasks import Order, Staged, stage

HEARTBEAT_SECONDS = 0.1


class Cancelled(Conflict):
    def __init__(self) -> None:
        super().__init__("The job was cancelled, and nothing was stored.")


@dataclass(eq=False)
class Run:
    """The worker only writes the version aside, so that stopping it at any moment is clean."""

    order: Order
    lane: Lane
    claim: Claim | None  # None for a plain request, which nobody else can ask about.
    stop_reason: RidgedError | None = None
    _progress: Progress | None = field(default=None, init=False)

    async def execute(self, pool: WorkerPool, settings: Settings) -> dict[str, Any]:
        """Carry the order out, and return the model record."""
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
        return model_record(version, staged.origin, staged.record)

    async def _supervise(self, pool: WorkerPool, settings: Settings, folder: Path) -> Staged:
        job = self.claim.record.id if self.claim else None
        arguments = self.order, settings, folder, job
        work = asyncio.create_task(pool.run(self.lane, stage, *arguments, on_progress=self._hear))
        try:
            while self.stop_reason is None:
                done, _ = await asyncio.wait([work], timeout=HEARTBEAT_SECONDS)
                if self.claim is not None:
                    await asyncio.to_thread(self._heartbeat, self.claim)
                if done and self.stop_reason is None:
                    return work.result()
            raise self.stop_reason
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)

    def _hear(self, progress: Progress) -> None:
        self._progress = progress

    def _heartbeat(self, claim: Claim) -> None:
        if claim.is_cancelled():
            self.stop_reason = Cancelled()
        if (latest := self._progress) is not None:
            record = claim.record
            # A job that starts over to wait for memory does not show its bar going back.
            progress = min(max(record.progress, latest.progress), 1)
            if (latest.stage, progress) != (record.stage, record.progress):
                record.status, record.stage, record.progress = "running", latest.stage, progress
                claim.save()

    def _commit(self, registry: Registry, folder: Path, staged: Staged) -> Version:
        parent = self.order.parent if self.order.parent_must_be_newest else None
        return registry.commit(
            staged.name,
            folder,
            newest=parent.number if parent else None,
            announce=self._announce,
        )

    def _announce(self, version: Version) -> None:
        """Lets a retry find the version, should this process die right after storing it."""
        if self.claim is not None:
            self.claim.record.announced = str(version)
            self.claim.save(durable=True)

    async def _finish(self, outcome: Version | Exception) -> None:
        if self.claim is None:
            return
        match outcome:
            case Version():
                self.claim.record.succeed(str(outcome))
            case Cancelled():
                self.claim.record.status = "cancelled"
            case _:
                self.claim.record.fail(explain(outcome))
        # If the disk is too full for this, readers settle the record once its lock is free.
        with suppress(OSError):
            await asyncio.to_thread(self.claim.save, durable=True)
