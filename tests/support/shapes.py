"""Tables of a given shape, and the peak memory that a server takes for a request."""

import json
import random
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import httpx
import numpy as np
import polars as pl

from tests.support.requests import LINE, fit, predict
from tests.support.server import Server

CSV, JSON = "text/csv", "application/json"
ARROW_STREAM, ARROW_FILE = (f"application/vnd.apache.arrow.{kind}" for kind in ("stream", "file"))


@dataclass(frozen=True)
class Shape:
    rows: int = 1000
    width: int = 2  # Number columns.
    levels: int = 0  # Of a category column.
    words: int = 0  # In each cell of a text column.
    classes: int = 0
    targets: int = 1
    batch: int = 1000  # Rows to predict, half of them with unseen levels.
    reply: str = CSV

    @classmethod
    def drawn(cls, seed: int, cells: int) -> Self:
        """Sizes spread over orders of magnitude, with up to about `cells` in each table."""
        rng = random.Random(seed)

        def up_to(most: float, chance: float = 1) -> int:
            return int(max(most, 1) ** rng.triangular(0, 1, 1)) if rng.random() < chance else 0

        width, words = up_to(1000), up_to(60, chance=0.25)
        classes = up_to(500, chance=0.5)
        targets = 1 if classes > 1 else up_to(100, chance=0.5) or 1
        most = cells / (width + targets + 5 * words)
        rows = max(20, up_to(most), 3 * classes)
        levels = up_to(rows / 3, chance=0.6)
        reply = rng.choice([CSV, JSON, ARROW_STREAM, ARROW_FILE])
        return cls(rows, width, levels, words, classes * (classes > 1), targets, up_to(most), reply)

    def training_request(self) -> dict:
        rng = np.random.default_rng(0)
        table = self._features(rng, self.rows, self.levels)
        names = [f"y{index}" for index in range(self.targets)]
        if self.classes:
            table[names[0]] = "class " + pl.Series(rng.integers(self.classes, size=self.rows)).cast(
                str
            )
        else:
            table |= {name: rng.normal(size=self.rows).round(2) for name in names}
        types = {"level": "category"} if self.levels else {}
        options = {
            "target": names,
            "types": json.dumps(types | ({"note": "text"} if self.words else {})),
        }
        return _request(table, options, JSON)

    def predicting_request(self, model: str) -> dict:
        table = self._features(np.random.default_rng(1), self.batch, 2 * self.levels)
        return _request(table, {"model": model}, self.reply)

    def _features(self, rng: np.random.Generator, n: int, levels: int) -> dict:
        table = {f"x{index}": rng.integers(100, size=n) for index in range(self.width)}
        if levels:
            table["level"] = "l" + pl.Series(rng.integers(levels, size=n)).cast(str)
        if self.words:
            words = rng.integers(97, 123, (20_000, 6), np.uint8)
            words[:, -1] = ord(" ")
            notes = words[rng.zipf(1.2, (n, self.words)) % len(words)].reshape(n, -1)
            table["note"] = pl.Series(notes.view(f"S{notes.shape[1]}").ravel()).cast(str)
        return table


def _request(table: dict, options: dict, accept: str) -> dict:
    content = pl.DataFrame(table).write_csv().encode()
    return {
        "content": content,
        "params": options,
        "headers": {"Content-Type": CSV, "Accept": accept},
    }


class Gauge:
    """Reads the kernel's high-water marks, so that no peak passes between two samples."""

    def __init__(self, server: Server) -> None:
        self.server = server
        predict(server.client, fit(server.client, LINE)["model"])
        self._idle_server = _sizes(server.pid)["RssAnon"]
        self._idle_worker = max(_sizes(worker.pid)["RssAnon"] for worker in server.fit_workers())

    def measure(self, send: Callable[[httpx.Client], httpx.Response]) -> tuple[httpx.Response, int]:
        """The reply, and the sum of the processes' peaks, less idle sizes and libraries' code."""
        for pid in self._idle_sizes():
            with suppress(OSError):  # The worker has just been let go.
                Path(f"/proc/{pid}/clear_refs").write_text("5")
        reply, total = send(self.server.client), 0
        for pid, idle in self._idle_sizes().items():
            with suppress(OSError, KeyError):
                sizes = _sizes(pid)
                total += max(0, sizes["VmHWM"] - sizes["RssFile"] - idle)
        return reply, total

    def _idle_sizes(self) -> dict[int, int]:
        workers = {worker.pid: self._idle_worker for worker in self.server.fit_workers()}
        return {self.server.pid: self._idle_server, **workers}


def _sizes(pid: int) -> dict[str, int]:
    status = Path(f"/proc/{pid}/status").read_text()
    return {name: 1024 * int(size) for name, size in re.findall(r"(\w+):\s+(\d+) kB", status)}
