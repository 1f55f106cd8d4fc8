import csv
import io
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from app.errors import Invalid, explain
from app.tables.io.writers import write_arrow, write_csv
from tests.tables.formats import from_csv, from_json, written


def rows_of(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


def test_csv_keeps_cells_as_written_and_every_digit():
    source = from_csv("id,x\n007,1\n9007199254740993,2\nNA,3\n")
    reply = written(write_csv, {"p": np.array([1 / 3, -2, 1e-300])}, source, ["ID"])
    header, *rows = rows_of(reply)
    assert header == ["id", "p"]
    assert [(a, float(b)) for a, b in rows] == [
        ("007", 1 / 3),
        ("9007199254740993", -2),
        ("NA", 1e-300),
    ]


def test_text_never_runs_as_a_formula():
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx"]
    reply = written(
        write_csv, {"label": [*cells, "-5.5"]}, from_json({"=name": [*cells, "a=b"]}), ["=name"]
    )
    defused = [[f"'{cell}"] * 2 for cell in cells]
    assert rows_of(reply) == [["'=name", "label"], *defused, ["a=b", "-5.5"]]


def test_chunks_join_into_one_table():
    chunks = [
        ({"p": np.array([i / 2])}, from_json({"k": [k]})) for i, k in enumerate([1, None, "x"])
    ]
    text = b"".join(
        written(write_csv, *chunk, ["k"], first=i == 0) for i, chunk in enumerate(chunks)
    )
    assert rows_of(text) == [["k", "p"], ["1", "0.0"], ["", "0.5"], ["x", "1.0"]]
    stream = b"".join(
        written(write_arrow, *chunk, ["k"], first=i == 0, last=i == 2)
        for i, chunk in enumerate(chunks)
    )
    assert pa.ipc.open_stream(stream).read_all().to_pydict() == {
        "k": ["1", None, "x"],
        "p": [0, 0.5, 1],
    }


@pytest.mark.parametrize("n", [2, 3000])
def test_an_arrow_file_keeps_json_types(n):
    content = written(
        write_arrow, {"p": [True] * n}, from_json({"k": list(range(n))}), ["k"], file=True
    )
    assert pa.ipc.open_file(content).schema.types == [pa.int64(), pa.bool_()]


@pytest.mark.parametrize(("name", "message"), [("p", "has already"), ("q", "does not have")])
def test_keep_is_checked(name, message):
    with pytest.raises(Invalid, match=message):
        written(write_csv, {"p": [1]}, from_json({"p": [1]}), [name])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="There is no /dev/full.")
@pytest.mark.parametrize("write", [write_csv, write_arrow])
def test_a_full_disk_is_told_as_such(write):
    with Path("/dev/full").open("wb", 0) as full, pytest.raises(OSError) as failure:
        write(full, {"p": np.arange(1e5)}, first=write is write_arrow)
    assert explain(failure.value).status == 507
