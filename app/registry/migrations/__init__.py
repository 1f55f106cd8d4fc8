"""Steps from each released format to the next. They turn plain data into plain data.

A step imports nothing of the model's code, so that it means the same in every later release.
Versions on disk are never rewritten: they are migrated each time they are loaded.
"""

from collections.abc import Callable
from typing import Any

from app.registry.format import FORMAT
from app.registry.migrations import format_1_learning, format_1_tables

State = dict[str, Any]

STEPS_FROM: dict[int, list[Callable[[State], State]]] = {
    1: [format_1_tables.migrate, format_1_learning.migrate],
}


def migrated(state: State, written_as: int) -> State:
    for number in range(written_as, FORMAT):
        for step in STEPS_FROM[number]:
            state = step(state)
    return state
