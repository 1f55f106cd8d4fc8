"""Formats other than CSV, and the memory that a file will need."""

from datetime import datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from app.errors import Invalid, TooLarge, Unparsable, Unsupported
from app.tables.io.formats import format_of_filename, format_of_media_type, memory_needed
from app.tables.options import ReadOptions
from tests.tables.formats import (
    FILES,
    as_arrow,
    as_parquet,
    as_workbook,
    codes,
    features,
    fit,
    from_json,
    houses,
    read_file,
)


def read(content, format, **options):
    return read_file(content, format, ReadOptions(**options))


def test_formats_are_known_by_name_and_type():
    assert format_of_filename("My.Data.CSV.gz") == format_of_media_type("Text/CSV; x=y") == "csv"
    with pytest.raises(Unsupported, match="xlsx"):
        format_of_filename("report.pdf")
    with pytest.raises(Unsupported, match="text/csv"):
        format_of_media_type("image/png")


@pytest.mark.parametrize("name", ["parquet", "arrows", "arrow", "xlsx"])
def test_a_file_cut_short_is_unparsable(name):
    format, _, write = FILES[name]
    with pytest.raises(Unparsable, match="damaged"):
        read(write(houses())[:900], format)


def test_a_path_is_never_a_glob(tmp_path):
    path = tmp_path / "sales[1].parquet"
    path.write_bytes(as_parquet({"a": [1]}))
    assert read(path, "parquet").n_rows == 1


def test_arrow_types():
    noon = datetime(1970, 1, 2, 12, tzinfo=timezone(timedelta(hours=5.5)))
    columns = {
        "decimal": [Decimal("1.10")],
        "single": pa.array([0.5], pa.float32()),
        "small": pa.array([7], pa.uint8()),
        "duration": [timedelta(minutes=1)],
        "zoned": [noon],
        "coded": pa.array(["red"]).dictionary_encode(),
    }
    table = read(as_parquet(columns), "parquet")
    assert features(fit(table), table).tolist() == [[1.1, 0.5, 7, 60, 1.5, 1]]


@pytest.mark.parametrize("cell", [[1, 2], {"a": 1}, b"\xff"])
def test_nested_columns_are_refused_only_when_used(cell):
    table = read(as_parquet({"x": [1], "nested": [cell]}), "parquet")
    assert table.numbers("x").tolist() == [1]
    with pytest.raises(Invalid, match=r"column 'nested'.*`ignore`"):
        fit(table)


def test_ndjson_names_lines():
    with pytest.raises(Invalid, match="'x' at line 4"):
        fit(read(b'{"a": 1}\n\n{"a": 2}\r\n{"a": "x"}\n', "ndjson"))
    with pytest.raises(Unparsable, match="Line 2"):
        read(b'{"a": 1}\n{"a": \n', "ndjson")


def test_a_workbook_with_a_cover_a_title_and_a_margin():
    rows = [[], [None, "Sales"], [], [None, "a", "b"], [None, 1 / 3e9, "x"], [], [None, "?", 0.5]]
    content = as_workbook(cover=[["Read me"]], data=rows, old=[["c", "d"], [1, 2]])
    table = read(content, "xlsx")
    assert codes(table.notices) == ["title_skipped", "blank_rows", "one_sheet"]
    assert table.numbers("a")[0] == pytest.approx(1 / 3e9, rel=1e-15, abs=0)
    with pytest.raises(Invalid, match="'x' at row 5, column 'b'"):
        table.numbers("b")
    assert read(content, "xlsx", sheet="OLD").names == read(content, "xlsx", sheet=3).names
    with pytest.raises(Invalid, match="has only 'cover', 'data', 'old'"):
        read(content, "xlsx", sheet="new")


def test_a_number_in_a_sheet_is_not_subject_to_the_decimal_mark():
    content = as_workbook(data=[["a", "b"], [1.234, "1.234"]])
    table = read(content, "xlsx", decimal=",")
    assert features(fit(table), table).tolist() == [[1.234, 1234]]


def test_a_sheet_that_would_fill_memory_is_refused():
    with pytest.raises(TooLarge, match="XFD1048576"):
        read(as_workbook(data={"A1": "a", "XFD1048576": 1}), "xlsx")
    with pytest.raises(TooLarge, match="repeats"):
        read(as_workbook(data=[["x" * 32_000] * 20] * 1000), "xlsx")


@pytest.mark.parametrize(
    ("format", "write"),
    [
        ("parquet", lambda columns: as_parquet(columns, compression="zstd")),
        ("arrow", lambda columns: as_arrow(columns, compression="zstd")),
    ],
)
def test_the_estimate_sees_through_compression(format, write):
    for columns in ({"a": np.zeros(2_500_000)}, {"a": ["x" * 20_000_000]}):
        content = write(columns)
        assert len(content) < 100_000
        assert memory_needed(content, format) > 20_000_000


@pytest.mark.parametrize("name", FILES)
def test_the_estimate_is_above_the_features_and_not_absurd(name):
    format, _, write = FILES[name]
    assert 8 * 6 * 1000 < memory_needed(write(houses(1000)), format) < 500 * 6 * 1000


def test_a_date_in_the_wrong_unit_is_refused():
    content = as_arrow({"at": pa.array([1_700_000_000_000_000], pa.timestamp("ms"))})
    with pytest.raises(Invalid, match="'at' has a date outside"):
        fit(read(content, "arrow"))


def test_an_arrow_header_that_claims_petabytes_is_unparsable():
    true_sizes = [n.to_bytes(8, "little") for n in (77, 77 * 8)]
    content = as_arrow({"a": np.full(77, 0.5)})
    for size in true_sizes:
        content = content.replace(size, (2**55).to_bytes(8, "little"))
    with pytest.raises(Unparsable, match="damaged"):
        read(content, "arrow")


@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
@pytest.mark.parametrize("write", ["write_ipc", "write_ipc_stream"])
def test_arrow_as_polars_writes_it(write, compression):
    frame = pl.DataFrame(houses()).with_columns(kind=pl.col("city").cast(pl.Categorical))
    content = getattr(frame, write)(None, compression=compression).getvalue()
    table, expected = read(content, "arrow"), from_json(houses() | {"kind": houses()["city"]})
    assert (features(fit(table), table) == features(fit(expected), expected)).all()
