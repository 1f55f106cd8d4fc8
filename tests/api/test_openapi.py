"""The OpenAPI document is true: its examples run, and generated requests get documented replies."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support.requests import ASYNC, LINE, fit

KNOWN = {"ref": "line", "name": "line", "version": "1"}
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


@pytest.fixture(scope="module")
def served(start_module_server):
    server = start_module_server()
    fit(server.client, {"name": "line", **LINE})
    return server


@pytest.fixture(scope="module")
def schema(served):
    return schemathesis.openapi.from_url(f"{served.url}/openapi.json")


def test_the_examples_run_and_their_replies_fit_the_schema(served, schema):
    paths = served.client.get("/openapi.json").json()["paths"]

    def check(method: str, path: str, body=None, headers=None, **parameters) -> dict:
        sent = {} if body is None else {"body": body, "media_type": "application/json"}
        case = schema[path][method].Case(path_parameters=parameters, headers=headers, **sent)
        response = case.call_and_validate(checks=CHECKS)
        assert response.status_code < 300, response.text
        return response.json()

    def examples(path: str) -> list[dict]:
        listed = paths[path]["post"]["requestBody"]["content"]["application/json"]["examples"]
        return [example["value"] for example in listed.values()]

    others = [
        LINE | {"y": ["a", "b", "c"]},
        LINE | {"y": [[1, 2], [3, 4], [5, 7]], "basis": "polynomial", "basis_degree": 2},
        LINE | {"cv": "none", "solver": "gd"},
    ]
    for body in examples("/fit") + others:
        ref = check("POST", "/fit", body)["model"]
        for view in ("", "/coefficients", "/diagnostics"):
            check("GET", f"/models/{{ref}}{view}", ref=ref)
        check("GET", "/v2/models/{name}", name=ref)
        check("POST", "/predict", {"model": ref, "X": body["X"]})
    for body in examples("/predict"):
        check("POST", "/predict", body)
    for body in examples("/evaluate"):
        check("POST", "/evaluate", body)
    for path in ("/models/{ref}/drift", "/models/{ref}/update"):
        for body in examples(path):
            check("POST", path, body, ref="line")
    check("GET", "/jobs/{id}", id=check("POST", "/fit", LINE, ASYNC)["id"])
    check("PUT", "/models/{name}/aliases/{alias}", {"version": 1}, name="line", alias="prod")


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode), ids=lambda mode: mode.value)
def test_generated_requests_find_no_500_and_no_reply_outside_the_schema(schema, mode):
    for operation in (result.ok() for result in schema.get_all_operations()):
        if mode is schemathesis.GenerationMode.POSITIVE or operation.body:
            _try_out(operation, mode)


def _try_out(operation, mode) -> None:
    @seed(0)
    @settings(
        max_examples=20 if operation.body else 5,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(case=operation.as_strategy(generation_mode=mode))
    def run(case) -> None:
        if case.method == "POST":  # Random names and stray options would stop at the door.
            case.path_parameters = {key: KNOWN[key] for key in case.path_parameters}
            if isinstance(case.body, dict):
                case.query = {}
                if "model" in case.body:
                    case.body["model"] = "line"
        case.call_and_validate(checks=CHECKS)

    run()
