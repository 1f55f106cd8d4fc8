"""The service as an operator meets it: latency beside a fit, memory over time, and its size."""

import time
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from benchmarks import data, measure, servers
from benchmarks.report import Figure, Job, duration, megabytes
from benchmarks.servers import as_json
from benchmarks.service import matrix_model

ROW = as_json(model="m", X=data.linear(1, 10)[0])


def latency_beside_a_fit(name: str) -> Iterator[Figure]:
    X, y, *_ = data.standardised_split("kin40k")
    with servers.ridged() as server:
        matrix_model(server)
        idle = {count: server.load("/predict", ROW, connections=count).p99 for count in (1, 16)}
        headers = {"Content-Type": servers.JSON, "Prefer": "respond-async"}
        reply = server.client.post(
            "/fit", content=as_json(X=X, y=y, method="auto"), headers=headers
        )
        job = f"/jobs/{reply.raise_for_status().json()['id']}"
        time.sleep(3)
        busy = {count: server.load("/predict", ROW, connections=count).p99 for count in idle}
        if server.client.get(job).json()["status"] != "running":
            raise RuntimeError("the fit was not running throughout")
        server.client.delete(job)
    for count, p99 in busy.items():
        value = f"{duration(p99)}, against {duration(idle[count])} idle: {p99 / idle[count]:.1f}x"
        yield Figure(f"{name}, {count} connection(s)", value, "≤ 5x", p99 <= 5 * idle[count])


def memory_over_time(name: str) -> Iterator[Figure]:
    X, y = data.linear(500, 10)
    fit = as_json(name="again", X=X, y=y)
    with servers.ridged() as server:
        matrix_model(server)

        def work(fits: int, predictions: int) -> int:
            for _ in range(fits):
                server.post("/fit", fit)
            while predictions > 0:
                predictions -= server.load("/predict", ROW, seconds=3).requests
            return measure.resident(server.pids)

        before, after = work(100, 50_000), work(1000, 1_000_000)
    value = f"{before / 1e6:.1f} MB before, {after / 1e6:.1f} MB after"
    yield Figure(name, value, "no growth (2%)", after <= 1.02 * before)


def footprint(_name: str) -> Iterator[Figure]:
    for name, serving in (
        ("ridged", servers.ridged),
        ("FastAPI + Polars + scikit-learn", servers.fastapi_peer),
    ):
        with serving() as server:
            time.sleep(2)
            parts = " + ".join(megabytes(measure.resident([pid])) for pid in server.pids)
            yield Figure(
                f"Start-up, and idle memory by process: {name}",
                f"{duration(server.startup_seconds)}, {parts} MB",
            )
    pins = (servers.ROOT / "requirements/service.txt").read_text().splitlines()
    size = sum(_installed_bytes(pin.split("==")[0]) for pin in pins)
    yield Figure("Installed size of the dependencies, without bytecode", f"{megabytes(size)} MB")


def _installed_bytes(name: str) -> int:
    try:
        files = distribution(name).files or []
    except PackageNotFoundError:  # pinned for another platform
        return 0
    return sum(Path(file.locate()).stat().st_size for file in files if file.suffix != ".pyc")


JOBS: dict[str, Job] = {
    **({"One-row p99 beside a kin40k fit": latency_beside_a_fit} if data.PUBLIC.is_dir() else {}),
    "Memory over 1M predictions and 1,000 fits": memory_over_time,
    "Footprint": footprint,
}
