"""Starts ridged and its peer on loopback, and loads them with wrk."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import orjson
import psutil

from benchmarks import measure
from benchmarks.report import Cost

ROOT = Path(__file__).parents[1]
KEY = "benchmark-key"
JSON = "application/json"
SHORTEST_SPELL, LONGEST_SPELL = 0.3, 1.0  # seconds of load


def as_json(**body: Any) -> bytes:
    return orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@dataclass(frozen=True)
class Load:
    per_second: float
    p99: float  # seconds
    requests: int


@dataclass(frozen=True)
class Server:
    url: str
    client: httpx.Client
    pid: int
    startup_seconds: float

    @property
    def pids(self) -> list[int]:
        return [self.pid, *(child.pid for child in psutil.Process(self.pid).children(True))]

    def post(
        self, path: str, body: bytes, kind: str = JSON, accept: str = JSON, **query: Any
    ) -> httpx.Response:
        # In pieces, because httpx is slow to send one large buffer.
        pieces = (body[start : start + 2**18] for start in range(0, len(body), 2**18))
        headers = {"Content-Type": kind, "Accept": accept, "Content-Length": str(len(body))}
        reply = self.client.post(path, content=pieces, headers=headers, params=query or None)
        if reply.is_error:
            raise RuntimeError(f"{path} answered {reply.status_code}: {reply.text[:500]}")
        return reply

    def cost(self, request: Callable[[], object]) -> Cost:
        """Memory is that of all the server's processes, whole."""
        measure.reset_peak(self.pids)
        seconds, _ = measure.median_time(request)
        return Cost(seconds, measure.peak(self.pids))

    def throughput(self, path: str, body: bytes, kind: str = JSON, connections: int = 16) -> Cost:
        """The time for each request under load, from three spells of some dozens at least."""
        self.post(path, body, kind)
        began = time.perf_counter()
        self.post(path, body, kind)
        seconds = min(max(SHORTEST_SPELL, 30 * (time.perf_counter() - began)), LONGEST_SPELL)
        spells = [self.load(path, body, seconds, connections, kind) for _ in range(3)]
        return Cost(measure.Median.of([1 / spell.per_second for spell in spells]))

    def load(
        self, path: str, body: bytes, seconds: float = 5, connections: int = 16, kind: str = JSON
    ) -> Load:
        self.post(path, body, kind)
        with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
            script.write(
                f'wrk.method = "POST"\nwrk.body = [==[{body.decode()}]==]\n'
                f'wrk.headers["Content-Type"] = "{kind}"\n'
                f'wrk.headers["Authorization"] = "Bearer {KEY}"\n'
                "function done(all, latency)\n"
                '  print("found", all.requests, all.duration, latency:percentile(99),\n'
                "    all.errors.status + all.errors.timeout + all.errors.read)\nend\n"
            )
            script.flush()
            command = ["wrk", "-t1", f"-c{connections}", "-d1h", "-s", script.name, self.url + path]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
                try:
                    time.sleep(seconds)  # wrk itself counts in whole seconds
                finally:
                    wrk.send_signal(signal.SIGINT)
                output = wrk.communicate()[0]
        requests, microseconds, p99, errors = map(float, output.split("found")[1].split())
        if errors:
            raise RuntimeError(f"{errors:.0f} requests to {path} failed")
        return Load(requests / microseconds * 1e6, p99 / 1e6, int(requests))


@contextmanager
def _serving(command: list[str], port: int, ready: str, env: dict[str, str]) -> Iterator[Server]:
    url, started = f"http://127.0.0.1:{port}", time.perf_counter()
    headers = {"Authorization": f"Bearer {KEY}"}
    with httpx.Client(base_url=url, headers=headers, timeout=1800, trust_env=False) as client:
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command, cwd=ROOT, env=env, stdout=quiet, stderr=quiet)
        try:
            while not _answers(client, ready):
                if process.poll() is not None or time.perf_counter() > started + 120:
                    raise RuntimeError(f"{' '.join(command)} did not start")
                time.sleep(0.01)
            yield Server(url, client, process.pid, time.perf_counter() - started)
        finally:
            process.terminate()
            process.wait()


def _answers(client: httpx.Client, path: str) -> bool:
    with suppress(httpx.TransportError):
        return client.get(path).is_success
    return False


def _clean_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith("RIDGED_")}


@contextmanager
def ridged(**settings: object) -> Iterator[Server]:
    """As in production: with a key, metrics and logs. Its fit worker is warm."""
    port = free_port()
    with tempfile.TemporaryDirectory() as models:
        settings |= {"api_key": KEY, "port": port, "models_dir": models}
        env = {f"RIDGED_{name.upper()}": str(value) for name, value in settings.items()}
        command = [sys.executable, "-m", "app.cli", "serve"]
        with _serving(command, port, "/health", _clean_environment() | env) as server:
            server.post("/fit", as_json(X=[[0], [1]], y=[0, 1]))
            yield server


@contextmanager
def fastapi_peer() -> Iterator[Server]:
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "benchmarks.peer_service:app", "--no-access-log"]
    with _serving([*command, "--port", str(port)], port, "/health", _clean_environment()) as server:
        yield server
