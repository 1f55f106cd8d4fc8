"""Calls a server with another project's client, and prints what came back as JSON.

Run by the interpreter in .venv-clients, as `python inference_clients.py triton|kserve URL`.
"""

import asyncio
import json
import sys

import numpy as np

MATRIX = np.array([[3.0], [6.0]])
AREA = np.array([60.0, 90.0], np.float32)
FLOOR = np.array(["ground", "Étage"], object)


def triton(url: str) -> dict:
    import tritonclient.http as http
    from tritonclient.utils import InferenceServerException, np_to_triton_dtype

    def tensor(name: str, values: np.ndarray, **settings) -> http.InferInput:
        described = http.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
        return described.set_data_from_numpy(values, **settings)

    client = http.InferenceServerClient(url.removeprefix("http://"))
    result = client.infer(
        "line",
        [tensor("anything", MATRIX)],
        request_id="7",
        request_compression_algorithm="deflate",
    )
    as_json = client.infer(
        "line",
        [tensor("x", MATRIX.astype(np.int32), binary_data=False)],
        model_version="1",
        outputs=[http.InferRequestedOutput("predictions", binary_data=False)],
        request_compression_algorithm="gzip",
    )
    labels = client.infer("flats", [tensor("floor", FLOOR), tensor("area", AREA)])
    try:
        client.infer("absent", [tensor("x", MATRIX)])
    except InferenceServerException as error:
        failure = error.message()
    return {
        "health": [client.is_server_live(), client.is_server_ready()],
        "ready": [client.is_model_ready("line"), client.is_model_ready("absent")],
        "server": client.get_server_metadata()["name"],
        "inputs": client.get_model_metadata("line")["inputs"],
        "id": result.get_response()["id"],
        "binary": result.as_numpy("predictions").tolist(),
        "json": as_json.as_numpy("predictions").tolist(),
        "labels": [label.decode() for label in labels.as_numpy("predictions")],
        "failure": failure,
    }


async def kserve(url: str) -> dict:
    from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

    client = InferenceRESTClient(RESTConfig(protocol="v2"))

    async def infer(model: str, tensors: list[tuple], binary: bool) -> list:
        inputs = [InferInput(name, list(values.shape), kind) for name, kind, values in tensors]
        for described, (_, _, values) in zip(inputs, tensors, strict=True):
            described.set_data_from_numpy(values, binary_data=binary)
        request = InferRequest(
            model, inputs, request_id="7", parameters={"binary_data_output": binary}
        )
        response = await client.infer(url, request, model_name=model)
        return response.outputs[0].as_numpy().tolist()

    columns = [("floor", "BYTES", FLOOR), ("area", "FP32", AREA)]
    return {
        "health": [await client.is_server_live(url), await client.is_server_ready(url)],
        "ready": [await client.is_model_ready(url, name) for name in ("line", "absent")],
        "binary": await infer("line", [("x", "FP64", MATRIX)], binary=True),
        "json": await infer("line", [("x", "FP64", MATRIX)], binary=False),
        "labels": await infer("flats", columns, binary=False),
    }


if __name__ == "__main__":
    _, which, address = sys.argv
    print(json.dumps(triton(address) if which == "triton" else asyncio.run(kserve(address))))
