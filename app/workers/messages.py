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
    """Run `function(monitor, *arguments)` within the ledger's budget."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    budget: MemoryBudget


@dataclass(frozen=True)
class Progress:
    stage: str
    progress: float


@dataclass(frozen=True)
class Reply:
    result: Any = None
    error: RidgedError | None = None


def frame(message: Call | Progress | Reply) -> bytes:
    content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(content)) + content
