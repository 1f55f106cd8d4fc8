"""When a task in the quick lane is sent to start over among the heavy ones."""

import time

import pytest

from app.workers.budget import MemoryBudget
from app.workers.messages import Outgrown
from app.workers.monitor import BudgetedMonitor


@pytest.mark.parametrize(
    ("must_be_quick", "seconds", "processor_seconds", "progress", "is_outgrown"),
    [
        pytest.param(True, 2, 2, 0.5, True, id="slow"),
        pytest.param(True, 9, 0.2, 0.5, False, id="on a busy machine"),
        pytest.param(True, 0.2, 9, 0.5, False, id="on many cores"),
        pytest.param(True, 2, 2, 1, False, id="already done"),
        pytest.param(False, 2, 2, 0.5, False, id="in another lane"),
    ],
)
def test_only_a_task_that_is_itself_slow_outgrows_the_lane(
    must_be_quick, seconds, processor_seconds, progress, is_outgrown, tmp_path, monkeypatch
):
    monitor = BudgetedMonitor(MemoryBudget(tmp_path, 2**30, 0), lambda _: None, must_be_quick)
    later = time.monotonic() + seconds, time.process_time() + processor_seconds
    monkeypatch.setattr(time, "monotonic", lambda: later[0])
    monkeypatch.setattr(time, "process_time", lambda: later[1])
    try:
        monitor.report("solving", progress)
        outgrown = False
    except Outgrown:
        outgrown = True
    assert outgrown == is_outgrown
