"""Tells a listener how far a fit has come, and lets it cancel by raising."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class _Progress:
    listener: Callable[[str, float], None]
    stage: str = "starting"
    start: float = 0.0
    end: float = 1.0
    reached: float = 0.0


_current: ContextVar[_Progress | None] = ContextVar("progress", default=None)


@contextmanager
def reporting_to(listener: Callable[[str, float], None]) -> Iterator[None]:
    token = _current.set(_Progress(listener))
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def stage(name: str | None, start: float, end: float) -> Iterator[None]:
    """Work that takes the enclosing stage from share `start` to `end`. None keeps its name."""
    progress = _current.get()
    if progress is None:
        yield
        return
    outer = progress.stage, progress.start, progress.end
    span = progress.end - progress.start
    progress.stage = name or progress.stage
    progress.start, progress.end = progress.start + start * span, progress.start + end * span
    try:
        advance()
        yield
    finally:
        progress.stage, progress.start, progress.end = outer


def advance(share: float = 0.0) -> None:
    """At least `share` of the current stage is done. Without one, just a chance to cancel."""
    if progress := _current.get():
        position = progress.start + share * (progress.end - progress.start)
        progress.reached = max(progress.reached, position)
        progress.listener(progress.stage, progress.reached)
