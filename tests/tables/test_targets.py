import numpy as np
import pytest
from numpy.testing import assert_array_equal

from app.errors import Invalid
from app.tables.encoding.targets import Targets
from app.tables.io.json_body import read_json
from tests.tables.formats import from_csv, from_json, in_every_format


@pytest.mark.parametrize(
    ("cells", "task", "classes"),
    [
        (["spam", "Ham", "ham", "ham"], None, ["ham", "spam"]),
        ([True, False, None, True], None, [False, True]),
        (["yes", "no", "no", "no"], None, ["no", "yes"]),
        ([10, 9, 9, None], "classification", [9, 10]),
        ([10, 9, 9, None], None, None),
    ],
)
def test_classes_are_as_typed_in_every_format(cells, task, classes):
    for name, table in in_every_format({"x": [1, 2, 3, 4], "t": cells}):
        assert repr(Targets.fit(table, ["t"], task).classes) == repr(classes), name


def test_classes_are_coded_one_against_the_rest():
    two, three = from_json({"t": ["b", "a", None]}), from_json({"t": ["c", "a", "b"]})
    assert_array_equal(Targets.fit(two, ["t"], None).encode(two), [[1], [-1], [np.nan]])
    merged = Targets.fit(two, ["t"], None) + Targets.fit(three.take(slice(1)), ["t"], None)
    assert merged.encode(three).tolist() == [[-1, -1, 1], [1, -1, -1], [-1, 1, -1]]


def test_y_matches_named_targets_by_position():
    targets = Targets.fit(from_csv("p;q\n1,5;2\n"), ["p", "q"], None)
    y = read_json(b'{"X": [[0], [0]], "y": [[1, null], ["3.000", 4]]}')[0].y
    assert_array_equal(targets.encode(y), [[1, np.nan], [3000, 4]])
    with pytest.raises(Invalid, match="1 value per row but the model has 2 targets"):
        targets.encode(from_json({"y": [1]}))


@pytest.mark.parametrize(
    ("columns", "task", "message"),
    [
        ({"t": [1, 2, "x"]}, None, "row 3.*not a number"),
        ({"t": ["a", "b"]}, "regression", "holds labels"),
        ({"t": ["a", "2", "a"]}, "regression", "row 1.*not a number"),
        ({"t": ["a", "a"]}, None, "at least two"),
        ({"t": ["a", "b"], "u": [1, 2]}, None, "one target"),
        ({"t": ["2024-01-01", "2024-01-02"]}, None, "holds dates"),
        ({"t": list(range(1001))}, "classification", "at most 1,000"),
    ],
)
def test_unusable_targets(columns, task, message):
    table = from_json(columns)
    with pytest.raises(Invalid, match=message):
        targets = Targets.fit(table, table.names, task)
        targets.require_two_classes()
        targets.encode(table)


def test_an_unknown_class_is_refused_by_its_place():
    targets = Targets.fit(from_json({"t": ["a", "b"]}), ["t"], None)
    with pytest.raises(Invalid, match="'c' at row 2"):
        targets.encode(from_json({"t": ["A", "c"]}))


@pytest.mark.parametrize(
    ("trained", "sent", "expected"),
    [(["a", "b"], ["b", "c"], [[1], [np.nan]]), ([2, 3], [5, "unknown"], [[5], [np.nan]])],
)
def test_lenient_labels_are_empty_where_they_cannot_be_read(trained, sent, expected):
    targets = Targets.fit(from_json({"t": trained}), ["t"], None)
    assert_array_equal(targets.encode(from_json({"t": sent}), strict=False), expected)


@pytest.mark.parametrize(
    ("cells", "classes"),
    [([0, 0, None, 1.0], [0, 1]), ([0, 1, 0, 2], None), ([2, 1, 0, 1], None), ([1] * 4, None)],
)
def test_zeros_and_ones_are_classes_however_the_rows_are_split(cells, classes):
    table = from_json({"t": cells})
    assert Targets.fit(table, ["t"], None).classes == classes
    assert Targets.fit(table, ["t"], "regression").classes is None
    for cut in range(1, 4):
        first = Targets.fit(table.take(slice(cut)), ["t"], None)
        assert (first + first.refit(table.take(slice(cut, 4)))).classes == classes
