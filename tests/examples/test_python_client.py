"""`from ridged import Client`, against a live server."""

import datetime
import os
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from markdown_it import MarkdownIt

from ridged import Cancelled, Client, ServiceError, ServiceWarning, Unreachable, Worse
from tests.support.requests import LINE, endless, metric, new_name
from tests.support.server import PATIENCE, ROOT, wait_until

HOUSES = ROOT / "examples/houses.csv"


@pytest.fixture
def ridged(server):
    with Client(server.url) as client:
        yield client


def test_a_file_and_either_kind_of_frame_give_one_model(ridged):
    options = {"target": "price", "ignore": ["id"], "types": {"bedrooms": "category"}}
    with HOUSES.open("rb") as file:
        ways = [HOUSES, str(HOUSES), file, pd.read_csv(HOUSES), pl.read_csv(HOUSES)]
        first, *others = (ridged.fit(data, **options, standardize=False) for data in ways)
    assert first["params"]["standardize"] is False and "bedrooms=3" in first["feature_names"]
    for record in others:
        assert record["feature_names"] == first["feature_names"]
        assert record["coefficients"] == pytest.approx(first["coefficients"])


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_frame_gets_a_frame_and_its_warnings(ridged, library):
    rows = {"size": [1.0, 2, 3, 4, 5, 6], "kind": list("ababab"), "y": ["=1", "02"] * 3}
    model = ridged.fit(library.DataFrame(rows), target="y")["model"]
    new = {"size": [2.0, None, 4.0], "kind": ["a", "b", "new"]}
    with pytest.warns(ServiceWarning) as caught:
        frame = ridged.predict(model, library.DataFrame(new), keep="kind")
    reply = ridged.predict(model, new)
    assert type(frame) is library.DataFrame and list(frame.columns)[:2] == ["kind", "prediction"]
    assert frame["prediction"].to_list() == reply["predictions"]
    assert frame["score"].to_list() == pytest.approx(reply["scores"])
    assert [str(each.message) for each in caught] == [each["message"] for each in reply["warnings"]]


@pytest.mark.filterwarnings("ignore::ridged.ServiceWarning")
def test_the_types_and_the_index_of_pandas_come_through(ridged):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "count": pd.array([None, *rng.integers(9, size=59)], "Int64"),
            "flag": pd.array([None, *rng.integers(2, size=59).astype(bool)], "boolean"),
            "kind": pd.Categorical([None, *rng.choice(["a", "b"], 59)]),
            "time": pd.date_range("2024-03-01", periods=60, freq="17h", tz="Europe/Paris"),
            "day": [datetime.date(2024, 1, 1 + int(day)) for day in rng.integers(28, size=60)],
            "month": pd.period_range("2020-01", periods=60, freq="M"),
            "band": pd.cut([np.nan, *rng.normal(size=59)], [-9, 0, 9]),
            7: rng.normal(size=60),
        },
        index=range(100, 160),
    )
    record = ridged.fit(frame.assign(y=frame[7] * 2), target="y")
    types = [column["type"] for column in record["columns"]]
    assert types == ["number", "boolean", "category", "date", "date", "date", "category", "number"]
    predictions = ridged.predict(record["model"], frame[::-1])["prediction"]
    assert predictions[frame.index].to_list() == pytest.approx((frame[7] * 2).to_list(), abs=0.01)


def test_arrays_are_json_and_rows_can_be_added(ridged):
    X, y = np.array(LINE["X"]), np.array(LINE["y"])
    name = ridged.fit(X[:2], y=y[:2], alpha=np.int64(1))["name"]
    assert ridged.update(name, X[2:], y=pd.Series(y[2:]))["version"] == 2
    assert ridged.predict(name, np.array([[4]]))["predictions"] == pytest.approx([13])
    named = ridged.fit({"a": [0, 1, 2]}, y=y)["name"]
    for empty in (np.array([np.nan]), pd.Series([None], dtype="Int64")):
        assert ridged.predict(named, {"a": empty})["predictions"] == pytest.approx([11])
    with pytest.raises(TypeError, match="`target`"):
        ridged.fit(pd.DataFrame({"a": [0, 1, 2]}), y=y)


def test_failures_are_the_services_own(ridged):
    for status, words, request in [
        (422, "`alpha`", lambda: ridged.fit(HOUSES, target="price", alhpa=1)),
        (422, "prize", lambda: ridged.fit(HOUSES, target="prize")),
        (404, "no model named", lambda: ridged.predict(new_name(), [[1]])),
    ]:
        with pytest.raises(ServiceError, match=words) as caught:
            request()
        assert caught.value.status == status
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with Client(f"127.0.0.1:{unanswered.getsockname()[1]}") as lost, pytest.raises(Unreachable):
            lost.models()


def test_an_interrupt_while_progress_is_shown_cancels_the_fit(ridged, client):
    def interrupt(stage: str, share: float) -> None:
        if stage != "queued":
            raise KeyboardInterrupt

    options = endless(new_name())
    rows = options.pop("X")
    with pytest.raises(KeyboardInterrupt):
        ridged.fit(rows, on_progress=interrupt, **options)
    wait_until(lambda: metric(client, "ridged_tasks", lane="heavy") == 0, "the fit to stop")
    job = ridged.submit(rows, **options)
    assert {each["id"]: each["name"] for each in ridged.jobs()}[job] == options["name"]
    ridged.cancel(job)
    assert job not in [each["id"] for each in ridged.jobs()]
    with pytest.raises(Cancelled):
        ridged.wait(job)


@pytest.mark.filterwarnings("ignore::ridged.ServiceWarning")
@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_contributions_are_a_frame_under_the_columns_names(ridged, library):
    frame = library.read_csv(HOUSES)
    record = ridged.fit(frame, target="price")
    rows = frame.tail(3)
    contributions = ridged.explain(record["model"], rows)
    assert list(contributions.columns) == [column["name"] for column in record["columns"]]
    assert library is pl or list(contributions.index) == [597, 598, 599]
    whole = ridged.predict(record["model"], rows, explain=True)
    expected = (whole["prediction"] - whole["base"]).to_list()
    assert contributions.to_numpy().sum(axis=1) == pytest.approx(expected)


def test_a_promotion_is_checked_against_the_aliass_version(ridged, monkeypatch):
    name = new_name()
    for alpha in (1, 1e5, 1):
        ridged.fit(HOUSES, target="price", name=name, alpha=alpha, test_size=0.5)
    first = ridged.promote(f"{name}:1", check=HOUSES)
    assert (first["previous"], len(first["comparison"]["results"])) == (None, 1)
    with pytest.raises(Worse) as caught:
        ridged.promote(f"{name}:2", check=pd.read_csv(HOUSES))
    assert caught.value.comparison == ridged.evaluate([f"{name}@prod", f"{name}:2"], HOUSES)
    assert ridged.alias(name)["version"] == 1

    def evaluate_while_another_promotes(*arguments):
        ridged.promote(f"{name}:2")
        return Client.evaluate(ridged, *arguments)

    monkeypatch.setattr(ridged, "evaluate", evaluate_while_another_promotes)
    with pytest.raises(ServiceError, match="no longer points at version 1"):
        ridged.promote(f"{name}:3", check=HOUSES)
    assert ridged.alias(name)["version"] == 2


def run_python(program: str, server) -> str:
    env = os.environ | {"RIDGED_URL": server.url}
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, cwd=ROOT, env=env, text=True, timeout=PATIENCE)


def test_the_client_loads_no_frame_library_and_none_of_the_service(server):
    program = "import sys, ridged; ridged.Client().fit([[0], [1]], y=[0, 1]); print(*sys.modules)"
    loaded = set(run_python(program, server).split())
    assert "httpx" in loaded and not loaded & {"app", "numpy", "pandas", "polars", "pydantic"}


def test_the_examples_in_the_docs_run_without_pyarrow(server):
    tokens = MarkdownIt().parse((ROOT / "docs/python.md").read_text())
    example = "".join(token.content for token in tokens if token.info == "python example")
    program = "import sys; sys.modules['pyarrow'] = None\n" + example.replace("houses@", "py@")
    printed = run_python(program.replace('name="houses"', 'name="py"'), server)
    assert printed.splitlines()[-7].split() == ["prediction", "lower", "upper"]
    assert "std_error" in printed.splitlines()[-1]
