"""Each quick path gives what the general one does, or gives up."""

import csv
import random

import numpy as np
import pytest

from app.errors import RidgedError
from app.tables.io import formats, json_body, plain_csv, writers
from app.tables.io.plain_csv import read_plain_csv
from app.tables.io.simdjson_arrays import parse_with_arrays
from app.tables.options import ReadOptions
from app.tables.stores import FrameStore, TextStore
from tests.tables.formats import as_csv, as_json, fit, from_csv, from_json, records, written

USUAL = {
    "size": [1, 2.5, 40, 1e-7, -3],
    "code": [10, 20, 30],
    "kind": ["a", "b", "New York", "Zürich"],
    "flag": [True, False],
    "day": ["2024-03-10", "2024-10-03T10:30:00", "2025-01-01"],
    "note": ["x", "y"],
}
ODD = [None, "", " ", "NA", "null", "-", "007", "1.50", "+1", " 1", "1 ", "1e999", "$5", "4WD"]
ODD += [True, 0, 1, -999, 1e9, 2**53 + 1, 10**30, "Total", "Source: us", "size", "#1", "---", "B "]
ODD += ["kg", "a,b", 'a"b', "a\nb", "a;b", "[1", "2024-03-10T10:00+05:30", "03/04/2024"]
ODD += [[1], {"a": 1}]


def drawn(rng, n_rows, odd_share):
    def cell(name):
        return rng.choice(ODD if rng.random() < odd_share else USUAL[name])

    return {name: [cell(name) for _ in range(n_rows)] for name in rng.sample([*USUAL], len(USUAL))}


def batches(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        n_rows = rng.choice([1, 2, 3, 6, 20, 30, 120])
        yield rng, drawn(rng, n_rows, rng.choice([0, 0.2, 0.5]) / n_rows)


@pytest.fixture(scope="module")
def encoder():
    columns = drawn(random.Random(0), 60, 0)
    columns["size"][0] = columns["kind"][1] = None
    return fit(from_json(columns), code="category")


def encoded(encoder, table, shortcut):
    found = encoder.encode(table, shortcut)
    rows = found.dense.tolist()
    if found.sparse is not None:
        rows = [a + b for a, b in zip(rows, found.sparse.toarray().tolist(), strict=True)]
    unusual = None if found.unusual is None else found.unusual.tolist()
    unknown = {column: mask.tolist() for column, mask in found.unknown.items()}
    return rows, table.notices + found.notices, unusual, unknown


def outcome(work, *arguments):
    try:
        return work(*arguments)
    except RidgedError as error:
        return str(error)


def test_json(encoder, monkeypatch):
    def read(X, shortcut):
        return encoded(encoder, from_json(X), shortcut)

    n_answered = 0
    for rng, columns in batches(0, 300):
        rows = records(columns)
        if rng.random() < 0.2:
            rows[-1].popitem()
        if rng.random() < 0.2:
            rows[-1]["more"] = 1
        X = rng.choice([rows, columns])
        quick = outcome(read, X, True)
        with monkeypatch.context() as patch:
            patch.setattr(json_body, "parse_plain", lambda _: None)
            assert quick == outcome(read, X, False), X
        n_answered += not isinstance(quick, str)
    assert n_answered > 150


def test_json_columns_as_arrays(encoder):
    for seed in range(4):
        columns = drawn(random.Random(seed), 1000, 0)
        columns["size"][seed] = [None, 1e9, "5", 2][seed]
        assert parse_with_arrays(as_json({"X": columns}))["X"]["code"].dtype == "int64"
        quick = encoded(encoder, from_json(columns), True)
        assert quick == encoded(encoder, from_json(records(columns)), False)


def test_csv(encoder, monkeypatch):
    def read(text, shortcut):
        table = from_csv(text)
        trained = outcome(lambda: fit(table).describe()) if table.n_rows == 20 else None
        return trained, outcome(lambda: encoded(encoder, table, shortcut))

    n_plain = 0
    for rng, columns in batches(1, 120):
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
        text = as_csv(columns, quoting=quoting, lineterminator=rng.choice(["\n", "\r\n"]))
        if read_plain_csv(text, ReadOptions()) is not None:
            assert isinstance(from_csv(text).store, TextStore)
            quick, n_plain = read(text, True), n_plain + 1
            with monkeypatch.context() as patch:
                patch.setattr(formats, "read_plain_csv", lambda *_: None)
                assert quick == read(text, False), text
    assert n_plain > 60


@pytest.mark.parametrize("odd", ODD, ids=repr)
def test_long_csv(encoder, monkeypatch, odd):
    """Polars reads it, on the evidence of its first rows."""
    monkeypatch.setattr(plain_csv, "_SPLIT_BYTES", 1000)
    rng = random.Random(repr(odd))
    columns = drawn(rng, 210, 0)
    assert isinstance(read_plain_csv(as_csv(columns), ReadOptions()).store, FrameStore)
    columns[rng.choice([*columns])][rng.choice([205, 209])] = odd
    quick = outcome(lambda: encoded(encoder, from_csv(as_csv(columns)), True))
    monkeypatch.setattr(formats, "read_plain_csv", lambda *_: None)
    assert quick == outcome(lambda: encoded(encoder, from_csv(as_csv(columns)), False))


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_full_stop_that_separated_thousands_in_training(delimiter):
    encoder = fit(from_json({"size": ["1.200,5", "3,5"], "rooms": [1, 2]}))
    text = as_csv({"size": ["1.234"] * 30, "rooms": [1] * 30}, delimiter)
    quick, general = (outcome(encoded, encoder, from_csv(text), each) for each in (True, False))
    assert quick == general


def test_a_reply_of_floats(monkeypatch):
    rng = np.random.default_rng(0)
    tables = [
        {"=a": rng.normal(size=3) * 10.0**power, "b,c": np.array([0.0, -0.0, 10.0**power])}
        for power in range(-7, 19)
    ]
    quick = [written(writers.write_csv, table) for table in tables]
    assert sum(writers._few_floats([*table.values()]) is not None for table in tables) > 15
    monkeypatch.setattr(writers, "_FEW_VALUES", 0)
    assert quick == [written(writers.write_csv, table) for table in tables]


@pytest.mark.parametrize(
    "text",
    [
        "1,2\n3,4\n",
        "Sales,\na,b\n1,2\n",
        "a,b\nkg,m\n1,2\n",
        "a,b\n1,2\n\n3,4\n",
        "a,b\n1,2,3\n4\n",
        "a,b\n1,2\nSource: us,\n",
        "a,b\nx,1\ny,2\nTotal,3\n",
        "a;b,c\n1;2,5\n",
        "a,a\n1,2\n",
        'a,b\n"1,2"\n',
    ],
)
def test_a_layout_that_needs_judging_is_left_to_the_general_reader(text):
    assert read_plain_csv(text.encode(), ReadOptions()) is None
