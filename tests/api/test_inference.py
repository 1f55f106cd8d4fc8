"""The Open Inference Protocol, by hand and through the real clients."""

import json
import subprocess

import numpy as np
import pytest

from tests.support.requests import LINE, fit
from tests.support.server import ROOT

CLIENTS_PYTHON = ROOT / ".venv-clients/bin/python"
FLATS = {
    "X": {"area": [40, 55, 70, 85, 100, 120], "floor": ["ground", "Étage"] * 3},
    "y": ["cheap", "très cher"] * 3,
    "alpha": 0.1,
}


@pytest.fixture(scope="module")
def served(start_module_server):
    server = start_module_server()
    fit(server.client, {"name": "line", **LINE})
    fit(server.client, {"name": "flats", **FLATS})
    fit(server.client, {"name": "pair", **LINE, "y": [[10, 0], [11, 2], [12, 4]]})
    server.client.put("/models/line/aliases/prod", json={"version": 1})
    return server


def tensor(data, shape, datatype="FP64", name="x") -> dict:
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


def infer_binary(client, description: dict, data: bytes, size: int | None = None):
    sized = description | {"parameters": {"binary_data_size": len(data) if size is None else size}}
    head = json.dumps({"inputs": [sized], "parameters": {"binary_data_output": True}}).encode()
    headers = {"Inference-Header-Content-Length": str(len(head))}
    return client.post("/v2/models/line/infer", content=head + data, headers=headers)


def error_of(response, status: int) -> str:
    assert (response.status_code, response.headers["content-type"]) == (status, "application/json")
    assert list(response.json()) == ["error"]
    return response.json()["error"]


@pytest.mark.parametrize("which", ["triton", "kserve"])
def test_a_real_client_works_on_its_defaults(served, which):
    if not CLIENTS_PYTHON.exists():
        pytest.skip("`make test` installs the clients into .venv-clients.")
    command = [CLIENTS_PYTHON, "-P", ROOT / "tests/support/inference_clients.py", which, served.url]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    seen = json.loads(run.stdout.splitlines()[-1])
    assert (seen["health"], seen["ready"]) == ([True, True], [True, False])
    assert seen["binary"] == seen["json"] == pytest.approx([37 / 3, 43 / 3])
    assert seen["labels"] == ["cheap", "très cher"]
    if which == "triton":
        assert (seen["server"], seen["id"]) == ("ridged", "7")
        assert seen["inputs"] == [{"name": "input", "datatype": "FP64", "shape": [-1, 1]}]
        assert "no model named 'absent'" in seen["failure"]


def test_metadata_describes_a_table_model_by_column(served):
    assert served.client.get("/v2/").json()["extensions"] == ["binary_tensor_data"]
    assert served.client.get("/v2/models/flats/versions/1").json() == {
        "name": "flats",
        "platform": "ridged",
        "versions": ["1"],
        "inputs": [
            {"name": "area", "datatype": "FP64", "shape": [-1]},
            {"name": "floor", "datatype": "BYTES", "shape": [-1]},
        ],
        "outputs": [
            {"name": "predictions", "datatype": "BYTES", "shape": [-1]},
            {"name": "scores", "datatype": "FP64", "shape": [-1]},
            {"name": "probabilities", "datatype": "FP64", "shape": [-1, 2]},
        ],
    }


@pytest.mark.parametrize("path", ["line", "line@prod", "line/versions/1", "line/versions/prod"])
@pytest.mark.parametrize("data", [[3, 6], [[3], [6]]], ids=["flat", "nested"])
def test_infer_answers_as_predict_does(served, path, data):
    body = {"inputs": [tensor(data, [2, 1])], "parameters": {"interval": 0.5}, "unknown": 1}
    reply = served.client.post(f"/v2/models/{path}/infer", json=body).json()
    plain = {"model": "line", "X": [[3], [6]], "interval": 0.5}
    expected = served.client.post("/predict", json=plain).json()
    assert (reply["model_name"], reply["model_version"]) == ("line", "1")
    outputs = {output["name"]: output["data"] for output in reply["outputs"]}
    assert outputs == {name: expected[name] for name in ("predictions", "lower", "upper")}


@pytest.mark.parametrize(
    ("model", "X", "parameters", "shapes"),
    [
        ("pair", {"x0": [1, 1e6]}, {"quantiles": [0.1, 0.5, 0.9]}, {"quantiles": [2, 3, 2]}),
        ("line", {"x0": [1, 1e6]}, {"unusual": True}, {"unusual": [2]}),
        ("coin", {"a": [0, 3]}, {"threshold": 0}, {"scores": [2], "probabilities": [2, 2]}),
    ],
)
def test_parameters_ask_for_the_outputs_of_predict(served, model, X, parameters, shapes):
    client = served.client
    fit(client, {"name": "coin", "X": {"a": [0, 1, 2, 3] * 5}, "y": list("hhtt") * 5})
    inputs = [tensor(cells, [2], name=name) for name, cells in X.items()]
    body = {"inputs": inputs, "parameters": parameters}
    outputs = client.post(f"/v2/models/{model}/infer", json=body).json()["outputs"]
    expected = client.post("/predict", json={"model": model, "X": X, **parameters}).json()
    assert {output["name"]: output["shape"] for output in outputs[1:]} == shapes
    for output in outputs:
        assert output["data"] == np.ravel(expected[output["name"]]).tolist()
        assert (output["datatype"] == "BOOL") == (output["name"] == "unusual")
    assert "threshold" not in parameters or outputs[0]["data"] == ["t", "t"]


def test_several_targets_come_row_major(served):
    reply = served.client.post("/v2/models/pair/infer", json={"inputs": [tensor([1, 4], [2, 1])]})
    (output,) = reply.json()["outputs"]
    assert (output["shape"], output["data"]) == ([2, 2], pytest.approx([11, 2, 13, 6]))


def test_a_large_binary_tensor_comes_back_binary(served):
    x = np.arange(100_000, dtype="<f4")
    response = infer_binary(served.client, tensor(None, [len(x), 1], "FP32"), x.tobytes())
    split = int(response.headers["inference-header-content-length"])
    answered = np.frombuffer(response.content[split:], "<f8")
    np.testing.assert_allclose(answered, 31 / 3 + 2 / 3 * x.astype(float))


@pytest.mark.parametrize(
    "inputs",
    [
        [],
        [tensor([1, 2], [1, 1])],
        [tensor([1, 2], [1, 2])],
        [tensor([[1], [2, 3]], [3, 1])],
        [tensor(["1"], [1, 1])],
        [tensor([None], [1, 1])],
        [tensor([], [0, 1])],
        [tensor([], [0], name="x0")],
        [tensor([1], [1, 1, 1])],
        [tensor([1], [1, 1], "BF16")],
        [tensor([1], [1], name="x0")] * 2,
        [tensor([1], [1], name="x0"), tensor([1, 2], [2], name="x1")],
    ],
)
def test_wrong_tensors_are_refused(served, inputs):
    error_of(served.client.post("/v2/models/line/infer", json={"inputs": inputs}), 422)


def test_wrong_binary_data_is_refused(served):
    client, one = served.client, tensor(None, [1, 1])
    assert "finite" in error_of(infer_binary(client, one, np.float64("nan").tobytes()), 422)
    assert "whole" in error_of(infer_binary(client, one, b"1234567"), 422)
    assert "binary_data_size" in error_of(infer_binary(client, one, bytes(8), size=16), 422)
    error_of(infer_binary(client, tensor(None, [1], "BYTES"), b"\xff\0\0\0a"), 422)
    for length in ("-1", "99", "many"):
        headers = {"Inference-Header-Content-Length": length}
        error_of(client.post("/v2/models/line/infer", content=b"{}", headers=headers), 400)


def test_every_failure_has_the_protocols_form(served):
    error_of(served.client.get("/v2/models/absent"), 404)
    error_of(served.client.get("/v2/nowhere"), 404)
    error_of(served.client.get("/v2/models/line/infer"), 405)
    error_of(served.client.get("/v2", headers={"Host": "elsewhere.example"}), 403)
