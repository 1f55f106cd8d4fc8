"""The monitor of a task in a worker: it sends progress to the server and books memory."""

import time
from collections.abc import Callable

from app.errors import TooLarge
from app.system.monitor import Monitor
from app.workers.budget import MemoryBudget
from app.workers.messages import Progress

REPORT_INTERVAL = 0.1


class MemoryBusy(BaseException):
    """Other tasks hold memory that this one needs. It unwinds the task, like an interrupt."""

    def __init__(self, needed: int) -> None:
        self.needed = needed


class BudgetedMonitor(Monitor):
    def __init__(
        self, budget: MemoryBudget, send: Callable[[Progress], None], reserved: int
    ) -> None:
        super().__init__(budget.limit)
        self._reserved = reserved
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
        self._book(self._held)

    def reserve(self, n_bytes: int) -> None:
        super().reserve(n_bytes)
        self._book(self._held + int(n_bytes))

    def _book(self, total: int) -> None:
        if total > self._reserved:
            if not self._budget.try_reserve(total):
                raise MemoryBusy(total)
            self._reserved = total
