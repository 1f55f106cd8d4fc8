"""Jobs, queues, idempotency, and workers that die."""

import json
import os
import random
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.support.requests import (
    ASYNC,
    LINE,
    await_job,
    endless,
    fit,
    metric,
    new_name,
    predict,
    refusal,
    start_job,
)
from tests.support.server import is_running, wait_until


@pytest.fixture(scope="module")
def narrow(start_module_server):
    """A server that runs one heavy fit at a time, and lets one more wait."""
    return start_module_server(RIDGED_MAX_FITS=1, RIDGED_MAX_QUEUE=1)


def busy_worker(server) -> psutil.Process:
    """The worker that has booked memory, once there is one."""
    booking = wait_until(lambda: next(server.temporary.glob("*/[0-9]*-*"), None), "a busy worker")
    return psutil.Process(int(booking.name.partition("-")[0]))


def test_a_job_ends_in_a_model(client):
    name = new_name()
    accepted = client.post("/fit", json={"name": name, **LINE}, headers=ASYNC)
    assert accepted.status_code == 202
    assert accepted.headers["location"] == f"/jobs/{accepted.json()['id']}"
    job = await_job(client, accepted.headers["location"], "succeeded")
    done = {"stage": "done", "progress": 1, "model": f"{name}:1", "error": None}
    assert job == {"id": accepted.json()["id"], "status": "succeeded", **done}
    assert client.delete(accepted.headers["location"]).json() == job
    assert predict(client, job["model"]).status_code == 200


def test_a_failed_job_holds_the_error_that_a_waiting_client_gets(client):
    body = {"X": [{"a": 1}, {"a": 2}], "target": "missing"}
    job = await_job(client, start_job(client, body), "failed")
    assert job["error"] == client.post("/fit", json=body).json()
    refusal(client.post("/fit", json={**LINE, "alhpa": 1}, headers=ASYNC), 422)


@pytest.mark.parametrize("job_id", ["0" * 32, "nope", "..%2Fx"])
def test_an_unknown_job_is_not_found(client, job_id):
    refusal(client.get(f"/jobs/{job_id}"), 404)
    refusal(client.delete(f"/jobs/{job_id}"), 404)


def test_heavy_fits_queue_and_small_work_passes_them(narrow):
    client = narrow.client
    running = start_job(client, endless("first"))
    await_job(client, running, "running")
    queued = start_job(client, endless("second"))
    full = client.post("/fit", json=endless("third"), headers=ASYNC)
    refusal(full, 503)
    assert int(full.headers["retry-after"]) > 0

    assert predict(client, fit(client, LINE)["model"]).status_code == 200
    assert client.get(queued).json()["status"] == "queued"

    worker = busy_worker(narrow)
    niceness = [os.getpriority(os.PRIO_PROCESS, thread.id) for thread in worker.threads()]
    assert min(niceness) > psutil.Process(narrow.pid).nice()
    for location in (queued, running):
        assert client.delete(location).json()["status"] == "cancelled"
    assert not is_running(worker)
    refusal(client.get("/models/first"), 404)
    assert not list((narrow.models_dir / ".staging").iterdir())


@pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="It needs cores to choose."
)
def test_a_long_fit_leaves_a_core_to_a_stream_of_predictions_while_that_lasts(narrow):
    body = json.dumps({"model": fit(narrow.client, LINE)["model"], "X": [[3]]}).encode()
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n" % len(body)
    location = start_job(narrow.client, endless("long"))
    worker = busy_worker(narrow)
    cores = os.sched_getaffinity(0)

    def cores_of_the_fit() -> set[int]:
        return set().union(*(os.sched_getaffinity(thread.id) for thread in worker.threads()))

    assert cores_of_the_fit() == cores

    def gave_way_to_a_burst() -> bool:
        with socket.create_connection(("127.0.0.1", narrow.port), timeout=60) as connection:
            last = head + b"Connection: close\r\n\r\n" + body
            connection.sendall((head + b"\r\n" + body) * 199 + last)
            with connection.makefile("rb") as replies:
                assert replies.read().count(b"HTTP/1.1 200") == 200
        return len(cores_of_the_fit()) == len(cores) - 1

    wait_until(gave_way_to_a_burst, "the fit to give way")
    assert os.sched_getscheduler(worker.pid) == os.SCHED_OTHER  # Which always gets its share.
    wait_until(lambda: cores_of_the_fit() == cores, "the fit to get its core back")
    narrow.client.delete(location)
    await_job(narrow.client, location, "cancelled")


def test_small_fits_that_turn_out_slow_leave_the_quick_lane(narrow):
    client, rng = narrow.client, random.Random(0)
    words = ["".join(rng.choices("abcdefghijklmnop", k=6)) for _ in range(5000)]
    notes = [" ".join(rng.choices(words, k=8)) for _ in range(3000)]
    table = {"X": {"note": notes}, "y": [f"class {row % 100}" for row in range(3000)]}
    blocker = start_job(client, endless("blocker"))
    await_job(client, blocker, "running")
    slow = [start_job(client, table) for _ in range(3)]
    assert metric(client, "ridged_tasks", lane="quick") == 3

    fit(client, LINE)
    for location in slow:
        await_job(client, location, "running")
        wait_until(lambda at=location: client.get(at).json()["stage"] == "queued", "the heavy lane")
    for location in (*slow, blocker):
        assert client.delete(location).json()["status"] == "cancelled"


def test_a_fit_stops_when_its_client_leaves(narrow):
    before = metric(narrow.client, "ridged_fits_total", outcome="cancelled")
    with pytest.raises(httpx.ReadTimeout):
        narrow.client.post("/fit", json=endless("left"), timeout=1)
    wait_until(
        lambda: metric(narrow.client, "ridged_fits_total", outcome="cancelled") == before + 1,
        "the fit to be cancelled",
    )
    assert metric(narrow.client, "ridged_memory_reserved_bytes") == 0
    refusal(narrow.client.get("/models/left"), 404)


def test_a_killed_worker_fails_its_own_request_alone(narrow):
    client = narrow.client
    with ThreadPoolExecutor() as threads:
        doomed = threads.submit(client.post, "/fit", json=endless("doomed"))
        worker = busy_worker(narrow)
        waiting = start_job(client, {"name": "bystander", **LINE, "kernel": "linear"})
        worker.kill()
        assert "worker" in refusal(doomed.result(), 503)
    assert await_job(client, waiting, "succeeded")["model"] == "bystander:1"
    refusal(client.get("/models/doomed"), 404)


def test_killed_idle_workers_fail_nothing(narrow):
    fit(narrow.client, LINE)
    for worker in narrow.fit_workers():
        worker.kill()
    fit(narrow.client, LINE)


def test_replicas_answer_for_each_others_jobs_and_settle_a_dead_ones(start_server):
    first = start_server()
    cancelled, orphaned = (start_job(first.client, endless(name)) for name in ("a", "b"))
    for location in (cancelled, orphaned):
        await_job(first.client, location, "running")

    second = start_server(RIDGED_MODELS_DIR=first.models_dir).client
    assert second.delete(cancelled).json()["status"] == "cancelled"
    assert second.get(orphaned).json()["status"] == "running"

    workers = first.fit_workers()
    first.process.send_signal(signal.SIGKILL)
    assert await_job(second, orphaned, "failed")["error"]["status"] == 503
    wait_until(lambda: not any(map(is_running, workers)), "workers to die with their parent")


def test_shutdown_tells_every_waiting_client_and_job(start_server):
    server = start_server()
    location = start_job(server.client, endless("job"))
    with ThreadPoolExecutor() as threads, httpx.Client(timeout=60, trust_env=False) as other:
        waiting = threads.submit(other.post, f"{server.url}/fit", json=endless("waiting"))
        wait_until(lambda: metric(server.client, "ridged_tasks", lane="heavy") == 2, "both fits")
        workers = server.fit_workers()
        assert server.stop() == 0
        refusal(waiting.result(), 503)
    assert not any(map(is_running, workers))
    assert '"failed"' in (server.models_dir / f".{location[1:]}.json").read_text()
    assert not list((server.models_dir / ".staging").iterdir())


class TestIdempotency:
    def test_concurrent_repeats_make_one_version(self, client):
        name, key = new_name(), {"Idempotency-Key": new_name()}
        with ThreadPoolExecutor(6) as threads:
            records = list(
                threads.map(lambda _: fit(client, {"name": name, **LINE}, headers=key), range(6))
            )
        assert records == [client.get(f"/models/{name}").json()] * 6
        assert records[0]["version"] == 1

    def test_a_repeat_may_ask_for_a_job(self, client):
        key = {"Idempotency-Key": new_name()}
        location = start_job(client, LINE, **key)
        assert start_job(client, LINE, **key) == location
        assert fit(client, LINE, headers=key)["model"] == client.get(location).json()["model"]

    def test_a_repeat_answers_as_at_first_and_stores_nothing_once_the_model_is_gone(self, client):
        body, key = {"name": new_name(), **LINE}, {"Idempotency-Key": new_name()}
        first = fit(client, body, headers=key)
        client.delete(f"/models/{first['model']}").raise_for_status()
        assert fit(client, body, headers=key) == first
        refusal(client.get(f"/models/{first['name']}"), 404)

    def test_a_form_repeats_whatever_its_boundary(self, client):
        form = {"files": {"file": ("t.csv", b"x,y\n0,1\n1,2\n2,2\n")}, "data": {"target": "y"}}
        key = {"Idempotency-Key": new_name()}
        first, second = (client.post("/fit", headers=key, **form).json() for _ in range(2))
        assert first["model"] == second["model"]

    def test_a_key_cannot_be_reused_for_another_request(self, client):
        key = {"Idempotency-Key": new_name()}
        fit(client, LINE, headers=key)
        reused = client.post("/fit", json=LINE | {"alpha": 2}, headers=key)
        assert "Idempotency-Key" in refusal(reused, 422)

    def test_a_failure_does_not_use_the_key_up(self, client):
        key = {"Idempotency-Key": new_name()}
        refusal(client.post("/fit", json={"X": [{"a": 1}], "target": "b"}, headers=key), 422)
        fit(client, LINE, headers=key)
