"""Clients that other projects generate from the OpenAPI document, on their default settings."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.server import PATIENCE, ROOT

GENERATORS = ROOT / ".venv-generators"

PYTHON_PROGRAM = """
import json, sys
from generated import Client
from generated.api.predicting import predict_predict_post as predict
from generated.api.training import fit_fit_post as fit
from generated.models import FitForm, FitFormMethod, FitRequest, PredictRequest
from generated.types import File

client = Client(sys.argv[1])
line = FitRequest(x=[[0], [1], [2]], y=[10, 11, 12], alpha=1)
model = fit.sync(client=client, body=line).model
answer = predict.sync(client=client, body=PredictRequest(model=model, x=[[4]]))
table = File(b"a,b\\n0,1\\n1,3\\n2,4\\n3,7\\n", "table.csv")
form = FitForm(file=table, target="b", method=FitFormMethod.KERNEL_RIDGE, nu=1.5, standardize=False)
print(json.dumps([answer.predictions, fit.sync(client=client, body=form).to_dict()["params"]]))
"""

TYPESCRIPT_PROGRAM = """
import type { paths } from "./ridged";
type Body<P extends "/fit" | "/predict"> =
  NonNullable<paths[P]["post"]["requestBody"]>["content"]["application/json"];

export const least: Body<"/fit"> = { X: [[0], [1]], y: [0, 1] };
export const one: Body<"/fit"> = { X: [{ a: 1, b: 2 }], target: "b", nu: 1.5 };
export const several: Body<"/fit"> = { X: { a: [1], b: [2] }, target: ["a", "b"], ignore: "c" };
export const question: Body<"/predict"> = { model: "houses", X: [{ a: "text" }], keep: "a" };
// @ts-expect-error
export const wrong: Body<"/fit"> = { method: "forest" };
// @ts-expect-error
export const nameless: Body<"/predict"> = { X: [[0]] };
"""


def run(program: str, *arguments: str, cwd: Path) -> str:
    if not (GENERATORS / program).exists():
        pytest.skip(f"{program} is not installed; `make test` installs it.")
    env = os.environ | {"PATH": f"{GENERATORS / 'bin'}:{os.environ['PATH']}"}
    command = [GENERATORS / program, *arguments]
    done = subprocess.run(
        command, cwd=cwd, env=env, capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def document(client, tmp_path) -> dict:
    reply = client.get("/openapi.json")
    (tmp_path / "openapi.json").write_bytes(reply.content)
    return reply.json()


def test_a_generated_python_client_has_every_route_and_works(server, document, tmp_path):
    options = ["--path=openapi.json", "--meta=none", "--output-path=generated"]
    run("bin/openapi-python-client", "generate", *options, cwd=tmp_path)
    modules = list(tmp_path.glob("generated/api/*/[a-z]*.py"))
    assert len(modules) == sum(map(len, document["paths"].values()))
    printed = run("bin/python", "-c", PYTHON_PROGRAM, server.url, cwd=tmp_path)
    predictions, params = json.loads(printed)
    assert predictions == pytest.approx([13])
    assert (params["nu"], params["standardize"]) == (1.5, False)


def test_generated_typescript_types_take_what_the_service_takes(document, tmp_path):
    run("node_modules/.bin/openapi-typescript", "openapi.json", "-o", "ridged.ts", cwd=tmp_path)
    (tmp_path / "program.ts").write_text(TYPESCRIPT_PROGRAM)
    options = ["--strict", "--noEmit", "--skipLibCheck", "--lib", "es5"]
    run("node_modules/.bin/tsc", *options, "program.ts", cwd=tmp_path)
