"""Numbers and dates written as text."""

from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from app.errors import Invalid
from app.tables.options import ReadOptions
from app.tables.parsing.dates import DAY_FIRST, parse_date
from app.tables.parsing.numbers import parse_number
from tests.tables.formats import codes, features, fit, from_csv, from_json


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ("1,234,567.5", ".", 1234567.5),
        ("12,34,567", ".", 1234567),
        ("1'234.5", ".", 1234.5),
        ("1.234,5 €", ",", 1234.5),
        ("1\u202f234,5", ",", 1234.5),
        ("-$5", ".", -5),
        ("$-5", ".", -5),
        ("($1,000.00)", ".", -1000),
        ("5-", ".", -5),
        ("−1,5E-3", ",", -0.0015),
        ("12.5 %", ".", 12.5),
        ("３６．５", ".", 36.5),
        ("3504.", ".", 3504),
        (".5", ".", 0.5),
        *[(text, ".", None) for text in ("1,5", "0,123", "1.2.3", "--5", "5 kg", "10²", "-", "$")],
    ],
)
def test_numbers(text, decimal, value):
    assert parse_number(text, decimal) == value


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        *[
            (text, "2024-03-04")
            for text in (
                *("2024-03-04", "2024/3/4", "4/3/24", "04.03.2024", "04-Mar-24", "04MAR2024"),
                *("4th March 2024", "Mon, Mar 4, 2024", "20240304", "2024年3月4日"),
            )
        ],
        ("2024-03", "2024-03-01"),
        ("March 2024", "2024-03-01"),
        ("4/3/70 12:05 AM", "1970-03-04T00:05"),
        ("4/3/2024 1:05:09 pm", "2024-03-04T13:05:09"),
        ("2024-03-04T10:00:00.25-03:30", "2024-03-04T10:00:00.25"),
        *[(text, None) for text in ("2024-02-30", "1.2.10", "4 Foo 2024", "2024-03-04 25:00")],
    ],
)
def test_dates(text, moment):
    expected = moment and datetime.fromisoformat(moment).replace(tzinfo=UTC).timestamp()
    found = parse_date(text, DAY_FIRST)
    assert (found and found.clock) == expected


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("a,b\n1.234,1\n", {}, [1.234]),
        ('a,b\n"1,234",1\n', {}, [1234]),
        ("a;b\n1.234;0,5\n", {}, [1234]),
        ("a;b\n1.234;0.5\n", {}, [1.234]),
        ("a;b\n1,234;1\n0,5;1\n", {}, [1.234, 0.5]),
        ("a;b\n1.234;1\n", {"decimal": ","}, [1234]),
    ],
)
def test_the_decimal_mark_comes_from_the_column_the_file_or_the_option(text, options, values):
    assert from_csv(text, **options).numbers("a").tolist() == values


@pytest.mark.parametrize("text", ["a;b\n1.234;1\n", "a;b\n1,234;1\n", "a\tb\n1,234\t1\n"])
def test_an_open_decimal_mark_names_the_option(text):
    with pytest.raises(Invalid, match=r"line 2.*`decimal`"):
        fit(from_csv(text))


def test_one_stray_comma_does_not_turn_decimals_into_thousands():
    with pytest.raises(Invalid, match="'1,5' at row 31"):
        fit(from_json({"a": [f"{i}.125" for i in range(1, 31)] + ["1,5"]}))


def test_two_currencies_are_refused():
    with pytest.raises(Invalid, match=r"'€6' at row 2.*currency"):
        fit(from_json({"a": ["$5", "€6"]}))


def test_dropped_percent_signs_are_told_in_training_and_after():
    signed, plain = from_json({"a": ["12%", "7%"]}), from_json({"a": [0.12, 0.07]})
    assert codes(fit(signed).notices) == ["percent_signs"]
    assert codes(fit(plain).encode(signed).notices) == ["percent_signs"]


@pytest.mark.parametrize(
    ("trained", "value"), [(["9%", "0.5%"], 12), ([9, 15], 12), ([0.09, 0.15], 0.12)]
)
def test_a_percentage_takes_the_scale_of_training(trained, value):
    assert features(fit(from_json({"a": trained})), from_json([{"a": "12%"}])).item() == value


def test_an_open_date_order_names_the_option():
    text = "day,x\n03/04/2024,1\n05/06/2024,2\n"
    with pytest.raises(Invalid, match=r"'03/04/2024' at row 1.*`date_format`"):
        fit(from_csv(text))
    days = from_csv(text, date_format="%m/%d/%Y").ordinals("day") / 86400
    assert days[1] - days[0] == 63


def test_training_settles_what_one_row_leaves_open():
    encoder = fit(from_json({"day": ["25/03/2024", "26/03/2024"], "a": ["1,5", "2,5"]}))
    open_row = features(encoder, from_json([{"day": "03/04/2024", "a": "1.234"}]))
    assert (
        open_row.tolist()
        == features(encoder, from_json([{"day": "2024-04-03", "a": 1234}])).tolist()
    )


def test_rows_that_go_against_training_need_the_option():
    encoder = fit(from_json({"day": ["25/03/2024", "26/03/2024"], "a": ["1,5", "2,5"]}))
    text = "day,a\n03/04/2024,1.234\n03/25/2024,2\n"
    with pytest.raises(Invalid, match=r"'03/04/2024' at row 1.*`date_format`"):
        encoder.encode(from_csv(text))
    american = from_csv(text, date_format="%m/%d/%Y")
    iso = from_json({"day": ["2024-03-04", "2024-03-25"], "a": [1.234, 2]})
    assert features(encoder, american).tolist() == features(encoder, iso).tolist()


@pytest.mark.parametrize("options", [{}, {"date_format": "%Y-%m-%d"}])
def test_training_on_iso_dates_settles_no_order(options):
    encoder = fit(from_csv("day\n2024-01-01\n2024-01-02\n", **options))
    with pytest.raises(Invalid, match="`date_format`"):
        encoder.encode(from_json([{"day": "03/04/2024"}]))


def test_an_unusual_format_is_stored():
    encoder = fit(from_csv("day\n2024-25-03\n2024-26-03\n", date_format="%Y-%d-%m"))
    third_of_april = datetime(2024, 4, 3, tzinfo=UTC).timestamp() / 86400
    assert features(encoder, from_json([{"day": "2024-03-04"}])).tolist() == [[third_of_april]]


@pytest.mark.parametrize(
    "options",
    [{"delimiter": "ab"}, {"delimiter": '"'}, {"decimal": ";"}]
    + [{"date_format": form} for form in ("dd/mm/yyyy", "%Q", "%Y%Y")]
    + [{"encoding": name} for name in ("klingon", "hex", "punycode")],
)
def test_senseless_options_are_refused(options):
    with pytest.raises(ValidationError):
        ReadOptions(**options)
