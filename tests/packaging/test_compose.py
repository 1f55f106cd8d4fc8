"""docker-compose.yml, as the real Compose reads it. This needs no Docker engine."""

import json
import os
import shutil
import subprocess

import pytest

from app.settings import Settings
from tests.support.server import ROOT


@pytest.fixture(scope="module")
def config():
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]):
            version = subprocess.run([*command, "version", "--short"], capture_output=True)
            if version.returncode == 0 and not version.stdout.startswith(b"1."):
                break
    else:
        pytest.skip("Docker Compose 2 or newer is not installed.")
    inherited = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME")}

    def run(**variables):
        arguments = ["--env-file", os.devnull, "--profile", "dask", "config", "--format", "json"]
        env = inherited | variables
        return subprocess.run([*command, *arguments], cwd=ROOT, env=env, capture_output=True)

    return run


@pytest.mark.parametrize("variables", [{}, {"RIDGED_API_KEY": ""}])
def test_it_will_not_start_without_a_key(config, variables):
    result = config(**variables)
    assert result.returncode != 0
    assert b"RIDGED_API_KEY" in result.stderr


def test_models_persist_and_the_cluster_is_private(config):
    project = json.loads(config(RIDGED_API_KEY="k").stdout)
    ridged, scheduler, worker = (project["services"][n] for n in ("ridged", "scheduler", "worker"))
    mounts = {mount["target"]: mount for mount in ridged["volumes"]}

    assert set(ridged["environment"]) <= {f"RIDGED_{n.upper()}" for n in Settings.model_fields}
    assert mounts["/models"]["type"] == "volume"
    assert worker["volumes"] == [mounts[ridged["environment"]["RIDGED_DATA_DIR"]]]
    assert project["networks"]["cluster"]["internal"]
    for service in (scheduler, worker):
        assert list(service["networks"]) == ["cluster"]
        assert "ports" not in service
