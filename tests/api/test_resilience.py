"""What the registry promises under concurrency, crashes, damage and a full disk."""

import itertools
import shutil
import subprocess
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from shlex import quote

import httpx
import numpy as np
import psutil
import pytest

from tests.support.requests import LINE, constant, fit, metric, new_name, predict, refusal
from tests.support.server import is_running, wait_until


@pytest.fixture(scope="module")
def pair(start_module_server):
    """Two server processes behind one port."""
    return start_module_server(RIDGED_WORKERS=2)


@pytest.fixture(scope="module")
def replica(start_module_server, pair):
    return start_module_server(RIDGED_MODELS_DIR=pair.models_dir)


@contextmanager
def under_load(clients: list[httpx.Client], step: Callable[[httpx.Client], None]) -> Iterator[None]:
    """Repeat `step` on a thread for each client while the block runs; any failure is raised."""
    stop = threading.Event()

    def repeat(client: httpx.Client) -> None:
        step(client)
        while not stop.is_set():
            step(client)

    with ThreadPoolExecutor(len(clients)) as threads:
        running = [threads.submit(repeat, client) for client in clients]
        try:
            yield
        finally:
            stop.set()
        for thread in running:
            thread.result()


def large(name: str, n: int = 400) -> dict:
    """A fit whose version takes about 8n² bytes."""
    rng = np.random.default_rng(0)
    X = rng.integers(10, size=(n, n)).tolist()
    return {
        "name": name,
        "X": X,
        "y": list(range(n)),
        "kernel": "rbf",
        "gamma": 1e-3,
        "alpha": 1,
        "cv": "none",
    }


def test_no_acknowledged_model_is_lost_to_kill_9(start_server):
    server = start_server(RIDGED_WORKERS=2)
    values, acknowledged = itertools.count(), []

    def keep_fitting(client: httpx.Client) -> None:
        value = next(values)
        with suppress(httpx.TransportError):
            record = fit(client, constant("shared", value), headers={"Connection": "close"})
            acknowledged.append((record["model"], value))

    def is_writing() -> bool:
        return any((server.models_dir / ".staging").glob("*/version/*.npy"))

    with under_load([server.client] * 6, keep_fitting):
        wait_until(lambda: len(acknowledged) > 20, "some fits")
        processes = [psutil.Process(server.pid), *server.descendants()]
        while not _frozen_while(processes, is_writing):
            pass
        server.kill()

    assert is_writing()
    client = start_server(RIDGED_MODELS_DIR=server.models_dir, TMPDIR=server.temporary).client
    assert len(dict(acknowledged)) == len(acknowledged)
    for model, value in acknowledged:
        assert predict(client, model).json()["predictions"] == pytest.approx([value])
    for version in client.get("/models").json()["models"][0]["versions"]:
        assert predict(client, f"shared:{version}").status_code == 200
    wait_until(lambda: not is_writing(), "the half-written version to be swept")
    assert len(list(server.temporary.glob("*/"))) == 1


def _frozen_while(processes: list[psutil.Process], condition: Callable[[], bool]) -> bool:
    """Try to stop the processes at a moment when `condition` holds; if not, let them go on."""
    with suppress(FileNotFoundError):
        wait_until(condition, "a version to be half-written")
    for process in processes:
        process.suspend()
    wait_until(lambda: all(p.status() == psutil.STATUS_STOPPED for p in processes), "a standstill")
    if condition():
        return True
    for process in processes:
        process.resume()
    return False


def test_an_alias_moves_under_load_with_no_failed_or_stale_answer(pair, replica):
    name, n_versions, promoted = new_name(), 12, [1]
    for version in range(1, n_versions + 1):
        fit(pair.client, constant(name, version))
    pair.client.put(f"/models/{name}/aliases/prod", json={"version": 1})

    def check(client: httpx.Client) -> None:
        at_least = promoted[-1]
        reply = predict(client, f"{name}@prod").raise_for_status().json()
        version = int(reply["model"].partition(":")[2])
        assert version >= at_least
        assert reply["predictions"] == pytest.approx([version])

    with under_load([pair.client, pair.client, replica.client], check):
        for version in range(2, n_versions + 1):
            pair.client.put(f"/models/{name}/aliases/prod", json={"version": version})
            promoted.append(version)
            check(replica.client)
            assert pair.client.delete(f"/models/{name}:{version - 1}").status_code == 204


def test_a_delete_racing_predictions_gives_an_answer_or_a_404(pair, replica):
    name = new_name()
    for version in range(1, 11):
        fit(pair.client, constant(name, version))

    def check(client: httpx.Client) -> None:
        newest = predict(client, name).raise_for_status().json()
        pinned = predict(client, newest["model"])
        assert newest["predictions"] == pytest.approx([int(newest["model"].partition(":")[2])])
        assert pinned.status_code == 404 or pinned.json() == newest

    with under_load([pair.client, pair.client, replica.client], check):
        for version in range(10, 1, -1):
            assert pair.client.delete(f"/models/{name}:{version}").status_code == 204
            refusal(predict(replica.client, f"{name}:{version}"), 404)


def test_concurrent_retried_updates_neither_lose_nor_repeat_rows(pair, replica):
    rng, name = np.random.default_rng(0), new_name()
    X, y = rng.normal(size=(70, 3)), rng.normal(size=70)
    fit(pair.client, {"name": name, "X": X[:10].tolist(), "y": y[:10].tolist(), "alpha": 1})

    def send(attempt: int) -> None:
        start, client = 10 + attempt // 2 * 10, (pair.client, replica.client)[attempt % 2]
        rows = {"X": X[start : start + 10].tolist(), "y": y[start : start + 10].tolist()}
        request = {"json": rows, "headers": {"Idempotency-Key": f"{name}-{start}"}}
        while (response := client.post(f"/models/{name}/update", **request)).status_code == 409:
            pass
        assert response.status_code == 201, response.text

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(send, range(12)))
    updated = pair.client.get(f"/models/{name}").json()
    whole = fit(pair.client, {"X": X.tolist(), "y": y.tolist(), "alpha": 1})
    assert (updated["version"], updated["parent"], updated["n_samples"]) == (7, f"{name}:6", 70)
    assert updated["coefficients"] == pytest.approx(whole["coefficients"], rel=1e-9)


def test_metrics_add_up_over_server_processes(pair):
    model = fit(pair.client, LINE)["model"]
    labels = {"route": "/v2/models/{name}/ready", "status": "200"}
    counts, answering = itertools.count(1), set()

    def both_have_answered() -> int:
        reply = pair.client.get(f"/v2/models/{model}/ready", headers={"Connection": "close"})
        answering.add(reply.headers["x-request-id"].partition("-")[0])
        return next(counts) * (len(answering) == 2)

    sent = wait_until(both_have_answered, "both processes to answer")
    assert metric(pair.client, "ridged_requests_total", **labels) == sent
    assert (
        metric(pair.client, "ridged_request_duration_seconds_bucket", le="+Inf", **labels) == sent
    )


def test_server_processes_die_with_their_supervisor(start_server):
    server = start_server(RIDGED_WORKERS=2)
    processes = server.descendants()
    server.process.kill()
    wait_until(lambda: not any(map(is_running, processes)), "every process to end")


@pytest.mark.parametrize("victim", ["0.npy", "model.json"])
def test_a_damaged_version_is_named_and_the_rest_keeps_serving(server, victim):
    client, name = server.client, new_name()
    for value in (1, 2):
        fit(client, constant(name, value))
    path = server.models_dir / name / "2" / victim
    content = path.read_bytes()
    path.write_bytes(content[:-3] + bytes([content[-3] ^ 1]) + content[-2:])

    for response in (
        predict(client, name),
        client.get(f"/models/{name}:2"),
        client.put(f"/models/{name}/aliases/prod", json={"version": 2}),
    ):
        detail = refusal(response, 500)
        assert f"{name}:2" in detail and victim in detail
    assert predict(client, f"{name}:1").json()["predictions"] == pytest.approx([1])
    assert client.get("/models").status_code == 200
    assert client.delete(f"/models/{name}:2").status_code == 204
    assert predict(client, name).status_code == 200


def test_moving_a_folder_deploys_it_even_over_a_loaded_model(server, pair):
    name = new_name()
    fit(server.client, constant(name, 1))
    fit(pair.client, constant(name, 2))
    pair.client.put(f"/models/{name}/aliases/prod", json={"version": 1})
    assert predict(server.client, name).json()["predictions"] == pytest.approx([1])
    shutil.rmtree(server.models_dir / name)
    shutil.move(pair.models_dir / name, server.models_dir)
    assert predict(server.client, f"{name}@prod").json()["predictions"] == pytest.approx([2])


def after_mounting(*mounts: str) -> list[str]:
    """A command prefix that makes these mounts in a private namespace, which ends with it."""
    script = " && ".join([*(f"mount {mount}" for mount in mounts), 'exec "$@"'])
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"], check=False).returncode:
        pytest.skip("This system does not let a process mount a file system of its own.")
    return wrapper


def test_a_read_only_registry_still_predicts(start_server, server):
    model, models = fit(server.client, LINE)["model"], quote(str(server.models_dir))
    wrapper = after_mounting(f"--bind -o ro {models} {models}")
    client = start_server(wrapper, RIDGED_MODELS_DIR=server.models_dir).client
    assert predict(client, model).status_code == 200
    assert "writable" in refusal(client.post("/fit", json=LINE), 403)
    refusal(client.delete(f"/models/{model}"), 403)


def test_a_full_disk_is_a_507_that_leaves_nothing_behind(start_server, tmp_path):
    models, spool = tmp_path / "models", tmp_path / "spool"
    models.mkdir(), spool.mkdir()
    wrapper = after_mounting(
        f"-t tmpfs -o size=600k none {quote(str(models))}",
        f"-t tmpfs -o size=2m none {quote(str(spool))}",
    )
    server = start_server(wrapper, RIDGED_MODELS_DIR=models, TMPDIR=spool)
    client, inside = server.client, Path(f"/proc/{server.pid}/root{models}")
    fit(client, constant("kept", 1))
    client.put("/models/kept/aliases/prod", json={"version": 1}).raise_for_status()
    files = sorted(inside.rglob("*"))

    refusal(client.post("/fit", json=large("big")), 507)
    refusal(client.post("/fit", content=b"1\n" * 2**21, headers={"Content-Type": "text/csv"}), 507)
    assert sorted(inside.rglob("*")) == files
    assert predict(client, "kept").status_code == 200

    with suppress(OSError):
        (inside / "ballast").write_bytes(bytes(2**20))
    refusal(client.post("/fit", json=constant("kept", 2)), 507)
    refusal(client.delete("/models/kept:1"), 409)
    assert client.delete("/models/kept/aliases/prod").json()["previous"] == 1
    refusal(predict(client, "kept@prod"), 404)
    assert client.delete("/models/kept:1").status_code == 204
    (inside / "ballast").unlink()
    assert fit(client, constant("kept", 2))["version"] == 2
