"""The package, installed outside the checkout, serves from a folder with an `app.py` of its own."""

import os
import site
import socket
import subprocess
import sys
import venv
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.support.server import PATIENCE, ROOT, wait_until

# The dependencies are borrowed from the tests' own environment, so that this needs no network.
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def wheel(folder: Path) -> str:
    subprocess.run([sys.executable, "-m", "pip", "wheel", *OFFLINE, "-w", folder, ROOT], check=True)
    return str(next(folder.glob("ridged-*.whl")))


def git_url(_: Path) -> str:
    if not (ROOT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    return f"git+{ROOT.as_uri()}"


def install(requirement: str, prefix: Path) -> Path:
    venv.create(prefix, symlinks=True)
    packages = next(prefix.glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    pip = [prefix / "bin/python", "-m", "pip", "install", "--ignore-installed", *OFFLINE]
    subprocess.run([*pip, requirement], check=True)
    return prefix / "bin/ridged"


def is_up(process: subprocess.Popen, client: httpx.Client) -> bool:
    assert process.poll() is None, "The server exited."
    with suppress(httpx.TransportError):
        return client.get("/health").is_success
    return False


@pytest.mark.parametrize(("source", "workers"), [(wheel, "2"), (git_url, "1")])
def test_an_installed_ridged_serves(source, workers, tmp_path):
    ridged = install(source(tmp_path), tmp_path / "venv")
    project = tmp_path / "project"
    project.mkdir()
    (project / "app.py").write_text("raise SystemExit('This is not ridged.')")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    url = f"http://127.0.0.1:{port}"
    where = {"cwd": project, "env": {"PATH": os.environ["PATH"], "RIDGED_URL": url}}

    with (
        subprocess.Popen(
            [ridged, "serve", "--port", port, "--workers", workers], **where
        ) as server,
        httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client,
    ):
        try:
            wait_until(lambda: is_up(server, client), "the installed server")
            fit = ["fit", ROOT / "examples/houses.csv", "--target=price", "--name=houses"]
            subprocess.run([ridged, *fit], check=True, timeout=PATIENCE, **where)
            for path in ("/models/houses/report", "/static/fit.js", "/static/swagger-ui.css"):
                assert client.get(path).status_code == 200
        finally:
            server.terminate()
    assert (project / "models/houses/1/model.json").is_file()
