"""Workbooks, archives, character sets, and what pandas and Arrow write."""

import io
import re
import zipfile
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from app.errors import Invalid, TooLarge, Unparsable, Unsupported
from app.tables.io.columnar import read_parquet
from app.tables.io.formats import format_of_filename, memory_needed
from app.tables.options import ReadOptions
from tests.tables.file_disguises import WORKBOOKS, Sheet, as_ods, as_xls, zipped
from tests.tables.formats import (
    as_arrow,
    as_csv,
    as_parquet,
    as_workbook,
    codes,
    features,
    fit,
    from_csv,
    read_file,
)

COLUMNS = {"town": ["Łódź", "Łódź", "Brno", "Brno"], "x": [1.5, 2, 4, 7], "y": [3, 4, 9, 15]}
CLEAN = from_csv(as_csv(COLUMNS))


def read(content, format, **options):
    return read_file(content, format, ReadOptions(**options))


def assert_like(table, clean=CLEAN):
    assert table.names == clean.names
    assert_array_equal(features(fit(table), table), features(fit(clean), clean))
    assert_array_equal(features(fit(clean), table), features(fit(clean), clean))


@pytest.mark.parametrize("format", WORKBOOKS)
def test_a_merged_cell_fills_its_rows(format):
    sheet = Sheet.of(COLUMNS)
    sheet.merges_groups, sheet.above = True, [[], []]
    table = read(WORKBOOKS[format](sheet), format)
    assert_like(table)
    assert codes(table.notices) == ["merged_cells"]


@pytest.mark.parametrize("format", WORKBOOKS)
def test_formatted_cells_read_as_the_sheet_shows_them(format):
    columns = {
        "rate": [0.07, 0.125, "n/a", 1.1],
        "suffixed": [7, 8, 9, 10],
        "start": [0.25, 0.5, 0.75, 0.03125],
        "spent": [1.5, 2.25, 1.0, 30.0],
    }
    formats = {0: "0.0%", 1: '0"%"', 2: "hh:mm", 3: "[h]:mm:ss"}
    table = read(WORKBOOKS[format](Sheet.of(columns), formats), format)
    assert [list(table.column(name).cells) for name in columns] == [
        ["7%", "12.5%", "n/a", "110%"],
        [7, 8, 9, 10],
        ["06:00:00", "12:00:00", "18:00:00", "00:45:00"],
        ["36:00:00", "54:00:00", "24:00:00", "720:00:00"],
    ]
    assert table.origin.percent_cells == {"rate"}


def test_a_workbook_is_read_as_what_it_is():
    assert_like(read(as_xls(Sheet.of(COLUMNS)), "xlsx"))
    assert_like(read(as_csv(COLUMNS), "xls"))
    with pytest.raises(Unsupported, match=r"HTML.*Save it as \.xlsx"):
        read(b"<html><table><tr><td>1</td></tr></table></html>", "xls")


@pytest.mark.parametrize("format", ["xls", "ods"])
def test_a_workbook_cut_short_is_damaged(format):
    with pytest.raises(Unparsable, match="damaged"):
        read(WORKBOOKS[format](Sheet.of(COLUMNS))[:900], format)


def test_small_workbooks_that_would_fill_memory_are_refused():
    with zipfile.ZipFile(io.BytesIO(as_ods(Sheet.of(COLUMNS)))) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    repeated = b'<table:table-row table:number-rows-repeated="900000000"'
    files["content.xml"] = re.sub(b"<table:table-row", repeated, files["content.xml"], count=1)
    with pytest.raises(TooLarge, match="cell A900000000"):
        read(zipped(files), "ods")
    with pytest.raises(TooLarge, match="IV60001"):
        read(as_xls(Sheet([["a"]], [[]] * 59_999 + [[""] * 255 + [1]])), "xls")


@pytest.mark.parametrize(
    "files",
    [
        {"folder/table.csv": as_csv(COLUMNS), "__MACOSX/folder/._table.csv": "\0", ".DS_Store": ""},
        {"table.data": as_csv(COLUMNS), "table.names": "town, x, y", "about.txt": "Two towns"},
        {"table.txt": as_csv(COLUMNS), "README.txt": "Two towns"},
        {"table.parquet": as_parquet(COLUMNS)},
    ],
)
def test_a_zip_of_one_table(files):
    assert_like(read(zipped(files), "zip"))


def test_a_zip_of_several_tables_or_none():
    with pytest.raises(Invalid, match=r"has 2: 'a\.csv', 'b\.csv'"):
        read(zipped({"a.csv": "x\n1", "b.csv": "x\n1"}), "zip")
    with pytest.raises(Invalid, match=r"has none: 'a\.png'"):
        read(zipped({"a.png": "x"}), "zip")


def test_a_zip_is_booked_by_what_it_unpacks_to():
    assert memory_needed(zipped({"a.csv": "1,2\n" * 1_000_000}), "zip") > 16_000_000


def test_an_unknown_extension_takes_the_type_of_its_part():
    assert format_of_filename("iris.data") == format_of_filename("blob", "text/plain") == "csv"
    assert format_of_filename("a.csv", "application/vnd.ms-excel") == "csv"
    with pytest.raises(Unsupported, match=r"\.csv"):
        format_of_filename("a.png", "image/png")


@pytest.mark.parametrize(
    "how",
    [
        *({"orient": orient} for orient in ("columns", "index", "records", "split")),
        {"orient": "table", "index": False},
        {"orient": "records", "lines": True},
    ],
)
def test_json_as_pandas_writes_it(how):
    frame = pd.DataFrame(COLUMNS, index=[7, 3, 10, 2])
    assert_like(read(frame.to_json(**how).encode(), "json_file"))


def test_a_list_under_the_name_of_json_lines():
    assert_like(read(pd.DataFrame(COLUMNS).to_json(orient="records").encode(), "ndjson"))


@pytest.mark.parametrize("frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-WED", "D", "h"])
def test_pandas_periods_are_their_starts(frequency):
    periods = pd.Series([*pd.period_range("1969-11-20", periods=90, freq=frequency), None])
    table = read(
        pd.DataFrame({"at": periods.astype(f"period[{frequency}]")}).to_parquet(), "parquet"
    )
    assert list(table.column("at").cells) == [*(period.start_time for period in periods[:-1]), None]


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "Europe/Berlin"])
def test_a_zoned_time_keeps_its_clock(zone):
    moments = pa.array([datetime(2024, 1, d, d, tzinfo=UTC) for d in range(1, 24)] + [None])
    zoned = moments.cast(pa.timestamp("us", zone))
    written = {"at": [moment and moment.isoformat() for moment in zoned.to_pylist()], "x": [1] * 24}
    assert_like(read(as_parquet(written | {"at": zoned}), "parquet"), from_csv(as_csv(written)))


UNUSUAL = {
    "wide decimal": pa.array([Decimal("1.5")] * 4, pa.decimal256(50, 2)),
    "list view": pa.array([[1]] * 4, pa.list_view(pa.int8())),
    "map": pa.array([[("a", 1)]] * 4, pa.map_(pa.string(), pa.int8())),
    "wrong unit": pa.array([1_700_000_000_000_000] * 4, pa.timestamp("ms")),
    "interval": pa.array([(1, 2, 3)] * 4, pa.month_day_nano_interval()),
    "union": pa.UnionArray.from_sparse(pa.array([0] * 4, pa.int8()), [pa.array([1] * 4)]),
    "runs": pa.RunEndEncodedArray.from_arrays([4], [1.5]),
}
WRITERS = {
    "parquet": ("parquet", as_parquet),
    "stream": ("arrow", as_arrow),
    "file": ("arrow", lambda columns: as_arrow(columns, pa.ipc.new_file, "zstd")),
}


@pytest.mark.parametrize(
    ("kind", "writer"),
    [(k, w) for at, k in enumerate(UNUSUAL) for w in WRITERS if at < 4 or w != "parquet"],
)
def test_a_column_of_an_unusual_type_is_refused_only_when_used(kind, writer):
    format, write = WRITERS[writer]
    table = read(write({"odd": UNUSUAL[kind], **COLUMNS}), format)
    assert table.numbers("x").tolist() == COLUMNS["x"]
    assert list(table.column("town").cells) == COLUMNS["town"]
    with pytest.raises(Invalid, match=r"'odd'.*`ignore`"):
        fit(table)


def test_some_rows_of_a_parquet_file_with_a_repeated_name():
    file = io.BytesIO()
    columns = [np.arange(5000), np.zeros(5000), np.ones(5000)]
    pq.write_table(pa.table(columns, names=["x", "flag", "flag"]), file, row_group_size=700)
    table = read_parquet(file.getvalue(), ReadOptions(), slice(1500, 3100))
    assert_array_equal(table.numbers("x"), np.arange(1500, 3100))
    with pytest.raises(Invalid, match="repeats the name 'flag'"):
        fit(table)


def test_a_damaged_file_with_a_type_that_polars_lacks_is_refused():
    """The reader of such types aborts its process on a page that is damaged like this."""
    wide = pa.array([Decimal(n) for n in range(40)], pa.decimal256(50, 2))
    good = as_parquet({"a": [0.5] * 40, "wide": wide}, compression="none")
    assert read_file(good, "parquet", ReadOptions()).n_rows == 40
    with pytest.raises(Unparsable, match="damaged"):
        read_file(good[:31] + b"\0" + good[32:], "parquet", ReadOptions())


def test_numbers_typed_as_text_in_a_workbook_share_their_decimal_comma():
    rows = [
        ["km", "price", "mixed", "plain"],
        ["0,9", "375.100", 1.234, 1.234],
        ["12,25", "1.985", "2,5", 2.5],
        ["3", "284.700", "1.500", 3.125],
    ]
    table = read(as_workbook(rows=rows), "xlsx")
    found = features(fit(table), table)
    assert_array_equal(
        found[:, 1:], [[375100, 1.234, 1.234], [1985, 2.5, 2.5], [284700, 1500, 3.125]]
    )
