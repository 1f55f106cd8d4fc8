"""The monitor of a task in a worker: it sends progress to the server and books memory."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from app.errors import TooLarge
from app.registry.cache import LoadedModels
from app.registry.store import Registry, StoredModel
from app.system.monitor import Monitor
from app.workers.budget import MemoryBudget
from app.workers.messages import MemoryBusy, Outgrown, Progress

REPORT_INTERVAL = 0.1
# A solver that needs more memory than this takes over a second, perhaps without a report.
QUICK_SECONDS, QUICK_BYTES = 1, 64 * 2**20
LEAST_BOOKING = 4 * 2**20  # so that a small task goes to the shared budget only once
KEPT_MODEL_BYTES = 32 * 2**20


class BudgetedMonitor(Monitor):
    models: ClassVar = LoadedModels(KEPT_MODEL_BYTES)  # They outlast the task that loaded them.

    def __init__(
        self, budget: MemoryBudget, send: Callable[[Progress], None], must_be_quick: bool = False
    ) -> None:
        super().__init__(budget.limit)
        self.booked = 0
        self._must_be_quick = must_be_quick
        self._began = time.monotonic(), time.process_time()
        self._budget = budget
        self._send = send
        self._held = 0
        self._stage = ""
        self._reported_at = 0.0

    def report(self, stage: str, progress: float) -> None:
        now = time.monotonic()
        if stage != self._stage or now - self._reported_at > REPORT_INTERVAL:
            self._stage, self._reported_at = stage, now
            self._send(Progress(stage, float(progress)))
            # A busy machine lengthens the one time, and many threads the other.
            spent = min(now - self._began[0], time.process_time() - self._began[1])
            if self._must_be_quick and spent > QUICK_SECONDS and progress < 1:
                raise Outgrown

    def hold(self, n_bytes: int, what: str) -> None:
        """Book memory for `what`, which the task keeps to its end; a solver gets what is left."""
        if n_bytes > self.memory:
            raise TooLarge(
                f"Reading {what} needs about {n_bytes / 2**20:,.0f} MiB and RIDGED_MEMORY leaves "
                f"{self.memory / 2**20:,.0f} MiB. Raise it, or send a CSV or Parquet file, which "
                "is read in parts (to predict, add `Accept: text/csv`)."
            )
        self.memory -= n_bytes
        self._held += n_bytes
        self.book(self._held)

    def open_model(self, models_dir: Path, ref: str) -> StoredModel:
        """The model that `ref` means now, with its memory booked."""
        stored = self.models.open(Registry(models_dir), ref)
        self.hold(stored.nbytes, f"model {stored.version}")
        return stored

    def reserve(self, n_bytes: int) -> None:
        super().reserve(n_bytes)
        self.book(self._held + int(n_bytes))

    def book(self, total: int) -> None:
        """Raise this task's share of the budget to `total` bytes."""
        if self._must_be_quick and total > QUICK_BYTES:
            raise Outgrown
        if total > self.booked:
            total = max(total, min(LEAST_BOOKING, self._budget.limit // 64))
            if not self._budget.try_reserve(total):
                raise MemoryBusy(total)
            self.booked = total
