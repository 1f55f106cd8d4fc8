"""Each kind of cell that people really write: marks, sentinels, units, codes and times."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from app.errors import Invalid
from app.registry.schema import CODEC
from app.tables.encoding.targets import Targets
from app.tables.options import ReadOptions
from tests.tables.cell_disguises import DISGUISES, clean_table
from tests.tables.formats import (
    as_csv,
    as_parquet,
    codes,
    features,
    fit,
    from_csv,
    from_json,
    in_every_format,
    read_file,
)

MANY = range(20, 50)


def column(cells, name="a", **options):
    """As a CSV file, beside a column that keeps an empty cell from being a blank line."""
    return from_csv(as_csv({name: cells, "z": [1.5] * len(cells)}), **options)


def read(cells, name="a", **options):
    """The column's type, its first feature, and the codes of the notices."""
    table = column(cells, name, **options)
    encoder = fit(table)
    first = encoder.describe()[0]
    return first["type"], features(encoder, table)[:, first["features"][0]], codes(encoder.notices)


def stored(value):
    return CODEC.decode(CODEC.encode(value))


@pytest.mark.parametrize("name", DISGUISES)
def test_a_disguise_changes_no_feature_and_no_target(name):
    def encoded(columns):
        table = from_csv(as_csv(columns))
        encoder = fit(table, names=[name for name in table.names if name != "y"])
        return np.hstack([features(encoder, table), Targets.fit(table, ["y"], None).encode(table)])

    for seed in range(6):
        rng = np.random.default_rng(seed)
        clean = clean_table(rng)
        assert_allclose(encoded(DISGUISES[name](clean, rng)), encoded(clean), rtol=1e-12)


@pytest.mark.parametrize("mark", ["-", "–", ".", "***", "None", "\\N", "#REF!", "N.A.", "(null)"])
def test_a_mark_among_numbers_is_an_empty_cell_and_among_words_a_level(mark):
    for name, table in in_every_format({"a": ["1", mark, "5"], "c": ["x", mark, "x"]}):
        encoder = fit(table)
        assert encoder.feature_names[:2] == ["a", "a=(missing)"], name
        assert f"c={mark}" in encoder.feature_names, name
        assert features(encoder, table)[:, :2].tolist() == [[1, 0], [3, 1], [5, 0]], name
        assert "missing_marks" in codes(encoder.notices), name


@pytest.mark.parametrize("sentinel", [-999, -9999.0, 9999, 999.9, -99, -32768, -1])
def test_a_sentinel_is_an_empty_cell_in_training_and_after(sentinel):
    table = column([*MANY, sentinel, sentinel])
    encoder, targets = stored(fit(table)), Targets.fit(table, ["a"], None)
    assert "sentinel_values" in codes(encoder.notices)
    assert codes(targets.notices) == ["sentinel_values"]
    assert np.isnan(stored(targets).encode(table)).sum() == 2
    for X in ([{"a": sentinel, "z": 1.5}], [[sentinel, 1.5]], [{"a": str(sentinel), "z": 1.5}]):
        assert features(encoder, from_json(X)).tolist() == [[34.5, 1.5, 1]]


@pytest.mark.parametrize(
    "cells",
    [
        [*MANY, -999],
        [*range(0, 990, 30), 999, 999],
        [0, 0, 99, 99],
        [-1, -1, 0, 1, 2],
        [-500, 7, 900, -999, -999],
    ],
)
def test_a_value_that_is_alone_or_not_far_is_no_sentinel(cells):
    _, values, notices = read(cells)
    assert (values.tolist(), notices) == (cells, [])
    assert fit(column(cells)).describe()[0]["mean"] == pytest.approx(np.mean(cells))


def test_the_missing_option_lists_all_marks_and_is_stored():
    text = "a,c\n1,NA\n-1.0,x\n3,gone\nunknown,x\n-999,x\n-999,x\n"
    encoder = stored(fit(from_csv(text, missing=["-1", "unknown", "gone"])))
    assert encoder.feature_names == ["a", "a=(missing)", "c=(missing)", "c=NA", "c=x"]
    mean = (4 - 2 * 999) / 4
    for row in ({"a": -1, "c": "gone"}, {"a": "Unknown", "c": None}, {"a": -1, "c": None}):
        assert_allclose(features(encoder, from_json([row])), [[mean, 1, 1, 0, 0]])
    with pytest.raises(Invalid, match=r"'-' at row 1.*`missing`"):
        encoder.encode(from_json([{"a": "-", "c": "x"}]))


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["EU", "NA", "APAC"], ["APAC", "EU", "NA"]),
        (["Europe", "NA", None], [None, "Europe", "NA"]),
        (["red", "NA", "blue"], [None, "blue", "red"]),
        (["red", "NA", "N/A", None], [None, "red"]),
    ],
)
def test_na_is_a_level_beside_blanks_or_among_codes(cells, levels):
    for name, table in in_every_format({"a": cells, "z": [1] * len(cells)}):
        assert fit(table).describe()[0]["levels"] == levels, name


@pytest.mark.parametrize(
    ("cells", "classes"),
    [(["EU", "NA", "LATAM"], ["EU", "LATAM", "NA"]), (["NO", "NA", "YES"], ["NO", "YES"])],
)
def test_na_is_a_class_among_codes(cells, classes):
    assert Targets.fit(column(cells), ["a"], None).classes == classes


@pytest.mark.parametrize(
    ("cells", "values", "code"),
    [
        (["40.7 kg", "3KG", "1,200 kgs", "8"], [40.7, 3, 1200, 8], "units_in_cells"),
        (["-3 °C", "4°C", "21.5 °C"], [-3, 4, 21.5], "units_in_cells"),
        (["80 m²", "95 m2", "120m²"], [80, 95, 120], "units_in_cells"),
        (["$250K", "$1.2M", "$900", "$0.3 bn"], [25e4, 12e5, 900, 3e8], "units_in_cells"),
        (["5'10\"", "6'0\"", "5 ft 2 in"], [70, 72, 62], "units_in_cells"),
        (["0:27:24", "26:00:01", "59:30.5"], [1644, 93601, 3570.5], "durations"),
        (["1h 30m", "45 min", "2 days 00:00:05", "PT1M"], [5400, 2700, 172805, 60], "durations"),
        (["30 min", "1 hour", "2 hours"], [1800, 3600, 7200], "durations"),
        (["<0.5", "2", "3", "≥ 10", "4"], [0.5, 2, 3, 10, 4], "limit_values"),
        (["< 1 year", "2 years", "3 years", "10+ years"], [1, 2, 3, 10], "limit_values"),
    ],
)
def test_quantities_are_numbers_as_features_and_as_targets(cells, values, code):
    kind, found, notices = read(cells)
    assert (kind, found.tolist()) == ("number", values)
    targets = Targets.fit(column(cells), ["a"], None)
    assert targets.encode(column(cells)).ravel().tolist() == values
    assert code in set(notices) & set(codes(targets.notices))


@pytest.mark.parametrize(
    "cells",
    [
        ["2WD", "4WD", "AWD"],
        ["<=50K", ">50K"],
        ["1st", "2nd", "3rd", "4th"],
        ["1st", "2nd", "3rd", *(f"{n}th" for n in range(4, 21))],
        ["studio", *(f"{n} rooms" for n in MANY)],
        ["1B", "2B", "3B"],
        ["18-25", "26-35", "36-45", "65+"],
        [f"{row}{seat}" for row in MANY for seat in "ABCD"],
        [f"Jan-{day:02}" for day in range(1, 29)],
    ],
)
def test_codes_that_only_look_like_quantities_stay_categories(cells):
    assert read(cells * 3)[0] == "category"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*(f"{n} kg" for n in MANY), "9 lb"], "'9 lb' at row 31.*another unit"),
        ([*(f"{n} kg" for n in MANY), "heavy"], "'heavy' at row 31.*not a number"),
        ([*(f"{n}k" for n in MANY), "1.2m"], "'1.2m' at row 31"),
        ([*MANY, "12B"], "'12B' at row 31"),
        ([*MANY, "1O", 4, "2O"], r"'1O' at row 31.*1 more row: row 33 \(line 34\)"),
    ],
)
def test_a_second_unit_or_a_slip_is_refused(cells, message):
    with pytest.raises(Invalid, match=message):
        read(cells)


def test_the_unit_of_training_holds_afterwards():
    encoder = stored(fit(from_json({"a": ["1 kg", "2 kg", "3 kg"]})))
    assert features(encoder, from_json({"a": [2, "2.5kg"]})).tolist() == [[2], [2.5]]
    with pytest.raises(Invalid, match="another unit"):
        encoder.encode(from_json([{"a": "2 lb"}]))


def test_leading_zeros_make_codes_even_far_down_a_file():
    for name, cells in (("a", ["02134", "10001"] * 5), ("zip", ["10001"] * 500 + ["02134"] * 9)):
        encoder = stored(fit(column(cells, name)))
        assert encoder.feature_names == ["z", f"{name}=02134", f"{name}=10001"]
        assert "codes_as_categories" in codes(encoder.notices)
        assert features(encoder, from_json([{name: 2134, "z": 1}])).tolist() == [[1, 1, 0]]


@pytest.mark.parametrize(
    ("name", "cells", "is_feature"),
    [
        *[(name, MANY, False) for name in ("No", "S.No", "Sl. No.", "Serial No.", "Nr.")],
        *[(name, MANY, True) for name in ("x", "t", "day", "week_no")],
        ("NO", [n * n for n in MANY], True),
        ("Unnamed: 0", [*range(30), *range(30)], False),
    ],
)
def test_row_numbers_are_no_features(name, cells, is_feature):
    assert (name in fit(column(list(cells), name)).kinds) == is_feature


def test_true_fits_a_column_of_zeros_and_ones_alone():
    encoder = fit(from_json({"bit": [0, 1, 1], "n": [0, 1, 7]}))
    assert features(encoder, from_json({"bit": [True, "no"], "n": [1, 1]}))[:, 0].tolist() == [1, 0]
    with pytest.raises(Invalid, match="column 'n' is not a number"):
        encoder.encode(from_json([{"bit": 1, "n": True}]))


def test_a_float32_level_matches_its_json_spelling():
    doses = pa.array([0.1, 0.2, 0.2], pa.float32())
    table = read_file(as_parquet({"dose": doses}), "parquet", ReadOptions())
    encoder = fit(table, dose="category")
    assert encoder.feature_names == ["dose=0.1", "dose=0.2"]
    sent = from_json({"dose": [0.2, float(np.float32(0.2))]})
    assert features(encoder, sent).tolist() == [[0, 1], [0, 1]]


def test_one_value_in_two_precisions_is_a_constant():
    assert set(read([0.7, float(np.float32(0.7))] * 3)[1]) == {0.7}
    assert len(set(read([1_700_000_000, 1_700_000_001] * 3)[1])) == 2


@pytest.mark.parametrize(
    ("name", "cells", "days"),
    [
        (
            "a",
            ["2005Q1", "2005-Q4", "Q2 2006", "3Q06"],
            ["2005-01", "2005-10", "2006-04", "2006-07"],
        ),
        ("a", ["2020M01", "Feb-20", "2020 Mar", "Apr '20"], [f"2020-0{m}" for m in "1234"]),
        ("a", ["2021-W01", "2020H2"], ["2021-01-04", "2020-07"]),
        ("a", [1_704_067_200_000, 1_704_153_600_000], ["2024-01-01", "2024-01-02"]),
        (
            "created_at",
            [1_704_067_201, 1_704_067_262],
            ["2024-01-01T00:00:01", "2024-01-01T00:01:02"],
        ),
        ("Order Date", [45_292, 45_293.5], ["2024-01-01", "2024-01-02T12"]),
        (
            "a",
            ["2024-01-01", "45293", "2024-01-03", "-"],
            ["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-02"],
        ),
    ],
)
def test_periods_and_counted_times_are_dates(name, cells, days):
    kind, trend, _ = read(cells, name)
    assert kind == "date"
    assert_allclose(trend * 86400, np.array(days, "datetime64[s]").astype(float), rtol=1e-14)


def test_serial_dates_are_dates_when_types_says_so():
    table = column([44_941, 44_952], "sold")
    assert fit(table).kinds["sold"] == "number"
    encoder = fit(table, sold="date")
    sent = from_json({"sold": [44_941, "2023-01-15"], "z": [1, 1]})
    assert_array_equal(*features(encoder, sent))


def test_a_time_of_day_gives_its_hours_and_a_daily_cycle():
    table = from_json({"start": [f"{hour:02}:30" for hour in range(24)]})
    encoder = stored(fit(table))
    assert [cycle["cycle"] for cycle in encoder.describe()[0]["cycles"]] == ["day"]
    rows = features(encoder, from_json({"start": ["13:30", "1:30 pm", "2024-05-06T13:30:00"]}))
    assert_allclose(rows, [features(encoder, table)[13]] * 3)
    assert rows[0, 0] == 13.5 / 24


@pytest.mark.parametrize(
    "cells",
    [
        ["9:05", "11:00", "1:15 PM"],
        ["2019Q4", "2020Q1", "2020Q3"],
        ["Dec-19", "Jan-20", "Apr-20"],
        ["2024-10-27T02:30:00+02:00", "2024-10-27T02:10:00+01:00"],
        ["009", "010", "100"],
    ],
)
def test_order_by_takes_every_kind_of_time(cells):
    assert (np.diff(column(cells).ordinals("a")) > 0).all()


def test_calendar_terms_follow_the_clock_as_written():
    days = [datetime(2024, 1, 1) + timedelta(days=n) for n in range(400)]
    plain = from_json({"day": days})
    expected = features(fit(plain), plain)
    zoned = {"day": [day.replace(tzinfo=ZoneInfo("Europe/Berlin")) for day in days]}
    tables = (
        from_json(zoned),
        from_csv(as_csv(zoned)),
        read_file(as_parquet(zoned), "parquet", ReadOptions()),
    )
    for table in tables:
        assert_array_equal(features(fit(table), table), expected)
        assert_array_equal(features(fit(table), plain.take(slice(2))), expected[:2])
    elsewhere = from_json([{"day": days[9].replace(tzinfo=ZoneInfo("Asia/Tokyo"))}])
    assert codes(fit(tables[0]).encode(elsewhere, shortcut=True).notices) == ["time_zone"]


def test_what_is_settled_at_fit_holds_at_predict(client):
    rows = [[f"{n} kg", -999 if n % 9 == 0 else n % 7, f"${3 * n}K"] for n in MANY]
    content = as_csv(dict(zip(["weight", "age", "price"], zip(*rows, strict=True), strict=True)))
    record = client.post(
        "/fit", files={"file": ("a.csv", content)}, data={"target": "price"}
    ).json()
    assert {"units_in_cells", "sentinel_values"} <= {each["code"] for each in record["warnings"]}
    X = [{"weight": 30, "age": -999}, {"weight": "400kg", "age": 3}]
    answer = client.post("/predict", json={"model": record["model"], "X": X}).json()
    assert_allclose(answer["predictions"], [90_000, 1_200_000], rtol=1e-3)
    assert [each["code"] for each in answer["warnings"]] == [
        "missing_values",
        "outside_training_range",
    ]
