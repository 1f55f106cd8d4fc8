"""What a server process and its workers say to each other, over a private socket pair."""

import pickle
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from app.errors import RidgedError
from app.workers.budget import MemoryBudget

LENGTH = struct.Struct("<Q")


@dataclass(frozen=True)
class Call:
    """Run `function(monitor, *arguments)` within the memory budget."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    budget: MemoryBudget
    needed: int  # The memory that an earlier try found it to need, which is booked first.
    must_be_quick: bool


class Deferred(BaseException):
    """The task must start over later. This unwinds it, like an interrupt."""


class MemoryBusy(Deferred):
    """Other tasks hold memory that this one needs."""

    def __init__(self, needed: int) -> None:
        self.needed = needed


class Outgrown(Deferred):
    """The task was taken for a quick one, and is not."""


@dataclass(frozen=True)
class Progress:
    stage: str
    progress: float


@dataclass(frozen=True)
class Reply:
    result: Any = None
    error: RidgedError | Deferred | None = None


def frame(message: Call | Progress | Reply) -> bytes:
    content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(content)) + content
