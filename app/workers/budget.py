"""One memory budget for the worker processes of every server process, kept in a shared folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from app.system.files import lock
from app.system.processes import is_alive


@dataclass(frozen=True)
class MemoryBudget:
    """A reservation is an empty file named `<pid>-<bytes>`, which needs no space on a full disk."""

    folder: Path
    limit: int
    small_extra: int  # Beyond `limit`, for reservations that are no larger than it.

    def has_room(self, n_bytes: int, beside: int) -> bool:
        extra = self.small_extra if n_bytes <= self.small_extra else 0
        return beside + n_bytes <= self.limit + extra

    def try_reserve(self, n_bytes: int) -> bool:
        """Set this process's reservation to `n_bytes`, if the others leave room."""
        with lock(self.folder / "lock"):
            if not self.has_room(n_bytes, beside=self.total(without=os.getpid())):
                return False
            self.release(os.getpid())
            (self.folder / f"{os.getpid()}-{n_bytes}").touch()
        return True

    def release(self, pid: int) -> None:
        for path in self.folder.glob(f"{pid}-*"):
            path.unlink(missing_ok=True)

    def total(self, without: int | None = None) -> int:
        """The bytes that living processes have reserved."""
        booked = (map(int, path.name.split("-")) for path in self.folder.glob("[0-9]*-*"))
        return sum(size for pid, size in booked if pid != without and is_alive(pid))
