import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from app.errors import Invalid, RidgedError, TooLarge, Unparsable
from app.tables.io.json_body import read_json
from app.tables.limits import MAX_COLUMNS
from tests.tables.formats import as_json, features, fit, from_json

# Large bodies take another parser, so each case runs at both sizes.
SIZES = pytest.mark.parametrize("n_good", [1, 1000])


def body(n_good, last_rows, rest=""):
    return f'{{"X": [{"[1.5, 2], " * n_good}{last_rows}]{rest}}}'.encode()


@SIZES
def test_a_matrix_arrives_exactly_with_its_targets_weights_and_options(n_good):
    rng = np.random.default_rng(0)
    X, y, w = rng.normal(size=(n_good, 3)), rng.normal(size=(n_good, 2)), rng.random(n_good)
    options = {"alpha": [1, 2.5], "name": "a[0", "types": {"x0": "number"}}
    sent = {"X": X.tolist(), "y": y.tolist(), "sample_weight": w.tolist(), **options}
    data, fields = read_json(as_json(sent))
    assert fields == options
    assert (data.X.names, data.X.named, data.y.names) == (["x0", "x1", "x2"], False, ["y0", "y1"])
    assert_array_equal(features(fit(data.X), data.X), X)
    assert_array_equal(data.y.numbers("y1"), y[:, 1])
    assert_array_equal(data.weights, w)


@SIZES
@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("[3]", "has 1 value"),
        ("[3], [4, 5, 6]", "has 1 value"),
        ("[1, [2]]", "column 2 of `X` is a list"),
        ("[[], [1, 2]]", "column 1 of `X` is a list"),
        ("[1, [2, 3]], [4, []]", "column 2 of `X` is a list"),
        ('[true, "x"]', "column 1 of `X` is a boolean"),
        ("[1, null]", "column 2 of `X` is null"),
        ('[1, "x"]', "'x1' is not a number"),
        ('[1, "NaN"]', "'x1' cannot be filled in"),
        ("[1, 1e999]", "is infinite"),
        ("[1, 9007199254740993]", "precision"),
        ("[1, 100000000000000000000001]", "precision"),
        ("7", "is not a list"),
        ('{"a": 1, "b": 2}', "is not a list"),
    ],
)
def test_a_bad_row_is_refused_by_its_place(n_good, rows, cause):
    with pytest.raises(Invalid, match=rf"(?i)row {n_good + 1}\b.*{cause}"):
        table = read_json(body(n_good, rows))[0].X
        fit(table).encode(table)


@SIZES
def test_nan_is_not_json(n_good):
    with pytest.raises(Unparsable, match=rf"line 1 column {10 * n_good + 12}.*no NaN"):
        read_json(body(n_good, "[1, NaN]"))


@SIZES
def test_large_values_that_float64_holds_pass(n_good):
    table = read_json(body(n_good, "[1e300, 9007199254740992]"))[0].X
    assert table.is_bare
    assert features(fit(table), table)[-1].tolist() == [1e300, 2.0**53]


@pytest.mark.parametrize("n", [3, 2000])
def test_named_columns_check_precision_and_nesting_too(n):
    with pytest.raises(Invalid, match=r"row 2, column 'a'.*precision"):
        fit(from_json({"a": [10**18 + i for i in range(n)]}))
    with pytest.raises(Invalid, match=r"row 1, column 'a' holds a list"):
        fit(from_json({"a": [[i] for i in range(n)]}))
    with pytest.raises(Invalid, match=rf"'True' at row {n + 1}, column 'a' is not a number"):
        fit(from_json({"a": [*range(n), True]}))


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        ([1], "must be a JSON object"),
        ({"X": []}, "no rows"),
        ({"X": "a"}, "list of rows"),
        ({"X": {"a": 1}}, "put it in a list"),
        ({"X": {"a": [1], "b": [1, 2]}}, "'b' has 2 values"),
        ({"X": [{"a": 1}, [1]]}, "row 2 is not an object"),
        ({"X": [[1]], "y": [1, 2]}, "`y` has 2 values but `X` has 1 row"),
        ({"X": [[1]], "y": "price"}, "`target`"),
        ({"X": [[1], [2]], "sample_weight": [1, -1]}, "row 2.*not a weight"),
        ({"y": [1]}, "no `X`"),
    ],
)
def test_wrong_shapes_are_named(sent, message):
    with pytest.raises(Invalid, match=message):
        read_json(as_json(sent))


@pytest.mark.parametrize("depth", [300, 100_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(RidgedError, match="nest 200 deep"):
        read_json(body(1000, "[1, 2]", f', "alpha": {"[" * depth}{"]" * depth}'))


def test_width_is_limited_but_fits_a_large_precomputed_kernel():
    assert len(from_json([[0.5] * 20_000]).names) == 20_000
    with pytest.raises(TooLarge, match="columns"):
        from_json([[0] * (MAX_COLUMNS + 1)])


def test_rows_that_share_no_keys_are_not_filled_out():
    with pytest.raises(TooLarge, match="same keys"):
        from_json([{f"key {i}": 1} for i in range(4000)])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "windows-1252"])
def test_json_saved_on_windows(encoding):
    data, _ = read_json(json.dumps({"X": [{"größe": 1}]}, ensure_ascii=False).encode(encoding))
    assert data.X.names == ["größe"]


def test_json_rows_need_neither_polars_nor_scipy():
    script = """
import sys
sys.modules.update(polars=None, scipy=None)
from app.tables.encoding.encoder import Encoder, infer_schema, survey
from app.tables.io.json_body import read_json
table = read_json(b'{"X": [{"a": 1, "c": "red"}, {"a": null, "c": "blue"}]}')[0].X
encoder = Encoder.from_survey(survey(infer_schema(table, table.names, {}), table, None))
print(encoder.encode(table, shortcut=True).dense.tolist())
print(read_json(b'{"X": [%s[1]]}' % (b'[1],' * 9999))[0].X.n_rows)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.splitlines() == ["[[1.0, 0.0, 0.0, 1.0], [1.0, 1.0, 1.0, 0.0]]", "10000"]
