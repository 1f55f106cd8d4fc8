"""Published results: NIST's certified regressions, and the prostate study of Hastie et al."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.support.fitting import answer, fit

PROBLEMS = ["Filip", "Longley", "NoInt1", "NoInt2", "Norris", "Pontius"] + [
    f"Wampler{number}" for number in range(1, 6)
]


@pytest.mark.parametrize("way", ["powers", "standardized powers", "basis"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_nist_coefficients_have_their_digits(client, shared_data, name, way):
    certified = json.loads((shared_data / "nist/certified.json").read_text())[name]
    table = pd.read_csv(shared_data / f"nist/{name}.csv", dtype=str).map(float)
    y, degree = table.pop("y").to_numpy(float), certified["degree"] or 1
    options = {"alpha": 0, "fit_intercept": certified["intercept"]}
    if way == "basis":
        X = table.to_dict("list")
        options |= {"basis": "polynomial", "basis_degree": degree}
    else:
        X = np.hstack([table.to_numpy(float) ** power for power in range(1, degree + 1)])
        options["standardize"] = way != "powers"
    record = fit(client, X, y, **options)
    found = [record["intercept"]] * certified["intercept"] + record["coefficients"]
    digits = 7 if name == "Filip" else 9
    assert found == approx(
        list(map(float, certified["estimates"].values())), rel=10**-digits, abs=0
    )


def test_prostate_matches_the_book(client, shared_data):
    table = pd.read_csv(shared_data / "tables/prostate.csv")
    book = pd.read_csv(shared_data / "tables/prostate_book_results.csv", index_col="term")
    train, y = table.pop("train").to_numpy() == 1, table.pop("lpsa").to_numpy()
    X = ((table - table.mean()) / table.std()).to_numpy()
    least_squares = fit(client, X[train], y[train], alpha=0)
    assert least_squares["coefficients"] == approx(book.ls[table.columns].tolist(), abs=5e-4)
    assert least_squares["intercept"] == approx(book.ls["intercept"], abs=5e-4)
    test_risk = answer(client, least_squares, X[~train], y=y[~train])["empirical_risk"]
    assert test_risk == approx(book.ls["test_error"], abs=5e-4)
    ridge = fit(client, X[train], y[train], alpha=24)
    thousandths = np.round(1000 * np.array([ridge["coefficients"], book.ridge[table.columns]]))
    assert np.abs(thousandths[0] - thousandths[1]).max() <= 2  # the book prints three decimals
