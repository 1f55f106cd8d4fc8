"""A real `ridged serve` on loopback, with its own registry, temporary folder and log."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

ROOT = Path(__file__).parents[2]
PATIENCE = 120


def wait_until(condition: Callable, what: str, patience: float = PATIENCE):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.01)
    return value


def is_running(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Server:
    """`env` holds variables such as RIDGED_API_KEY; `wrapper` is a command to start it under."""

    def __init__(self, folder: Path, env: dict[str, object], wrapper: Sequence[str] = ()) -> None:
        self.temporary = folder / "tmp"
        self.temporary.mkdir()
        self.log_path = folder / "server.log"
        variables = {
            **{name: value for name, value in os.environ.items() if not name.startswith("RIDGED_")},
            "TMPDIR": str(self.temporary),
            "RIDGED_MODELS_DIR": str(folder / "models"),
            "RIDGED_PORT": "0",  # A port chosen here could be taken by another test first.
            "RIDGED_SHUTDOWN_GRACE": "1",
            **{name: str(value) for name, value in env.items()},
        }
        self.models_dir = Path(variables["RIDGED_MODELS_DIR"])
        key = variables.get("RIDGED_API_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # Plain HTTP has no use for the certificates, which are slow to load.
        self.client = httpx.Client(headers=headers, timeout=PATIENCE, trust_env=False, verify=False)
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*wrapper, sys.executable, "-m", "app.cli", "serve"],
                cwd=ROOT,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.pid = self.process.pid

    def wait_until_up(self) -> None:
        self.port = int(wait_until(self._announcement, "the server to listen")[1])
        self.url = self.client.base_url = f"http://127.0.0.1:{self.port}"
        wait_until(self._answers, "the server to start")

    def fit_workers(self) -> list[psutil.Process]:
        workers = []
        for child in self.descendants():
            with suppress(psutil.NoSuchProcess):
                if "app.workers.child" in child.cmdline():
                    workers.append(child)
        return workers

    def descendants(self) -> list[psutil.Process]:
        return psutil.Process(self.pid).children(recursive=True)

    def log(self) -> list[dict]:
        lines = self.log_path.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("\n")]

    def stop(self) -> int:
        """Shut down gracefully, and return the exit code."""
        self.client.close()
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def kill(self) -> None:
        """kill -9 every process of the service at once, as a crash of the machine would."""
        for process in [psutil.Process(self.pid), *self.descendants()]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def _announcement(self) -> re.Match | None:
        self._check_running()
        return re.search(r"running on http://[\d.]+:(\d+) ", self.log_path.read_text())

    def _check_running(self) -> None:
        assert self.process.poll() is None, f"The server exited:\n{self.log_path.read_text()}"

    def _answers(self) -> bool:
        self._check_running()
        with suppress(httpx.TransportError):
            return self.client.get("/health").is_success
        return False
