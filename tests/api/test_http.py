"""HTTP as clients and proxies really speak it."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress

import pytest

from tests.support.requests import ASYNC, LINE, fit, refusal

KEY = "sesame"
UPGRADE = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
PROXY = {"X-Forwarded-Proto": "https", "X-Forwarded-Prefix": "/ml/", "Host": "example.test"}


@pytest.fixture(scope="module")
def served(start_module_server):
    server = start_module_server(RIDGED_API_KEY=KEY, RIDGED_UPLOAD_TIMEOUT=1)
    fit(server.client, {"name": "line", **LINE})
    return server


@pytest.fixture
def connection(served):
    with socket.create_connection(("127.0.0.1", served.port), timeout=60) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield connection


def until_closed(connection) -> bytes:
    received = b""
    with suppress(ConnectionResetError):
        while chunk := connection.recv(4096):
            received += chunk
    return received


def prediction_request(x: int, headers: bytes, chunked: bool = False) -> bytes:
    body = b'{"model": "line", "X": [[%d]]}' % x
    head = b"POST /predict HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer sesame\r\n" + headers
    if chunked:
        return head + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)
    return head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


@pytest.mark.parametrize("piece", [10_000, 97, 13])
def test_an_offer_to_upgrade_is_ignored_however_the_bytes_arrive(connection, piece):
    sent = b"".join(
        [
            prediction_request(1, UPGRADE),
            prediction_request(4, UPGRADE, chunked=True),
            prediction_request(7, b"Connection: close, upgrade\r\nUpgrade: websocket\r\n"),
        ]
    )
    for start in range(0, len(sent), piece):
        connection.sendall(sent[start : start + piece])
        time.sleep(0.001)
    replies = until_closed(connection).split(b"HTTP/1.1 ")[1:]
    answers = [json.loads(reply.partition(b"\r\n\r\n")[2])["predictions"][0] for reply in replies]
    assert answers == pytest.approx([11, 13, 15])


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH.")
def test_curl_can_post_while_it_asks_for_http2(served):
    body = json.dumps({"model": "line", "X": [[4]]})
    curl = ["curl", "--silent", "--http2", "--oauth2-bearer", KEY, "--json", body]
    reply = json.loads(subprocess.check_output([*curl, f"{served.url}/predict"]))
    assert reply["predictions"] == pytest.approx([13])


def test_headers_that_keep_dripping_are_timed_out(connection):
    connection.sendall(b"GET /health HTTP/1.1\r\n")
    connection.settimeout(0.1)
    for _ in range(300):
        with suppress(TimeoutError):
            reply = connection.recv(4096)
            break
        connection.sendall(b"X-Drip: 1\r\n")
    assert reply.startswith(b"HTTP/1.1 408") and b"RIDGED_UPLOAD_TIMEOUT" in reply


def test_headers_that_came_in_pieces_do_not_time_a_later_request_out(connection):
    for piece in (b"GET /health HT", b"TP/1.1\r\nHost: localhost\r\n\r\n"):
        connection.sendall(piece)
        time.sleep(0.1)
    time.sleep(1.1)
    connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
    assert until_closed(connection).count(b"HTTP/1.1 200") == 2


@pytest.mark.parametrize(
    ("sent", "status"),
    [(b"GET / HTTP/1.1\r\nCookie: " + b"a" * 2**20, b"431"), (b"hello\r\n", b"400")],
    ids=["endless headers", "not HTTP"],
)
def test_a_wrong_head_is_a_problem(connection, sent, status):
    connection.sendall(sent)
    head, _, body = until_closed(connection).partition(b"\r\n\r\n")
    assert head.split()[1] == status and json.loads(body)["status"] == int(status)


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("*/*", "application/json"),
        ("text/*", "text/csv"),
        ("application/*", "application/json"),
        ("text/csv, */*", "text/csv"),
        ("*/*, TEXT/CSV; charset=utf-8", "text/csv"),
        ("text/csv, application/json", "text/csv"),
        ("text/csv;q=0.5, */*", "application/json"),
        ("application/json;q=0, */*", "text/csv"),
        ("text/*, text/csv;q=0", "application/json"),
        ("text/html, image/gif, *; q=.2, */*; q=.2", "application/json"),
        ("text/csv;q=high", "application/json"),
    ],
)
def test_the_reply_is_of_the_best_liked_type(served, accept, expected):
    body = {"model": "line", "X": [[3]]}
    reply = served.client.post("/predict", json=body, headers={"Accept": accept})
    assert reply.raise_for_status().headers["content-type"].partition(";")[0] == expected


def test_allow_names_every_method_of_a_path(served):
    for template, operations in served.client.get("/openapi.json").json()["paths"].items():
        reply = served.client.patch(template.replace("{", "").replace("}", ""))
        assert reply.status_code == 405
        assert reply.headers["allow"] == ", ".join(sorted(operations)).upper()


def test_addresses_in_replies_hold_behind_a_proxy(served):
    client = served.client

    def followed(reply) -> str:
        return str(reply.url.copy_with(scheme="https").join(reply.headers["location"]))

    origin = served.url.replace("http", "https")
    moved = client.post("/predict/?model=a%20b", headers=PROXY)
    assert (moved.status_code, followed(moved)) == (307, f"{origin}/ml/predict?model=a%20b")
    assert followed(client.get("/models/line:1/")) == f"{origin}/models/line:1"
    created = client.post("/fit", json={"name": "behind", **LINE}, headers=PROXY)
    assert followed(created) == f"{origin}/ml/models/behind:1"
    job = client.post("/fit", json=LINE, headers=PROXY | ASYNC)
    assert followed(job) == f"{origin}/ml/jobs/{job.json()['id']}"
    assert client.get("/openapi.json", headers=PROXY).json()["servers"] == [{"url": "/ml"}]
    assert "servers" not in client.get("/openapi.json").json()
    report = client.get("/models/line/report", headers=PROXY).text
    assert "curl https://example.test/ml/predict" in report
    refusal(client.get("/nowhere/"), 404)


@pytest.mark.parametrize("prefix", ["//elsewhere.test", "https://elsewhere.test", "/\\x", "/a b"])
def test_a_prefix_that_is_not_a_path_is_ignored(served, prefix):
    reply = served.client.get("/models/", headers={"X-Forwarded-Prefix": prefix})
    assert reply.headers["location"] == "/models"
