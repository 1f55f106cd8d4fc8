"""`tags` and `data_sha256`."""

import re

import numpy as np
import pytest

from app.system.monitor import Monitor
from app.tables.io.parts import HeldPart
from app.tables.table import Dataset, Table
from app.training.fit import train
from app.training.options import FitOptions, UpdateOptions
from app.training.update import update
from tests.support.fitting import fit, post
from tests.support.requests import LINE, refusal
from tests.tables.formats import FILES, houses


def written(rows):
    return rows | {"sold": [day and day.isoformat() for day in rows["sold"]]}


@pytest.mark.parametrize("target", ["price", "city", "garden"])
def test_the_same_rows_have_one_fingerprint_in_any_format_order_and_fit(client, target):
    rows = houses()
    expected = fit(client, written(rows), target=target)["data_sha256"]
    assert re.fullmatch("[0-9a-f]{64}", expected)
    turned = {name: cells[::-1] for name, cells in reversed(rows.items())}
    for _, media_type, write in FILES.values():
        params, headers = {"target": target, "test_size": 0.2}, {"Content-Type": media_type}
        reply = client.post("/fit", content=write(turned), headers=headers, params=params)
        assert reply.json()["data_sha256"] == expected, media_type


def test_any_change_to_the_rows_changes_it(client):
    rows = written(houses()) | {"a": [1, 2] * 30, "b": [2, 4] * 30}
    cells = {"area": 1.5, "rooms": None, "city": "Bern", "sold": "2020-02-02", "price": 7}
    cells["garden"] = not rows["garden"][0]
    variants = [
        rows,
        *(rows | {name: [cell, *rows[name][1:]]} for name, cell in cells.items()),
        rows | {"price": rows["price"][::-1]},
        rows | {"a": rows["b"], "b": rows["a"]},
        rows | {"a": [-1, -2] * 30, "b": [-2, -4] * 30},
        rows | {"a": [np.nextafter(1, 2).item(), *rows["a"][1:]]},
        {name: cells[1:] for name, cells in rows.items()},
        {name: cells + cells[:1] for name, cells in rows.items()},
    ]
    found = [fit(client, each, target="price") for each in variants]
    found.append(fit(client, rows, target="price", sample_weight=[2] + [1] * 59))
    assert len({record["data_sha256"] for record in found}) == len(found)


def test_parts_and_updates_add_up_to_the_whole():
    random, n, monitor = np.random.default_rng(0), 40_000, Monitor(2**32)
    rows = {"x": random.random(n), "kind": random.choice(["p", "q"], n)}
    table = Table.from_columns(rows | {"y": np.arange(n) // 30_000})
    # The first part holds one class only.
    parts = [HeldPart(Dataset(table.take(at))) for at in (slice(0, 25_000), slice(25_000, n))]
    options = FitOptions(target="y", alpha=1, cv="none")
    whole, in_parts, last = (
        train(given, options, monitor) for given in ([HeldPart(Dataset(table))], parts, parts[1:])
    )
    updated = update(last, parts[:1], UpdateOptions(), monitor)
    assert whole.record.data_sha256 == in_parts.record.data_sha256 == updated.record.data_sha256
    assert whole.record.data_sha256 != last.record.data_sha256


def test_tags_are_kept_and_an_update_adds_to_them(client):
    record = fit(client, **LINE, tags={"commit": "4f2a", "owner": "Zoë"})
    assert client.get(f"/models/{record['model']}").json()["tags"] == record["tags"]
    assert "tags" not in record["params"] and fit(client, **LINE)["tags"] == {}
    path = f"/models/{record['model']}/update"
    later = post(client, path, X=[[3]], y=[13], tags={"commit": "9c1d"}).json()
    assert later["tags"] == {"commit": "9c1d", "owner": "Zoë"}
    for wrong in ("commit", {"run": 3}, {"": "x"}, {"note": "x" * 1001}):
        assert "`tags`" in refusal(post(client, "/fit", **LINE, tags=wrong), 422)
