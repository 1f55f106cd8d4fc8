"""A row has the same features whatever rows come with it, on the quick path and the general one."""

from contextlib import suppress

import numpy as np
import pytest

from app.errors import Invalid
from app.tables.io.json_body import read_json
from tests.tables.formats import as_csv, as_json, features, fit, from_csv, from_json

CELLS = {
    "day": [
        *("2024-03-10", "2024-10-03", "2024-03-10T10", "2024-03-10 10:30:00+05:30"),
        *("2024-03-10T23:59:59.25Z", "03/04/2024", "25/03/2024", "03/25/2024", "2024Q2", 45_361),
        None,
    ],
    "size": [1, 2.5, -1, -999, 1e6, "1.234", "1,234", "1,5", "0.5", "$7", "-", "<2", None],
    "kind": ["a", "B ", "NA", "new", "-", 3, None],
    "flag": [True, False, "yes", 0, None],
}
TRAINING = {
    "plain": {"day": ["2024-03-10", "2024-05-20", "2025-06-30"], "size": [1, 2, 3]},
    "day first": {"day": ["25/03/2024", "01/05/2024", None], "size": ["1,5", "2,5", None]},
    "month first": {
        "day": ["03/25/2024", "05/01/2024", "05/02/2025"],
        "size": ["1,200.5", 2, -999],
    },
}
OPTIONS = [
    {},
    {"date_format": "%Y-%d-%m"},
    {"date_format": "%m/%d/%Y"},
    {"decimal": ","},
    {"missing": ["-1", "-", "a", "2024-10-03"]},
]


def in_json(rows, options):
    return read_json(as_json({"X": rows, **options}))[0].X


def in_text(delimiter):
    def read(rows, options):
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        return from_csv(as_csv(columns, delimiter), **options)

    return read


@pytest.mark.parametrize("trained", TRAINING)
@pytest.mark.parametrize(
    ("read", "n_batches"),
    [(in_json, 150), (in_text(","), 15), (in_text(";"), 15), (in_text("\t"), 15)],
)
def test_other_rows_never_change_a_row(trained, read, n_batches):
    """They may contradict it, so that the batch is refused."""
    columns = TRAINING[trained] | {"kind": ["a", "b", "3"], "flag": [True, False, True]}
    encoder = fit(from_json({name: cells * 5 for name, cells in columns.items()}))
    rng, n_compared = np.random.default_rng(0), 0
    for _ in range(n_batches):
        options = OPTIONS[rng.integers(len(OPTIONS))]
        row, other = (
            {name: cells[rng.integers(len(cells))] for name, cells in CELLS.items()} | {"n": 1}
            for _ in range(2)
        )
        try:
            alone = features(encoder, read([row], options))[0].tolist()
        except Invalid:
            with pytest.raises(Invalid):
                features(encoder, read([row] * 17, options))
            continue
        assert features(encoder, read([row] * 17, options)).tolist() == [alone] * 17, (row, options)
        for batch in ([row, other], [row, *[other] * 16]):
            with suppress(Invalid):
                assert features(encoder, read(batch, options))[0].tolist() == alone, (
                    batch,
                    options,
                )
                n_compared += 1
    assert n_compared > n_batches / 2


def test_both_paths_give_the_same_notices():
    encoder = fit(from_json({"a": [1, 2, None], "b": [1, 2, 3], "day": ["2024-01-01"] * 3}))
    rows = [{"a": 1, "b": None, "day": "2030-01-01"}, {"a": None, "b": 90, "day": "2024-01-01"}]
    quick, general = (encoder.encode(from_json(rows), shortcut) for shortcut in (True, False))
    assert len(quick.notices) == 2
    assert quick.notices == general.notices
