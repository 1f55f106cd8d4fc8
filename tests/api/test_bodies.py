"""Every way to send rows, every way to get them back, and the limits on both."""

import csv
import gzip
import io
import json
import socket
import zlib

import numpy as np
import pyarrow as pa
import pytest

from tests.support.requests import LINE, as_csv, fit, new_name, predict, refusal
from tests.support.server import wait_until

CSV = {"Content-Type": "text/csv"}
JSON = {"Content-Type": "application/json"}
GZIP = {"Content-Encoding": "gzip"}
DEFLATE = {"Content-Encoding": "deflate"}
OPTIONS = {"target": "y", "alpha": 2, "features": ["a", "b"], "types": {"b": "category"}}
TEXT_OPTIONS = OPTIONS | {"types": json.dumps(OPTIONS["types"])}


def table(n: int) -> dict:
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=n), rng.integers(3, size=n)
    y = a + b**2 + rng.normal(size=n)
    return {"a": a.tolist(), "b": b.tolist(), "other": list(range(n)), "y": y.tolist()}


@pytest.fixture(scope="module")
def model(client) -> str:
    return fit(client, {"X": table(50), **OPTIONS})["model"]


@pytest.mark.parametrize("n_rows", [50, 60_000], ids=["held in memory", "spooled"])
def test_every_kind_of_body_gives_the_same_model(server, n_rows):
    client, columns = server.client, table(n_rows)
    text, document = as_csv(columns), json.dumps({"X": columns, **OPTIONS}).encode()
    packed = gzip.compress(text[:100], 1) + gzip.compress(text[100:], 1)
    form = client.build_request("POST", "/", files={"file": ("t.csv", text)}, data=TEXT_OPTIONS)
    form_type = {"Content-Type": form.headers["content-type"]}
    ways = [
        {"content": document, "headers": JSON},
        {"content": gzip.compress(document, 1), "headers": JSON | GZIP},
        {"content": zlib.compress(document, 1), "headers": JSON | DEFLATE},
        {"content": text, "headers": CSV, "params": TEXT_OPTIONS},
        {"content": iter([text[:7], text[7:]]), "headers": CSV, "params": TEXT_OPTIONS},
        {"content": packed, "headers": CSV | GZIP, "params": TEXT_OPTIONS},
        {"files": {"file": ("t.csv", text)}, "data": TEXT_OPTIONS},
        {"files": {"file": ("t.csv", text)}, "data": TEXT_OPTIONS | {"kernel": "", "cv": ""}},
        {"files": {"file": ("T.CSV.GZ", packed)}, "data": TEXT_OPTIONS},
        {"content": gzip.compress(form.read(), 1), "headers": form_type | GZIP},
    ]
    records = [client.post("/fit", **way).raise_for_status().json() for way in ways]
    assert len(records[0]["coefficients"]) == 4
    for record in records:
        assert record["coefficients"] == pytest.approx(records[0]["coefficients"], rel=1e-9)
    assert not list(server.temporary.glob("*/*/*"))


def test_weights_may_be_a_repeated_key(client):
    options = {"target": "y", "alpha": 1, "standardize": False, "sample_weight": [1, 1, 2]}
    file = {"file": ("t.csv", b"x,y\n0,0\n1,1\n2,4\n")}
    record = client.post("/fit", files=file, data=options).json()
    assert record["coefficients"] == pytest.approx([23 / 15])
    too_few = client.post("/fit", files=file, data=options | {"sample_weight": [1, 1]})
    assert "`sample_weight`" in refusal(too_few, 422)


@pytest.mark.parametrize(
    ("status", "arguments"),
    [
        (400, {"content": b'{"X": [[1]', "headers": JSON}),
        (400, {"content": b'{"X": [[NaN]], "y": [1]}', "headers": JSON}),
        (400, {"content": b"[" * 100_000, "headers": JSON}),
        (400, {"content": b"not gzip", "headers": JSON | GZIP}),
        (400, {"content": gzip.compress(b"{}")[:-4], "headers": JSON | GZIP}),
        (400, {"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}),
        (
            400,
            {"content": b"--b\r\n", "headers": {"Content-Type": "multipart/form-data; boundary=b"}},
        ),
        (413, {"files": {"data": ("t.csv", b"1," * 2**20)}}),
        (400, {"content": zlib.compress(b"{}")[:-2], "headers": JSON | DEFLATE}),
        (415, {"content": b"{}", "headers": JSON | {"Content-Encoding": "br"}}),
        (415, {"data": {"X": "1"}}),
        (415, {"files": {"file": ("t.pdf", b"%PDF")}}),
        (422, {}),
        (422, {"files": {"file": (None, b"a,y\n1,2\n")}}),
        (422, {"files": [("file", ("a.csv", b"y\n1\n")), ("file", ("b.csv", b"y\n2\n"))]}),
        (422, {"json": LINE, "params": {"alpha": 2}}),
        (
            422,
            {"content": b"a,y\n1,2\n", "headers": CSV, "params": {"types": "[" * 999 + "]" * 999}},
        ),
    ],
)
def test_a_bad_body_is_refused(client, status, arguments):
    refusal(client.post("/fit", **arguments), status)


def test_columns_are_offered_before_a_fit(client):
    file = {"file": ("t.csv", b"size;sold;colour\n1,5;2024-01-31;red\n2,5;2024-02-01;red\n")}
    assert client.post("/columns", files=file).json()["columns"] == [
        {"name": "size", "type": "number"},
        {"name": "sold", "type": "date"},
        {"name": "colour", "type": "category"},
    ]


def test_a_csv_reply_keeps_columns_and_runs_no_formula(client, model):
    rows = [{"note": "=1+1", "a": 0.5, "b": 1}, {"note": "plain", "a": 1.5, "b": 9}]
    body = {"model": model, "X": rows, "interval": 0.5}
    expected = client.post("/predict", json=body).json()
    response = client.post("/predict", json=body | {"keep": "note"}, headers={"Accept": "text/csv"})
    header, *lines = csv.reader(io.StringIO(response.text))
    assert header == ["note", "prediction", "lower", "upper"]
    assert [line[0] for line in lines] == ["'=1+1", "plain"]
    assert [float(line[1]) for line in lines] == expected["predictions"]
    assert response.headers["ridged-model"] == model
    assert json.loads(response.headers["ridged-warnings"]) == expected["warnings"] != []
    assert "`keep`" in refusal(client.post("/predict", json=body | {"keep": "note"}), 422)


@pytest.mark.parametrize(
    ("kind", "read"), [("stream", pa.ipc.open_stream), ("file", pa.ipc.open_file)]
)
def test_an_arrow_reply_has_a_column_for_each_class(client, kind, read):
    labels = {"X": [[0], [1], [5], [6], [10], [11]], "y": list("aabbcc"), "alpha": 1}
    body = {"model": fit(client, labels)["model"], "X": [[0], [11]]}
    accept = {"Accept": f"application/json;q=0.5, application/vnd.apache.arrow.{kind}"}
    reply = read(client.post("/predict", json=body, headers=accept).content).read_all()
    assert reply.column_names == [
        "prediction",
        *(f"{output}_{label}" for output in ("score", "probability") for label in "abc"),
    ]
    assert reply["prediction"].to_pylist() == ["a", "c"]


class TestLimits:
    @pytest.fixture(scope="class")
    @staticmethod
    def limited(start_module_server):
        limits = {
            "RIDGED_MAX_JSON": 1000,
            "RIDGED_MAX_UPLOAD": "1MiB",
            "RIDGED_UPLOAD_TIMEOUT": 0.5,
        }
        return start_module_server(**limits)

    def send_head(self, server, length: int, start: bytes = b"") -> bytes:
        """The reply to an upload that announces `length` bytes and stalls after `start`."""
        head = b"POST /fit HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/csv\r\n"
        with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
            connection.sendall(head + b"Content-Length: %d\r\n\r\n" % length + start)
            return connection.recv(4096)

    def test_the_limit_is_exact(self, limited):
        body = json.dumps({"name": new_name(), **LINE}).encode()
        created = limited.client.post("/fit", content=body.ljust(1000), headers=JSON)
        assert predict(limited.client, created.json()["model"]).status_code == 200
        over = limited.client.post("/fit", content=body.ljust(1001), headers=JSON)
        assert "RIDGED_MAX_JSON" in refusal(over, 413)

    def test_sizes_count_after_decompression(self, limited):
        bomb = gzip.compress(b"0" * 2**23)
        for arguments in (
            {"content": bomb, "headers": CSV | GZIP},
            {"files": {"file": ("t.csv.gz", bomb)}},
        ):
            assert "RIDGED_MAX_UPLOAD" in refusal(limited.client.post("/fit", **arguments), 413)
        assert not list(limited.temporary.glob("*/*/*"))

    def test_an_announced_excess_is_refused_before_it_is_sent(self, limited):
        assert self.send_head(limited, 2**40).startswith(b"HTTP/1.1 413")

    @pytest.mark.parametrize(("length", "sent"), [(100, 10), (900_000, 500_000)])
    def test_a_stalled_upload_is_dropped(self, limited, length, sent):
        assert self.send_head(limited, length, b"1" * sent).startswith(b"HTTP/1.1 408")
        wait_until(lambda: not list(limited.temporary.glob("*/*/*")), "the spool to go")
