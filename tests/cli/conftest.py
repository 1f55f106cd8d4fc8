"""The real `ridged` command, run in a process of its own against a server that a test started."""

import os
import pty
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field

import pytest

from tests.support.server import PATIENCE, ROOT


@dataclass
class Ridged:
    url: str
    variables: dict[str, str] = field(default_factory=dict)

    def start(self, *args, **streams) -> subprocess.Popen:
        env = {"PATH": os.environ["PATH"], "TERM": "xterm", "COLUMNS": "120", **self.variables}
        return subprocess.Popen(
            [sys.executable, "-m", "app.cli", *map(str, args)],
            cwd=ROOT,
            env={**env, "RIDGED_URL": self.url},
            text=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams,
        )

    def __call__(self, *args, stdin="", exits=0) -> subprocess.CompletedProcess:
        with self.start(*args) as process:
            stdout, stderr = process.communicate(stdin, PATIENCE)
        assert process.returncode == exits, stderr
        assert "Traceback" not in stderr
        return subprocess.CompletedProcess(args, exits, stdout, stderr)

    def on_terminal(self, *args) -> str:
        """All that the command writes to a terminal, escape sequences included."""
        screen, device = pty.openpty()
        written = b""
        with self.start(*args, stdout=device, stderr=device) as process:
            os.close(device)
            with suppress(OSError):  # Linux reports a closed terminal as an error.
                while chunk := os.read(screen, 4096):
                    written += chunk
        os.close(screen)
        assert process.returncode == 0, written
        return written.decode()


@pytest.fixture
def ridged(server) -> Ridged:
    return Ridged(server.url)


@pytest.fixture(scope="session")
def houses(client) -> str:
    """The ref of a ridge model of examples/houses.csv."""
    table = ROOT / "examples/houses.csv"
    reply = client.post(
        "/fit",
        data={"target": "price", "name": "cli-houses"},
        files={"file": (table.name, table.read_bytes())},
    )
    return reply.raise_for_status().json()["model"]
