"""Prometheus metrics that add up over server processes.

Each process counts in its own memory-mapped file, with no lock and no system call, and a scrape
sums all the files. prometheus-client writes the text. Its own counters lock each increment, and
take thirteen times as long: about a twentieth of a one-row prediction.
"""

import mmap
import os
import secrets
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from app.system.processes import is_alive

if TYPE_CHECKING:
    from prometheus_client import Metric

BUCKETS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 120, 600)
# A row is a series: its name and labels, then a count for each bucket and +Inf, then the sum.
ROW = np.dtype([("series", "S112"), ("values", "f8", len(BUCKETS) + 2)])
MAX_SERIES = 2048
# Each process counts the models after these as one, under a label that is no valid name.
MAX_MODELS, OTHER_MODELS = 100, "(other)"

TIMED = {
    "request": ("HTTP requests", ("method", "route", "status")),
    "fit": ("Fits and updates, queueing included", ("lane", "outcome")),
}
COUNTED = {
    "predictions": ("Rows that were predicted", ("model",)),
    "unusual_rows": ("Predicted rows that were unlike the training rows", ("model",)),
}
GAUGES = {
    "tasks": ("Tasks that are queued or running", ("lane",)),
    "model_cache_bytes": ("Memory of the loaded models", ()),
}

Series = tuple[str | int, ...]


class Telemetry:
    """For one event loop. `folder` is shared by the processes of one service."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        draft = folder / secrets.token_hex(4)
        draft.write_bytes(bytes(ROW.itemsize * MAX_SERIES))  # Not sparse: the disk may fill up.
        with draft.open("r+b") as file:
            self._table = np.frombuffer(mmap.mmap(file.fileno(), 0), ROW)
        draft.rename(folder / f"{os.getpid()}.{draft.name}.metrics")
        self._rows: dict[Series, memoryview[float]] = {}
        self._models: dict[str, memoryview[float]] = {}

    def observe(self, series: Series, seconds: float) -> None:
        """Count one event; `series` is a name in TIMED, then its labels' values."""
        row = self._rows.get(series) or self._add(series)
        row[bisect_left(BUCKETS, seconds)] += 1
        row[-1] += seconds

    def count_predictions(self, name: str, n_rows: int, n_unusual: int) -> None:
        if name not in self._models:
            name = name if len(self._models) < MAX_MODELS else OTHER_MODELS
            if name not in self._models:
                self._models[name] = self._add(("predictions", name))
                self._add(("unusual_rows", name))
        self._models[name][-1] += n_rows
        if n_unusual:
            self._rows["unusual_rows", name][-1] += n_unusual

    def set(self, series: Series, value: float) -> None:
        (self._rows.get(series) or self._add(series))[-1] = value

    def exposition(self, gauges: dict[str, tuple[str, int]]) -> bytes:
        """Every process's metrics and these service-wide `gauges`, in Prometheus's text format."""
        from prometheus_client import generate_latest
        from prometheus_client.core import GaugeMetricFamily

        extra = [GaugeMetricFamily(f"ridged_{name}", *gauge) for name, gauge in gauges.items()]
        return generate_latest(_Collected([*self._families(), *extra]))

    def _add(self, series: Series) -> memoryview[float]:
        index = len(self._rows)
        self._table["series"][index] = " ".join(map(str, series))
        self._rows[series] = memoryview(self._table["values"][index]).cast("B").cast("d")
        return self._rows[series]

    def _totals(self) -> dict[tuple[str, ...], np.ndarray]:
        totals: dict[tuple[str, ...], np.ndarray] = {}
        for path in self._folder.glob("*.metrics"):
            table = np.fromfile(path, ROW)
            alive = is_alive(int(path.name.partition(".")[0]))
            for label, values in table[table["series"] != b""]:
                series = tuple(label.decode().split(" "))
                if alive or series[0] not in GAUGES:  # A dead process's counts stay.
                    totals[series] = totals.get(series, 0) + values
        return totals

    def _families(self) -> Iterator[Metric]:
        from prometheus_client.core import (
            CounterMetricFamily,
            GaugeMetricFamily,
            HistogramMetricFamily,
        )

        totals = sorted(self._totals().items())
        bounds = [*(str(float(bound)) for bound in BUCKETS), "+Inf"]
        for name, (about, labels) in TIMED.items():
            counter = CounterMetricFamily(f"ridged_{name}s", about, labels=labels)
            times = HistogramMetricFamily(f"ridged_{name}_duration_seconds", about, labels=labels)
            for (family, *values), (*counts, seconds) in totals:
                if family == name:
                    counter.add_metric(values, sum(counts))
                    times.add_metric(
                        values, [*zip(bounds, accumulate(counts), strict=True)], seconds
                    )
            yield from (counter, times)
        for name, (about, labels) in (COUNTED | GAUGES).items():
            kind = CounterMetricFamily if name in COUNTED else GaugeMetricFamily
            metric = kind(f"ridged_{name}", about, labels=labels)
            for (family, *values), row in totals:
                if family == name:
                    metric.add_metric(values, row[-1])
            yield metric


class _Collected:
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> list[Metric]:
        return self._families
