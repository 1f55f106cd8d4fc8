"""CSV files as people save them."""

import csv
import io
import json
import re

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from app.errors import Invalid, RidgedError, Unparsable
from tests.tables.formats import as_csv, codes, features, fit, from_csv, houses, seeded

COLUMNS = houses()
CLEAN = as_csv(COLUMNS, lineterminator="\n").decode()
HEADER, *LINES = CLEAN.splitlines()


def respelled(delimiter=",", **spellings):
    changed = {
        name: [None if cell is None else spell(cell) for cell in COLUMNS[name]]
        for name, spell in spellings.items()
    }
    return as_csv(COLUMNS | changed, delimiter)


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r", 3),
    "no final line end": CLEAN.rstrip(),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("windows-1252"),
    "tabs": as_csv(COLUMNS, "\t"),
    "bars": as_csv(COLUMNS, "|"),
    "all quoted": as_csv(COLUMNS, quoting=csv.QUOTE_ALL),
    "title": "House sales\n\n" + CLEAN,
    "padded title": "House sales,,,,,\nExported,today,,,,\n,,,,,\n" + CLEAN,
    "comment": "# area, rooms, and so on, by us\n" + CLEAN,
    "separator hint": b"sep=;\r\n" + as_csv(COLUMNS, ";"),
    "blank rows": "\n".join(["", HEADER, "", *LINES[:9], "  ", ",,,,,", *LINES[9:], "", ",,,,,"]),
    "final blank lines": CLEAN + "\n\n\n",
    "spaced": CLEAN.replace(",", ", "),
    "delimiter ends each row": "\n".join([HEADER, *(line + "," for line in LINES)]),
    "total": CLEAN + f"Total,,,,,{sum(COLUMNS['price'])}\n",
    "padded cells": respelled(area=" {} ".format, city=" {}  ".format, sold="{} ".format),
    "capitals": respelled(city=str.upper, garden=lambda cell: "YES" if cell else "no"),
    "german": respelled(";", area=german, price=german, sold="{:%d.%m.%Y}".format),
    "decimal commas": respelled(";", area=lambda cell: str(cell).replace(".", ",")),
    "dollars": respelled(area="{:,}".format, price="${:,.2f}".format),
    "euros": respelled(";", area=german, price=lambda cell: f"{cell:,} €".replace(",", "\xa0")),
    "percent": respelled(area="{}%".format),
    "us dates": respelled(sold=lambda day: f"{day.month}/{day.day}/{day:%y}"),
    "british dates": respelled(sold="{:%d/%m/%Y}".format),
    "named months": respelled(sold="{:%A, %B %d, %Y}".format),
}


@pytest.mark.parametrize("saved", SAVED)
def test_each_way_of_saving_equals_the_clean_file(saved):
    clean, table = from_csv(CLEAN), from_csv(SAVED[saved])
    expected = features(fit(clean), clean)
    assert_array_equal(features(fit(table), table), expected)
    assert_array_equal(features(fit(clean), table), expected)
    assert_array_equal(features(fit(table), clean), expected)


@pytest.mark.parametrize(
    ("saved", "code"),
    [("title", "title_skipped"), ("blank rows", "blank_rows"), ("total", "total_skipped")],
)
def test_what_is_skipped_is_told(saved, code):
    assert codes(from_csv(SAVED[saved]).notices) == [code]


def test_a_last_row_that_is_only_called_total_stays():
    assert from_csv("firm,sales\nShell,5\nBP,4\nTotal,3\n").n_rows == 3


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",x\n0,1.5\n1,2.5\n", ["unnamed_1", "x"]),
        ("x\n1\n2\n", ["x"]),
        ("text\nwin; call now\n", ["text"]),
        (",a,b\n0,1,red\n\n1,2,blue\n2,3,red\n", ["unnamed_1", "a", "b"]),
        ("x^2,y\n1,2\n", ["x^2", "y"]),
        ("Spectra\ny,900,902\n1,2,3\n4,5,6\n", ["y", "900", "902"]),
        ("a,,,b\n1,2,3,4\n5,6,7,8\n", ["a", "unnamed_2", "unnamed_3", "b"]),
        ("a,b,c\nx,,\ny,,\nu,v,w\n", ["a", "b", "c"]),
        ('"a\nb",c\n1,2\n', ["a\nb", "c"]),
    ],
)
def test_the_header_is_found(text, names):
    assert from_csv(text).names == names


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("a,b\n1,2\n3\n4,5\n", Invalid, "line 3 has 1 cell but the header has 2"),
        ('a,b\n"x,y",2\n3\n4,\n', Invalid, "line 3 has 1 cell"),
        ('a,b\n"x\ny",2\n3,4,5\n6,7\n', Invalid, "line 4 has 3 cells"),
        ("a,b\n1,2,3\n4,5,6\n", Invalid, "line 2 has 3 cells"),
        ('a,b\n1,2\n3,"x\n5,6\n', Unparsable, "line 3 has a quote"),
        ("a,b\n", Invalid, "no rows"),
        ("\n\n", Invalid, "empty"),
        (b"PK\x03\x04 and so on", Unparsable, "not text"),
    ],
)
def test_a_broken_file_is_refused_by_its_place(text, error, message):
    with pytest.raises(error, match=message):
        from_csv(text)


def test_a_fault_far_below_the_head_is_found():
    rows = "".join(f"{i}.5,{i % 3}\n" for i in range(5000))
    with pytest.raises(Invalid, match=r"'12 kg' at row 5001 \(line 5004\), column 'a'"):
        fit(from_csv(f"Title\n\na,b\n{rows}12 kg,1\n"))
    with pytest.raises(Invalid, match="line 5002 has 1 cell"):
        from_csv(f"a,b\n{rows}7\n{rows}")


def test_digits_keep_their_spelling_as_a_category():
    table = from_csv("code,x\n007,1\n7,2\n1.10,3\n1.1,4\n")
    names = fit(table.take(slice(0, 3)), code="category").feature_names
    assert names == ["x", "code=007", "code=1.10", "code=7"]


def test_options_settle_delimiter_and_encoding():
    table = from_csv("名前 値\n山 1\n".encode("shift_jis"), delimiter=" ", encoding="shift_jis")
    assert (table.names, table.numbers("値").tolist()) == (["名前", "値"], [1])
    with pytest.raises(Unparsable, match="not in utf-8 at byte 2"):
        from_csv(b"a\n\xff", encoding="utf-8")


@seeded(400)
@given(st.lists(st.sampled_from(["1", "x", ",", ",", '"', '""', "\n", "\r\n", " ", "NA"])))
def test_any_text_reads_as_the_standard_library_reads_it(pieces):
    text = "a,b\n" + "1,x\n" * 250 + "".join(pieces)
    assume(not re.search("[xNA]{3}", text))  # a word could make the last row a footnote
    try:
        rows = list(csv.reader(io.StringIO(text, newline=""), skipinitialspace=True, strict=True))
    except csv.Error:
        rows = [[""] * 9 + ["broken"]]
    expected = [[cell.strip() for cell in row] for row in rows if any(map(str.strip, row))]
    if any(len(row) != 2 for row in expected):
        with pytest.raises(RidgedError):
            from_csv(text)
    else:
        table = from_csv(text)
        columns = [[(cell or "").strip() for cell in table.column(n).written] for n in "ab"]
        assert list(map(list, zip(*columns, strict=True))) == expected[1:]


def test_csv_spectrum(shared_data):
    paths = sorted((shared_data / "csv-spectrum").glob("*.csv"))
    assert paths
    for path in paths:
        table = from_csv(path.read_bytes())
        rows = [
            {n: table.column(n).written[i] or "" for n in table.names} for i in range(table.n_rows)
        ]
        assert rows == json.loads(path.with_suffix(".json").read_bytes()), path.name


def test_a_wide_table_with_decimal_commas():
    X = np.random.default_rng(0).normal(size=(5, 200))
    columns = {f"w{j}": [str(x).replace(".", ",") for x in X[:, j]] for j in range(200)}
    columns["w150"][2] += " €"
    table = from_csv(as_csv(columns, ";"))
    assert_array_equal(features(fit(table), table), X)
