"""The profile of the training columns, and the rows that it shows to be unusual."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from app.tables.encoding.encoder import Encoder, infer_schema, survey
from app.tables.table import Table
from tests.tables.formats import codes, fit, from_json, houses, records

ORDINARY = records(houses())[0]


@pytest.mark.parametrize("shortcut", [True, False])
@pytest.mark.parametrize(
    ("change", "is_unusual", "unknown", "code"),
    [
        ({"area": 2100}, False, [], None),
        ({"area": 20_000}, True, [], "outside_training_range"),
        ({"rooms": -3}, True, [], "outside_training_range"),
        ({"sold": "2031-01-01"}, True, [], "outside_training_range"),
        ({"area": None}, False, [0], "missing_values"),
        ({"rooms": None}, True, [1], "missing_values"),
        ({"city": "Lima"}, True, [2], "unseen_category"),
        ({"city": None}, False, [], None),
        ({"garden": None, "sold": None}, False, [3, 4], "missing_values"),
    ],
)
def test_what_makes_a_row_unusual(change, is_unusual, unknown, code, shortcut):
    encoded = fit(from_json(houses())).encode(from_json([ORDINARY, ORDINARY | change]), shortcut)
    assert codes(encoded.notices) == ([code] if code else [])
    assert encoded.unusual.tolist() == [False, True] if is_unusual else encoded.unusual is None
    assert {j: rows.tolist() for j, rows in encoded.unknown.items()} == {
        j: [False, True] for j in unknown
    }


@pytest.mark.parametrize("n_rows", [1, 7, 20_000])
def test_a_bare_matrix_is_checked_too(n_rows):
    rng = np.random.default_rng(0)
    encoder, X = fit(Table.from_matrix(rng.random((500, 4)))), rng.random((n_rows, 4))
    assert encoder.encode(Table.from_matrix(X)).unusual is None
    X[-1, 2] = 1.5
    encoded = encoder.encode(Table.from_matrix(X))
    assert np.flatnonzero(encoded.unusual).tolist() == [n_rows - 1]
    assert f"in 'x2' (1 row): see row {n_rows}." in encoded.notices[0].message


def test_a_typing_error_in_training_does_not_hide_the_next():
    sizes = np.random.default_rng(0).uniform(3, 10, (5000, 1))
    sizes[:2] = [[58.9], [31.8]]
    encoded = fit(Table.from_matrix(sizes, ["mm"])).encode(from_json({"mm": [11, 45]}))
    assert encoded.unusual.tolist() == [False, True]


@pytest.mark.parametrize("draw", ["normal", "lognormal", "exponential", "poisson"])
def test_ordinary_rows_are_seldom_unusual(draw):
    X = getattr(np.random.default_rng(0), draw)(size=(6000, 10))
    unusual = fit(Table.from_matrix(X[:1000])).encode(Table.from_matrix(X[1000:])).unusual
    assert unusual is None or unusual.mean() < 0.02


@pytest.mark.parametrize(("n", "tolerance"), [(900, 0), (60_000, 0.03)])
def test_partitions_give_the_profile_of_the_whole(n, tolerance):
    """Exactly, until there are so many rows that the inner quantiles come from a sample."""
    rng = np.random.default_rng(0)
    X = np.column_stack([np.linspace(0, 1, n), np.arange(n) % 7 / 7, rng.random(n), rng.random(n)])
    X[rng.random(n) < 0.2, 2] = np.nan
    X[[5, n - 5], 3] = -999  # once in each of two partitions
    table = Table.from_matrix(X, list("abcd"))
    schema = infer_schema(table, table.names, {})
    parts = [survey(schema, table.take(rows), None) for rows in np.array_split(np.arange(n), 13)]
    merged, whole = Encoder.from_survey(sum(parts[1:], parts[0])), fit(table)
    assert merged.notices == whole.notices
    filled = np.where(X == -999, np.nan, X)
    deciles = np.nanquantile(filled, np.arange(11) / 10, axis=0, method="inverted_cdf")
    for encoder in (merged, whole):
        columns = encoder.describe()
        assert_allclose([c["quantiles"] for c in columns], deciles.T, atol=tolerance + 1e-12)
        assert_allclose([c["missing"] for c in columns], np.isnan(filled).mean(axis=0))
        assert_allclose([c["mean"] for c in columns], np.nanmean(filled, axis=0))
        assert [c["limits"] for c in columns] == [c["limits"] for c in whole.describe()]


def test_quantiles_are_weighted():
    (column,) = fit(from_json({"a": [1, 2, 3, None]}), [1, 8, 1, 10.0]).describe()
    assert (column["quantiles"], column["missing"]) == ([1, 1, *[2] * 8, 3], 0.5)


def test_rows_that_were_learned_later_are_usual():
    encoder = fit(from_json(houses()))
    later = from_json([ORDINARY | {"sold": "2031-01-01", "rooms": 12}])
    widened = encoder.widened(encoder.encode(later).dense)
    assert widened.encode(later).unusual is None
    assert widened.encode(from_json([ORDINARY | {"area": 20_000}])).unusual.tolist() == [True]


def test_a_new_level_is_not_unusual_where_new_levels_are_routine():
    customers = [f"c{number}" for number in np.random.default_rng(0).integers(300, size=400)]
    training = Table.from_columns({"customer": customers, "shop": ["north", "south"] * 200})
    rows = Table.from_columns({"customer": ["c999", "c999"], "shop": ["north", "east"]})
    encoded = fit(training).encode(rows)
    assert encoded.unusual.tolist() == [False, True]
    assert encoded.unknown[0].all()
    assert [notice.code for notice in encoded.notices] == ["unseen_category"] * 2
