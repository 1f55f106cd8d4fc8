"""Sparse features are built in blocks, within the memory that the encoder tells beforehand."""

import tracemalloc

import numpy as np
from scipy import sparse

from app.tables.encoding import encoded
from app.tables.encoding import sparse as blocks
from app.tables.encoding.columns import text
from app.tables.table import Table
from tests.tables.formats import fit


def peak_of(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_unseen_levels_never_take_rows_times_levels():
    encoder = fit(Table.from_columns({"c": [f"l{i}" for i in range(20_000)]}), c="category")
    table = Table.from_columns({"c": [f"new{i}" for i in range(1000)]})
    sums, peak = peak_of(lambda: [X.sum(axis=1) for _, _, X in encoder.encode(table).blocks()])
    np.testing.assert_allclose(np.concatenate(sums), np.ones(1000))
    assert peak < encoder.encoding_bytes(table, in_blocks=True) < 12 * 1000 * 20_000 / 2
    assert encoder.encoding_bytes(table) > 12 * 1000 * 20_000


def test_blocks_change_neither_the_ngrams_nor_the_features(monkeypatch):
    rng = np.random.default_rng(0)
    notes = [
        " ".join(f"w{n}" for n in rng.integers(0, 300, size)) for size in rng.integers(0, 40, 300)
    ]
    columns = {"notes": notes, "city": rng.choice(["Oslo", "Lima"], 300).tolist()}
    at_once = fit(Table.from_columns(columns))
    expected = at_once.encode(Table.from_columns(columns)).sparse
    for module in (blocks, encoded, text):
        monkeypatch.setattr(module, "BLOCK_VALUES", 5000)
    table = Table.from_columns(columns)
    encoder = fit(table)
    assert encoder.describe() == at_once.describe()
    parts = [X for _, _, X in encoder.encode(table).blocks()]
    assert len(parts) > 10
    assert (
        (sparse.vstack(parts) != expected).nnz
        == (encoder.encode(table).sparse != expected).nnz
        == 0
    )
    assert 12 * expected.nnz < encoder.encoding_bytes(table) < 2 * 12 * expected.nnz


def test_an_encoder_without_its_text_keeps_the_other_features():
    notes = [f"note number {i} here" for i in range(30)]
    table = Table.from_columns({"notes": notes, "x": list(range(30)), "c": ["p", "q"] * 15})
    encoder = fit(table).without(["notes"])
    assert (encoder.feature_names, encoder.notices) == (["x", "c=p", "c=q"], [])
    assert encoder.feature_columns.tolist() == [0, 1, 1]
    assert encoder.encode(table).sparse.shape == (30, 2)
