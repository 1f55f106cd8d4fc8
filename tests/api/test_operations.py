"""Health, logs, request ids and settings."""

import os
import signal
import socket
import subprocess
import sys

import pytest
import uvicorn

from app.api.telemetry.metrics import Telemetry
from app.cli.serve import serve
from tests.support.requests import LINE, fit, metric, new_name, predict, refusal
from tests.support.server import ROOT, wait_until


def logged(server, request_id: str) -> dict:
    def find() -> dict | None:
        return next((line for line in server.log() if line.get("request_id") == request_id), None)

    return wait_until(find, "the log line")


def test_each_request_is_logged_under_the_id_in_its_reply(server):
    response = predict(server.client, "absent")
    line = logged(server, response.headers["x-request-id"])
    assert (line["method"], line["path"], line["status"]) == ("POST", "/predict", 404)


def test_a_callers_request_id_is_kept_if_it_is_plain(client):
    for given, kept in (("trace-1", True), ('"} forged', False), ("x" * 65, False)):
        response = client.get("/health", headers={"X-Request-ID": given})
        assert (response.headers["x-request-id"] == given) is kept


def test_a_path_cannot_forge_a_log_line_or_a_metric(server):
    response = server.client.request("PATCH", "/%0A%1B[31m%22")
    assert logged(server, response.headers["x-request-id"])["path"] == '/\n\x1b[31m"'
    assert "\x1b" not in server.log_path.read_text()
    assert metric(server.client, "ridged_requests_total", method="other", route="unmatched") >= 1


def test_predictions_and_fits_are_counted(client):
    def counts() -> list[float]:
        return [
            metric(client, "ridged_requests_total", route="/predict", status="200"),
            metric(client, "ridged_fits_total", lane="quick", outcome="succeeded"),
        ]

    predictions, fits = counts()
    model = fit(client, LINE)["model"]
    for _ in range(3):
        predict(client, model)
    assert counts() == [predictions + 3, fits + 1]
    assert metric(client, "ridged_model_cache_bytes") > 0


def test_predicted_rows_are_counted_by_model_and_logged_by_version(start_server):
    server = start_server()  # The shared one may have met more models than it counts by name.
    client, name = server.client, new_name()
    fitted = client.post("/fit", json={"name": name, "X": {"a": [*range(50)]}, "y": [*range(50)]})
    tensor = {"name": "a", "shape": [2], "datatype": "FP64", "data": [1, 2]}
    csv = {"Content-Type": "text/csv", "Accept": "text/csv"}
    replies = [
        predict(client, name, {"a": [1, 2, 1e6]}),
        client.post(f"/v2/models/{name}/infer", json={"inputs": [tensor]}),
        client.post(
            f"/predict?model={name}", content=b"a\n" + b"10\n" * 99_999 + b"1e6", headers=csv
        ),
    ]
    refusal(predict(client, name, {"b": [1]}), 422)
    assert metric(client, "ridged_predictions_total", model=name) == 100_005
    assert metric(client, "ridged_unusual_rows_total", model=name) == 2
    for reply in (fitted, *replies):
        assert logged(server, reply.headers["x-request-id"])["model"] == f"{name}:1"


def test_the_series_of_models_are_bounded_and_lose_no_count(tmp_path):
    telemetry = Telemetry(tmp_path)
    for number in [*range(3000), 0]:
        telemetry.count_predictions(f"{number:064}", 2, 1)
    lines = telemetry.exposition({}).decode().splitlines()
    counts = [float(line.split()[1]) for line in lines if line.startswith("ridged_predictions_t")]
    assert sorted(counts) == [2] * 99 + [4, 2 * 2900]


def test_a_probe_that_closes_its_half_at_once_still_gets_its_reply(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")


def test_readiness_fails_while_the_registry_is_gone(server):
    away = server.models_dir.rename(server.models_dir.with_name("away"))
    try:
        assert "registry" in refusal(server.client.get("/health"), 503)
        assert server.client.get("/v2/health/ready").status_code == 503
        assert server.client.get("/v2/health/live").json() == {"live": True}
    finally:
        away.rename(server.models_dir)
    assert server.client.get("/health").json()["status"] == "ok"


@pytest.mark.parametrize("variable", ["RIDGED_MEMORY", "RIDGED_DATA_DIR", "RIDGED_PORT"])
def test_a_bad_setting_stops_the_start_and_is_named(variable):
    command = [sys.executable, "-m", "app.cli", "serve"]
    env = os.environ | {variable: "plenty"}
    run = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    assert run.returncode == 2
    assert variable in run.stderr and "Traceback" not in run.stderr


@pytest.mark.parametrize(("flag", "expected"), [(None, 8000), (9000, 9000)])
def test_a_kubernetes_service_named_ridged_does_not_set_the_port(
    flag, expected, tmp_path, monkeypatch
):
    link = "tcp://10.96.0.7:80"
    variables = {"RIDGED_PORT": link, "RIDGED_PORT_80_TCP": link, "RIDGED_SERVICE_PORT": "80"}
    started = {}
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(uvicorn, "run", lambda _, **options: started.update(options))
    serve(port=flag, models_dir=tmp_path)
    assert started["port"] == expected
