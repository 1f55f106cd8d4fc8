"""The encoder's features against those of scikit-learn's usual pipeline, on held-out rows.

scikit-learn's ridge is fitted on both, so that only the features differ. These tests say nothing
of the service's own solvers and tuning, which `benchmarks/accuracy.py` compares.
"""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from app.errors import Invalid
from app.tables.encoding.targets import Targets
from tests.tables.formats import features, fit, from_csv

ALPHAS = np.logspace(-3, 4, 29)
TARGETS = {
    "ames_kaggle.csv": "SalePrice",
    "auto_mpg.csv": "mpg",
    "bike_day.csv": "cnt",
    "california_housing.csv.gz": "median_house_value",
    "gasoline_nir.csv": "octane",
    "penguins_raw.csv": "Body Mass (g)",
    "prostate.csv": "lpsa",
    "seoul_bike_latin1.csv": "Rented Bike Count",
    "winequality-red.csv": "quality",
}
LEAKS = ["casual", "registered"]


def folds(rows, n_folds):
    shuffled = np.random.default_rng(0).permutation(rows)
    return [(np.setdiff1d(rows, test), test) for test in np.array_split(shuffled, n_folds)]


def our_predictions(table, names, y, train, test):
    encoder = fit(table.take(train), names=names)
    X = features(encoder, table)
    scalable = np.flatnonzero(encoder.scalable)
    X = X / np.where(
        np.isin(range(X.shape[1]), scalable) & (X[train].std(0) > 0), X[train].std(0), 1
    )
    return RidgeCV(ALPHAS).fit(X[train], y[train]).predict(X[test])


def peer_predictions(frame, y, train, test):
    prepare = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_exclude="number"),
        ),
    )
    return (
        make_pipeline(prepare, RidgeCV(ALPHAS))
        .fit(frame.iloc[train], y[train])
        .predict(frame.iloc[test])
    )


@pytest.mark.parametrize("name", TARGETS)
def test_the_features_predict_within_two_percent_of_the_usual_ones(shared_data, name):
    content = (shared_data / "tables" / name).read_bytes()
    content = gzip.decompress(content) if name.endswith(".gz") else content
    table = from_csv(content)
    separator = ";" if name.startswith("wine") else ","
    frame = pd.read_csv(io.BytesIO(content), sep=separator, encoding="latin-1", na_values="?")
    y = table.numbers(TARGETS[name])
    names = [column for column in table.names if column not in (TARGETS[name], *LEAKS)]
    ours, theirs = [], []
    for train, test in folds(np.flatnonzero(~np.isnan(y)), 4):
        ours.extend(our_predictions(table, names, y, train, test) - y[test])
        theirs.extend(peer_predictions(frame[names], y, train, test) - y[test])
    assert np.linalg.norm(ours) <= 1.02 * np.linalg.norm(theirs)


def test_the_ngrams_tell_spam_from_ham(shared_data):
    table = from_csv((shared_data / "tables/sms_spam.csv").read_bytes())
    y = Targets.fit(table, ["type"], None).encode(table)[:, 0]
    n_wrong = 0
    for train, test in folds(np.arange(len(y)), 5):
        X = sparse.csr_matrix(fit(table.take(train), names=["text"]).encode(table).sparse)
        n_wrong += (RidgeClassifier(0.3).fit(X[train], y[train]).predict(X[test]) != y[test]).sum()
    assert n_wrong <= 0.015 * len(y)


def test_the_first_ragged_row_is_named(shared_data):
    content = (shared_data / "tables/auto_mpg_ragged.csv").read_bytes()
    commas = [line.count(b",") for line in content.splitlines()]
    line = next(number for number, n in enumerate(commas, start=1) if n != commas[0])
    with pytest.raises(Invalid, match=f"line {line} has"):
        from_csv(content)
