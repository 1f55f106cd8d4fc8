"""The queues in front of the workers."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from app.errors import Unavailable


class WorkQueue:
    """A queue of one kind of work, which never waits behind another kind.

    One with an `overflow` is for quick work: a task that turns out not to be starts over there.
    """

    def __init__(
        self, name: str, *, running: int, waiting: int, overflow: WorkQueue | None = None
    ) -> None:
        self.name = name
        self.overflow = overflow
        self.turn = asyncio.Semaphore(running)
        self.admitted = 0
        self._capacity = running + waiting

    @property
    def is_quick(self) -> bool:
        return self.overflow is not None

    @property
    def is_full(self) -> bool:
        return self.admitted >= self._capacity

    @contextmanager
    def place(self) -> Iterator[None]:
        if self.is_full:
            raise Unavailable(
                f"The queue of {self.name} work is full, with {self.admitted} tasks. "
                "Send the request again after Retry-After seconds."
            )
        self.admitted += 1
        try:
            yield
        finally:
            self.admitted -= 1
