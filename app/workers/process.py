"""The server's end of one worker process."""

import asyncio
import os
import pickle
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import psutil

from app.workers.messages import LENGTH, Call, Progress, Reply, frame

NICENESS = 10  # On a core that a server process wants too, this is a share of about a tenth.


class WorkerDied(Exception):
    def __init__(self, *, had_begun: bool) -> None:
        self.had_begun = had_begun


@dataclass(eq=False)
class WorkerProcess:
    process: subprocess.Popen[bytes]
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    idle_since: float = field(default_factory=time.monotonic)
    warm_size: int = 0
    slow_task_ended: float = 0
    n_spared: int = 0

    @classmethod
    async def start(cls) -> Self:
        """A new interpreter, since Polars hangs after a fork. Returns once it is warm."""
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                # -P keeps the working directory, which may hold an app.py, off the path.
                [sys.executable, "-P", "-m", "app.workers.child"],
                stdin=theirs.fileno(),
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # Ctrl-C is for the server, which lets work finish.
            )
        _lower_priority(process.pid)
        worker = cls(process, *await asyncio.open_connection(sock=ours))
        try:
            await worker._outcome(lambda _: None)
        except BaseException:
            await worker.kill()
            raise
        worker.warm_size = worker.growth()
        return worker

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None

    def growth(self) -> int:
        """The bytes of memory that it holds beyond those it started with."""
        try:
            return int(psutil.Process(self.process.pid).memory_info().rss) - self.warm_size
        except psutil.NoSuchProcess:
            return 0

    def spare_cores(self, count: int) -> None:
        """On Linux, stay off `count` of the server's cores, but never off more than half."""
        if sys.platform == "linux" and count != self.n_spared:
            self.n_spared = count
            cores = sorted(os.sched_getaffinity(0))
            with suppress(psutil.Error):
                for thread in psutil.Process(self.process.pid).threads():
                    with suppress(OSError):  # The thread has ended.
                        os.sched_setaffinity(thread.id, cores[min(count, len(cores) // 2) :])

    async def run(self, call: Call, on_progress: Callable[[Progress], None]) -> Reply:
        if self.writer.is_closing():
            raise WorkerDied(had_begun=False)
        self.writer.write(frame(call))
        outcome = await self._outcome(on_progress)
        self.idle_since = time.monotonic()
        return outcome

    async def kill(self) -> None:
        self.process.kill()
        self.writer.close()
        await asyncio.to_thread(self.process.wait)

    async def _outcome(self, on_progress: Callable[[Progress], None]) -> Reply:
        had_begun = False
        while True:
            try:
                (length,) = LENGTH.unpack(await self.reader.readexactly(LENGTH.size))
                message = pickle.loads(await self.reader.readexactly(length))
            except (asyncio.IncompleteReadError, ConnectionError) as error:
                raise WorkerDied(had_begun=had_begun) from error
            if isinstance(message, Reply):
                return message
            had_begun = True
            on_progress(message)


def _lower_priority(pid: int) -> None:
    """Done from outside, before BLAS starts its threads: on Linux each has its own priority."""
    os.setpriority(os.PRIO_PROCESS, pid, os.getpriority(os.PRIO_PROCESS, 0) + NICENESS)
