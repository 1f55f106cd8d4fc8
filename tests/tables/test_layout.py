"""What stands around the data in a CSV file or a sheet, and what only looks as if it did."""

import csv

import pytest

from app.errors import Invalid
from app.tables.options import ReadOptions, TrainingReadOptions
from app.training.options import FitOptions
from tests.tables.file_disguises import WORKBOOKS, Sheet
from tests.tables.formats import codes, fit, from_csv, read_file

NAMES = ["shop", "staff", "takings"]
ROWS = [[shop, 3 + i * 7 % 11, 120.5 + i * 37 % 90] for i, shop in enumerate(["Bury", "Leek"] * 6)]
HEADER = ",".join(NAMES) + "\n"
BODY = "".join("{},{},{}\n".format(*row) for row in ROWS)
POSITIONS = ["x0", "x1", "x2"]


def in_format(text, format, options=None):
    def value(cell):
        return float(cell) if cell.replace(".", "").isdigit() else cell

    content = text.encode()
    if format in WORKBOOKS:
        rows = [list(map(value, row)) for row in csv.reader(text.splitlines())]
        content = WORKBOOKS[format](Sheet([], rows))
    return read_file(content, format, options or ReadOptions())


def assert_holds_the_rows(table, names=NAMES):
    assert table.names[-3:] == names
    assert list(table.column(names[0]).cells) == [row[0] for row in ROWS]
    assert table.number_block(names[1:], {})[0].tolist() == [row[1:] for row in ROWS]


# What stands above the rows, the names that it gives, and the warnings.
ABOVE = {
    "nothing": ("", POSITIONS, ["no_header"]),
    "only a title": ("Takings by shop\n\n", POSITIONS, ["title_skipped", "no_header"]),
    "a wide note": ("Report\nChecked by,Audit,final\n" + HEADER, NAMES, ["title_skipped"]),
    "notes with figures": ("Year,2024\nRun on,2024-05-01\n" + HEADER, NAMES, ["title_skipped"]),
    "many comments": ("# Counted by hand; not audited\n" * 60 + HEADER, NAMES, ["title_skipped"]),
    "years in a group": (
        "shop,net,\n,2023,2024\n",
        ["shop", "net 2023", "net 2024"],
        ["two_header_rows"],
    ),
    "a lone unknown unit": (HEADER + ",,groats\n", NAMES, ["units_skipped"]),
    "a plain note": ("Acme,Retail,Internal\n\n" + HEADER, NAMES, ["title_skipped"]),
    "units": (HEADER + ",people,kEUR\n", NAMES, ["units_skipped"]),
    "bracketed units": (HEADER + "[-],[FTE],[1000 €]\n", NAMES, ["units_skipped"]),
    "one unit": (HEADER + ",,1000 EUR\n", NAMES, ["units_skipped"]),
    "types and units": (HEADER + "text,int,float\n-,pcs,£\n", NAMES, ["units_skipped"]),
    "questions": (
        HEADER + "Which shop is yours?,How many work there?,What did it take?\n",
        NAMES,
        ["units_skipped"],
    ),
    "a rule": (HEADER + "----,-----,-------\n", NAMES, []),
    "two rows": (
        "shop,May,\n,staff,takings\n",
        ["shop", "May staff", "May takings"],
        ["two_header_rows"],
    ),
    "two full rows": (
        "shop,net,net\n,low,high\n",
        ["shop", "net low", "net high"],
        ["two_header_rows"],
    ),
    "groups over a full header": (",Figures,\n" + HEADER, NAMES, ["title_skipped"]),
    "years": ("shop,2023,2024\n", ["shop", "2023", "2024"], ["numeric_header"]),
    "days": ("shop,2024-01-01,2024-01-02\n", ["shop", "2024-01-01", "2024-01-02"], []),
}


@pytest.mark.parametrize("format", ["csv", "xlsx"])
@pytest.mark.parametrize("kind", ABOVE)
def test_what_stands_above_the_rows(kind, format):
    above, names, warnings = ABOVE[kind]
    table = in_format(above + BODY, format)
    assert_holds_the_rows(table, names)
    assert codes(table.notices) == warnings


@pytest.mark.parametrize("format", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "below",
    [
        "Source: till rolls\n",
        "Source: till rolls,,\n",
        "\nAll figures unaudited\n\n",
        "* estimated\n(1) closed in March\nand reopened later\n",
        "Note: staff are counted in May, in heads, by shop\n",
        "These figures are provisional, and may change\n",
        "(12 rows affected)\n",
        "```\n",
        "\nConfidential\n",
        "\n1 Provisional\n2 Revised in 2020\n",
        "-----\nInternal\n",
        "Updated: 31 May\n",
    ],
)
def test_footnotes(below, format):
    if format == "xlsx":
        below = below.replace(", ", " ")
    table = in_format(HEADER + BODY + below, format)
    assert_holds_the_rows(table)
    assert codes(table.notices) == ["footnote_skipped"]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "Ely,unknown,unknown\n" + BODY,
        HEADER + "Ely,-,n.a.\n" + BODY,
        HEADER + ",<5,<100\n" + BODY,
        HEADER + "Leek,tbd,soon\n" + BODY,
        HEADER + BODY + "Newcastle upon Tyne,,\n",
        HEADER + BODY + "Total,4,130\n",
        HEADER + BODY + ",4,\n",
        "name,price\nAda,unknown\nBob,5\nCy,6\n",
        "text,label\n" + "see you at the station,ham\n" * 5 + "Note: you have won a prize,\n",
        "note\nSource: the tap\nall is well\nNote: nothing\n",
        'a,b\n1,x\n2,"two lines\nSource: the second"\n',
        "grade,score\n" + "Poor,1\nGood,3\nAverage,2\n" * 8,
        "grade,area\nA,5\nB,5\nC,5\nD,5\nE,5\nAverage,5\n",
        "firm,rank\nBP,1\nEni,2\nTotal,3\n" + "BP,2\nEni,1\nTotal,2\n" * 5,
        "title,price\nUp,4\nTotal Recall,4\nHeat,5\nJaws,6\n",
        "sold at\n2024-01-01 10:00\n2024-01-02 11:00\n",
        "road\nRoute 66\nRoute 12\nRoute 9\n",
        "net weight\n12 kg\n14 kg\n9 kg\n",
        "0,1,2\n0.5,1,2\n0.7,2,1\n",
    ],
)
def test_rows_that_only_look_like_margins_stay(text):
    header, *rows = csv.reader(text.splitlines(keepends=True))
    table = from_csv(text)
    assert (table.names, table.n_rows, table.notices) == (header, len(rows), [])


@pytest.mark.parametrize(
    "text",
    [
        "0.5,1.25,7\n-0.3,2.5,9\n0.1,0.75,8\n",
        "5.1,3.5,setosa\n4.9,3.0,setosa\n7.0,3.2,versicolor\n",
        "2024-01-01,5\n2024-01-02,7\n2024-01-03,6\n",
        "p,x,s\ne,x,y\np,b,s\ne,b,y\n",
        "3.5,1,7\n",
    ],
)
def test_a_first_row_of_data_is_found_to_be_one(text):
    table = from_csv(text)
    assert (table.names[0], table.n_rows) == ("x0", text.count("\n"))


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_header_names_the_row(format):
    text = "\nAda,1,2\n\nshop,5,130\n" + BODY
    assert_holds_the_rows(in_format(text, format, ReadOptions(header=4)), ["shop", "5", "130"])
    assert in_format("Bury,2023,2024\n" + BODY, format, ReadOptions(header=1)).n_rows == 12
    table = in_format("Ely,2023,2024\n" + BODY, format, ReadOptions(header=0))
    assert (table.names, table.n_rows, table.notices) == (POSITIONS, 13, [])
    for row in (3, 99):
        with pytest.raises(Invalid, match=f"`header` is {row}, but that row is blank or past"):
            in_format(text, format, ReadOptions(header=row))


def test_notes_as_wide_as_a_table_of_numbers():
    table = from_csv("Report,Sales\nYear,2024\n\nads,sales\n" + "5,60\n7,81\n" * 4)
    assert (table.names, table.n_rows) == (["ads", "sales"], 8)


@pytest.mark.parametrize(
    "below",
    ["Mean,7.6,159\n", "Min,3,120.5\nMax,13,199.5\nMean,7.58,159.00\n", "Sum,,1908\nCount,12,12\n"],
)
def test_rounded_and_unchecked_statistics(below):
    assert_holds_the_rows(from_csv(HEADER + BODY + below))


def test_the_target_tells_the_header_from_a_note_like_it():
    text = "Acme,Retail\nshop,takings\nBury,5\nLeek,6\nEly,7\n"
    assert in_format(text, "csv", FitOptions(target="takings")).names == ["shop", "takings"]


@pytest.mark.parametrize(
    ("header", "row", "warnings"),
    [
        ("shop staff takings", "{1} {2} {3}", []),
        ("  shop   staff  takings ", "{1:>6} {2:>7} {3:>8} ", []),
        ("shop  staff\ttakings", "{1}   {2}\t{3}", []),
        ("# shop staff takings", "{1} {2} {3}", []),
        ('"shop" "staff" "takings"', '"{0}" "{1}" {2} {3}', ["row_names"]),
        ('"shop"\t"staff"\t"takings"', '"row {0}"\t"{1}"\t{2}\t{3}', ["row_names"]),
        ("shop,staff,takings", "{0},{1},{2},{3}", ["row_names"]),
        ("    shop  staff  takings", "{0:<3} {1}  {2:>5}  {3:>7}", ["row_names"]),
    ],
)
def test_spaces_and_row_names(header, row, warnings):
    table = from_csv("\n".join([header, *(row.format(i + 1, *r) for i, r in enumerate(ROWS))]))
    assert_holds_the_rows(table)
    assert codes(table.notices) == warnings
    assert not any("unnamed" in name for name in fit(table).feature_names)


def test_wide_gaps_keep_the_words_of_a_cell_together():
    table = from_csv(
        "home town     net pay\nNew York      1,5\nOslo          2,25\nLa Paz        3\n"
    )
    assert table.names == ["home town", "net pay"]
    assert table.numbers("net pay").tolist() == [1.5, 2.25, 3]


def test_files_that_were_concatenated():
    half = len(BODY) // 2 + BODY[len(BODY) // 2 :].index("\n") + 1
    table = from_csv(HEADER + BODY[:half] + HEADER + BODY[half:])
    assert_holds_the_rows(table)
    assert codes(table.notices) == ["header_repeated"]


def test_an_error_lists_the_first_ten_bad_rows():
    text = HEADER + BODY * 3 + "Ely,1\nEly,1,2,3\n" * 6 + BODY
    with pytest.raises(Invalid, match=r"line 38 has 2 cells, line 39 has 4 cells, ") as error:
        in_format(text, "csv", TrainingReadOptions())
    detail = error.value.problem()["detail"]
    assert "line 47 has 4 cells and 2 more" in detail
    assert "`skip_bad_rows`" in detail
    with pytest.raises(Invalid, match=r"`header`\.$"):
        from_csv(text)


def test_bad_rows_can_be_skipped():
    text = HEADER + "Ely,1\n" + BODY + "Ely,1,2,3\n"
    table = in_format(text, "csv", TrainingReadOptions(skip_bad_rows=True))
    assert_holds_the_rows(table)
    (notice,) = table.notices
    assert notice.message.endswith(
        "2 rows with more or fewer cells than the header: line 2, line 15."
    )


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_a_repeated_name_is_refused_only_when_used(format):
    table = in_format("id,flag,x,flag,id\n1,a,5,b,1\n2,a,6,c,2\n", format)
    assert table.names == ["id", "flag", "x"]
    assert table.number_block(["id", "x"], {})[0].tolist() == [[1, 5], [2, 6]]
    with pytest.raises(Invalid, match="repeats the name 'flag', in columns 2 and 4"):
        fit(table)
