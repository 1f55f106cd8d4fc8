from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer

from app.errors import Invalid
from app.tables.limits import MAX_NGRAMS
from app.tables.table import Table
from tests.tables.formats import codes, features, fit, from_csv, from_json, in_every_format

MANY = range(30)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("a", ["1", " 2", "?", "N/A"], "number"),
        ("a", ["Yes", "no", None], "boolean"),
        ("a", ["M", "F"], "category"),
        ("a", ["red", "blue", "green"], "category"),
        ("a", ["1", "A", "B", "C"], "category"),
        ("a", ["4 Mar 2024", "2024-03-05"], "date"),
        ("a", [f"said word{i} twice" for i in MANY], "text"),
        ("a", [f"K{i}" for i in MANY], None),
        ("a", [None, "NA"], None),
        ("a", list(MANY), "number"),
        ("paid", list(MANY), "number"),
        ("store_id", [i % 3 for i in MANY], "category"),
        *[(name, list(MANY), None) for name in ("id", "Unnamed: 0", "", "customerId", "row_no")],
        ("id", [10**18 + i for i in MANY], None),
    ],
)
def test_types_are_inferred(name, cells, kind):
    encoder = fit(from_json({name: cells}))
    assert encoder.columns == ([(name, kind)] if kind else [])
    assert kind or codes(encoder.notices) in (["identifier_dropped"], ["empty_column"])


def test_types_override_inference():
    table = from_json({"id": list(MANY), "key": [f"K{i}" for i in MANY], "day": [20240304] * 30})
    encoder = fit(table, ID="number", key="category", day="date")
    assert encoder.columns == [("id", "number"), ("key", "category"), ("day", "date")]


@pytest.mark.parametrize(
    "cells", [["1", "2", "3", "n.o."], [*map(str, range(3)), *["unknown"] * 50, *map(str, MANY)]]
)
def test_numbers_with_unreadable_cells_never_become_a_category(cells):
    with pytest.raises(Invalid, match=r"row 4, column 'a' is not a number"):
        fit(from_json({"a": cells}))


def test_infinity_and_rounded_integers_are_refused_in_files():
    with pytest.raises(Invalid, match=r"'-inf' at row 2 \(line 3\).*infinite"):
        fit(from_csv("a\n1\n-inf\n"))
    for name, table in in_every_format({"a": [1, 2**53 + 1], "b": [1, 2]}):
        if name != "xlsx":  # which holds only floats
            with pytest.raises(Invalid, match="precision"):
                fit(table)


def test_empty_cells_take_the_weighted_mean():
    encoder = fit(
        from_json({"a": [1, 4, None, 100], "b": [True, False, None, True]}), [2, 1, 5, 0.0]
    )
    encoded = encoder.encode(from_json([{"a": "?"}, {"b": None}]))
    assert_allclose(encoded.dense, [[2, 1, 2 / 3]] * 2)
    assert codes(encoder.notices) == codes(encoded.notices) == ["missing_values"]


def test_categories():
    encoder = fit(from_json({"c": ["red", " RED", "red", "blue", None], "d": list("ppqqq")}))
    assert encoder.feature_names == ["c=(missing)", "c=blue", "c=red", "d=p", "d=q"]
    assert codes(encoder.notices) == ["merged_categories"]
    table = from_json({"c": ["Red ", "", "green"], "d": ["z", "p", "Q"]})
    expected = [[0, 0, 1, 0.4, 0.6], [1, 0, 0, 1, 0], [0.2, 0.2, 0.6, 0, 1]]
    assert_allclose(features(encoder, table), expected)
    assert codes(encoder.encode(table).notices) == ["unseen_category"] * 2


def test_thousands_of_levels_stay_sparse():
    table = from_csv("c\n" + "".join(f"level{i % 5000}\n" for i in range(20_000)))
    sparse = fit(table).encode(table).sparse
    assert (sparse.shape, sparse.nnz) == ((20_000, 5000), 20_000)


def test_columns_match_by_name_or_by_position():
    encoder = fit(from_json({"a": [1, 2], "Colour": ["red", "blue"]}))
    for X in ([{"extra": [], " COLOUR ": "red", "a": 5}], [[5, "red"]]):
        assert features(encoder, from_json(X)).tolist() == [[5, 0, 1]]
    with pytest.raises(Invalid, match=r"no row has: 'Colour'\. Did you mean 'color'"):
        encoder.encode(from_json([{"a": 1, "color": "red"}]))
    with pytest.raises(Invalid, match="has 3 values but the model takes 2"):
        encoder.encode(from_json([[1, 2, 3]]))


def test_one_column_does_not_stand_in_for_two():
    with pytest.raises(Invalid, match="no row has: 'A'"):
        fit(from_json({"a": [1], "A": [2]})).encode(from_json([{"a": 1}]))


def test_prediction_never_guesses_types_again():
    encoder = fit(from_json({"n": [1, 2, 3], "c": ["01", "A", "B"]}))
    assert features(encoder, from_csv("n,c\n1,01\n")).tolist() == [[1, 1, 0, 0]]
    with pytest.raises(Invalid, match="'many' at row 1"):
        encoder.encode(from_json([{"n": "many", "c": "A"}]))


def test_a_bare_matrix_passes_through_without_a_copy():
    X = np.arange(6.0).reshape(2, 3)
    table = Table.from_matrix(X)
    assert fit(table).encode(table).dense is X
    some = fit(table, names=["x2", "x0"])
    assert some.encode(table).dense.tolist() == [[0, 2], [3, 5]]


def test_filling_in_leaves_the_table_alone():
    X = np.array([[1.0], [np.nan]])
    table = Table.from_matrix(X, ["a"])
    assert features(fit(table), table).tolist() == [[1, 0], [1, 1]]
    assert np.isnan(X[1, 0])


def every(step, n):
    return [datetime(2020, 1, 1) + i * step for i in range(n)]


@pytest.mark.parametrize(
    ("moments", "cycles"),
    [
        (every(timedelta(days=1), 10), set()),
        (every(timedelta(days=1), 60), {"week"}),
        (every(timedelta(days=1), 400), {"week", "year"}),
        (every(timedelta(weeks=1), 100), {"year"}),
        (every(timedelta(hours=1), 100), {"day"}),
        ([datetime(2020 + i // 12, 1 + i % 12, 1) for i in range(36)], {"year"}),
        ([datetime(2000 + i, 1, 1) for i in range(20)], set()),
    ],
)
def test_dates_give_only_the_cycles_that_they_can_show(moments, cycles):
    (column,) = fit(from_json({"at": moments})).describe()
    assert {cycle["cycle"] for cycle in column["cycles"]} == cycles


def test_date_features_span_a_trend_and_any_weekly_pattern():
    days = every(timedelta(days=1), 70)
    y = np.array([0.1 * i + [3, 1, 4, 1, 5, 9, 2][day.weekday()] for i, day in enumerate(days)])
    table = from_json({"day": days})
    X = np.column_stack([features(fit(table), table), np.ones(70)])
    assert_allclose(X @ np.linalg.lstsq(X, y)[0], y, atol=1e-6)


def test_text_equals_scikit_learn():
    texts = [f"Ünï 🙂 {'spam ' * (i % 4)}and eggs no{i}" for i in MANY] + ["", "a"]
    table = from_json({"t": texts})
    encoder = fit(table)
    peer = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, smooth_idf=False
    )
    expected = peer.fit_transform(texts).toarray()
    assert encoder.feature_names == [f"t~{ngram}" for ngram in peer.get_feature_names_out()]
    assert_allclose(features(encoder, table), expected, rtol=1e-12)
    assert not features(encoder, from_json({"t": [None, "zzz"]})).any()


def test_text_is_capped():
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvw "), (2000, 40))
    assert fit(from_json({"t": list(map("".join, letters))})).n_features == MAX_NGRAMS


def test_group_keys_agree_between_formats():
    columns = {"g": ["Ann", "ann ", "Bo", None], "n": [1, 2, 1, 2]}
    keys = {(*t.group_keys("g"), *t.group_keys("n")) for _, t in in_every_format(columns)}
    (only,) = keys
    assert [only.index(key) for key in only] == [0, 0, 2, 3, 4, 5, 4, 5]


def test_order_needs_a_value_in_every_row():
    with pytest.raises(Invalid, match=r"row 2, column 'at'.*`order_by`"):
        from_json({"at": ["2024-01-01", None]}).ordinals("at")
    with pytest.raises(Invalid, match="neither numbers nor dates"):
        from_json({"at": ["soon", "later"]}).ordinals("at")


def test_dates_that_many_rows_share_get_indicators_and_new_ones_none():
    encoder = fit(from_json({"day": ["2024-01-03", "2024-01-01", "2024-01-02"] * 5}))
    assert encoder.feature_names == ["day:trend", *(f"day=2024-01-0{i}" for i in (1, 2, 3))]
    for n in (1, 20):
        table = from_json({"day": ["2024-01-02", "2024-01-09"] * n})
        assert features(encoder, table)[:, 1:].tolist() == [[0, 1, 0], [0, 0, 0]] * n
        assert codes(encoder.encode(table).notices) == ["outside_training_range"]
