"""A row is answered alike on the event loop, in a thread and in a worker."""

import numpy as np
import pytest

from tests.support.fitting import fit, post, records
from tests.tables.formats import as_csv


def table(n):
    rng = np.random.default_rng(0)
    return {
        "area": rng.uniform(20, 200, n).tolist(),
        "town": rng.choice(["Oslo", "Bergen", "Bodø"], n).tolist(),
        "garden": (rng.random(n) < 0.5).tolist(),
    }


def predicted(client, model, columns):
    """As records, columns and CSV."""
    headers = {"Content-Type": "text/csv"}
    replies = [post(client, "/predict", model=model, X=X) for X in (records(columns), columns)]
    replies += [client.post(f"/predict?model={model}", content=as_csv(columns), headers=headers)]
    return [reply.raise_for_status().json() for reply in replies]


@pytest.mark.parametrize("town", ["Oslo", "Paris"])
def test_any_size_in_any_form(client, town):
    columns = table(100)
    model = fit(client, columns, columns["area"])["model"]
    row = {"area": [80.5], "town": [town], "garden": [True]}
    alone = predicted(client, model, row)[0]
    for n in (2, 30, 1000, 10_000, 30_000):
        for reply in predicted(client, model, {k: v + row[k] for k, v in table(n).items()}):
            assert reply["predictions"][-1] == pytest.approx(alone["predictions"][0], rel=1e-12)
            assert reply["warnings"] == alone["warnings"]


def test_a_worker_that_keeps_a_model_follows_its_name(client):
    rows = {"x": [1.25] * 300_000}
    for slope in (1, 2):
        fit(client, {"x": [0, 1, 2]}, [0, slope, 2 * slope], name="kept", alpha=0)
        for _ in range(2):
            reply = post(client, "/predict", model="kept", X=rows).json()
            assert reply["predictions"][0] == pytest.approx(1.25 * slope)


def test_a_boolean_class_is_spelled_alike_in_cells_and_names(client):
    columns = table(60)
    model = fit(client, {"area": columns["area"]}, columns["garden"])["model"]
    body = {"model": model, "X": {"area": [80]}}
    header, row = client.post("/predict", json=body, headers={"Accept": "text/csv"}).text.split()
    assert header.endswith("probability_false,probability_true")
    assert row.startswith(("true", "false"))
