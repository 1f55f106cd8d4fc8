"""The same rows give the same encoder and features, however they arrive."""

import pickle
from datetime import date, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from app.registry.migrations.format_1_tables import migrate
from app.registry.schema import CODEC
from app.tables.encoding.encoder import Encoder, infer_schema, survey
from tests.tables.formats import features, fit, from_json, houses, in_every_format, records, seeded

WORDS = ["red", "Red ", "blue", "a,b", 'say "hi"', "two\nlines", "é", "=1+1", "NA", "x;y", "日本"]
CELLS = [
    st.integers(-(10**12), 10**12),
    st.floats(-1e9, 1e9).map(lambda value: float(f"{value:.15g}")),  # all that xlsx keeps
    st.booleans(),
    st.sampled_from(WORDS),
    st.dates(date(1950, 1, 1), date(2100, 1, 1)),
    st.datetimes(datetime(1990, 1, 1), datetime(2050, 1, 1)).map(
        lambda moment: moment.replace(microsecond=0)
    ),
    st.lists(st.sampled_from(["the", "cat", "sat", "on", "mat"]), min_size=4, max_size=6).map(
        " ".join
    ),
]
NAMES = ["a", "B c", "größe", "*", "^x$", "x^2", "n, m", "[1]"]


@st.composite
def tables(draw):
    n = draw(st.integers(1, 24))
    columns = {"first": draw(st.lists(st.integers(0, 9), min_size=n, max_size=n))}
    for name in draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True)):
        cell = draw(st.sampled_from(CELLS))
        columns[name] = draw(st.lists(st.one_of(cell, cell, st.none()), min_size=n, max_size=n))
    return columns


@seeded(60)
@given(tables())
def test_every_format_gives_the_same_encoder_and_features(columns):
    reference = fit(from_json(columns))
    expected = features(reference, from_json(columns))
    for name, table in in_every_format(columns):
        encoder = fit(table)
        assert encoder.columns == reference.columns, name
        assert encoder.feature_names == reference.feature_names, name
        assert encoder.notices == reference.notices, name
        assert_array_equal(features(encoder, table), expected, name)
        assert_array_equal(features(reference, table), expected, name)


@pytest.fixture
def columns():
    notes = [f"note {i % 7} about flat number {i}" for i in range(60)]
    return houses() | {"notes": notes, "audited": [date(2024, 1, 1 + i % 4) for i in range(60)]}


def test_the_order_of_rows_does_not_matter(columns):
    table = from_json(columns)
    shuffled = fit(table.take(np.random.default_rng(0).permutation(table.n_rows)))
    assert shuffled.feature_names == fit(table).feature_names
    assert_allclose(features(shuffled, table), features(fit(table), table), rtol=1e-12)


def test_weights_equal_repeated_rows():
    table = from_json(houses())
    times = np.random.default_rng(0).integers(0, 4, table.n_rows)
    weighted, repeated = fit(table, times * 1.0), fit(table.take(np.repeat(range(60), times)))
    probe = from_json(
        [{"city": "unseen"} | dict.fromkeys(["area", "rooms", "garden", "sold", "price"])]
    )
    assert weighted.feature_names == repeated.feature_names
    assert_allclose(features(weighted, probe), features(repeated, probe), rtol=1e-12)


def test_surveys_of_parts_merge_into_that_of_the_whole(columns):
    table, weights = from_json(columns), np.linspace(0.5, 2, 60)
    schema = infer_schema(table, table.names, {})
    parts = [slice(0, 2), slice(2, 2), slice(2, 31), slice(31, 60)]
    surveys = [pickle.loads(pickle.dumps(survey(schema, table.take(p), weights[p]))) for p in parts]
    merged, whole = Encoder.from_survey(sum(surveys[1:], surveys[0])), fit(table, weights)
    assert (merged.feature_names, merged.notices) == (whole.feature_names, whole.notices)
    assert_allclose(features(merged, table), features(whole, table), rtol=1e-12)


def test_state_restores_the_encoder(columns):
    table = from_json(columns)
    encoder = fit(table)
    restored = CODEC.decode(CODEC.encode(encoder))
    assert restored.describe() == encoder.describe()
    assert_array_equal(features(restored, table), features(encoder, table))


def test_one_row_at_a_time_equals_all_at_once():
    columns = houses()
    encoder = fit(from_json(columns))
    singly = np.vstack([features(encoder, from_json([row])) for row in records(columns)])
    assert_array_equal(singly, features(encoder, from_json(columns)))
    assert encoder.encode(from_json(records(columns)[:2]), shortcut=True).sparse is None


def test_format_1_keeps_its_order_of_features_and_its_utc():
    """It put the trends of all dates before their waves."""
    old = {
        "columns": [["a", "date"], ["b", "date"]],
        "means": np.zeros(2),
        "calendars": [[["week", 1]], [["day", 1]]],
        "matrix_width": None,
    } | dict.fromkeys(
        ["decimals", "date_formats", "notices", "levels", "frequencies", "occasions", "texts"], ()
    )
    targets = {"names": ["y"], "classes": None, "decimals": []}
    encoder = CODEC.decode(migrate({"encoder": old, "targets": targets})["encoder"])
    assert encoder.feature_names[:3] == ["a:trend", "b:trend", "a:week_sin1"]
    table = from_json([{"a": "1970-01-08", "b": "1970-01-02T08:00+02:00"}])
    for shortcut in (True, False):
        assert_allclose(encoder.encode(table, shortcut).dense, [[7, 1.25, 0, 1, 1, 0]], atol=1e-12)
