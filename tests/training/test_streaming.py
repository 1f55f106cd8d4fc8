"""A source of many files gives the model that its rows give in a request."""

import pytest
from pytest import approx

from tests.support.fitting import fit, predict
from tests.support.sources import NYSTROM, fit_source, some_rows


@pytest.mark.parametrize("source", ["*.csv", "*.parquet"])
@pytest.mark.parametrize(
    "options",
    [
        {"sample_weight": "weight"},
        {"alpha": 0, "cv": "none"},
        {"basis": "wavelet", "basis_degree": 3, "alpha": 2},
        {"loss": "absolute", "alpha": 1, "cv": "none"},
        {"kernel": "rbf", "gamma": 0.3, "alpha": 0.1, "cv": "none"},
    ],
)
def test_streaming_equals_fitting_in_memory(local, table, source, options):
    streamed = fit_source(local, source, **options)
    whole = fit(local, table.to_dict("list"), target="y", **options)
    assert predict(local, streamed, some_rows(table)) == approx(
        predict(local, whole, some_rows(table))
    )
    for field in ("n_samples", "empirical_risk", "baseline_risk"):
        assert streamed[field] == approx(whole[field])
    assert streamed["warnings"] == whole["warnings"]


@pytest.mark.parametrize(
    "options", [{"cv": 3}, {"groups": "shop"}, {"order_by": "time"}, {"test_size": 0.2}, NYSTROM]
)
def test_streamed_validation_agrees_with_memory(local, table, options):
    options = {"features": ["a", "b"], **options}
    streamed = fit_source(local, **options)
    whole = fit(local, table.to_dict("list"), target="y", **options)
    assert streamed["validation"]["risk"] == approx(whole["validation"]["risk"], rel=1e-6)
    assert streamed["n_samples"] == whole["n_samples"]


def test_each_file_may_hold_one_class(local, data_dir):
    (data_dir / "sorted").mkdir()
    for name, text in (("a", "0,low\n1,low\n"), ("b", "5,high\n\n,\n6,high\n"), ("c", "9,\n")):
        (data_dir / f"sorted/{name}.csv").write_text("x,y\n" + text)
    record = fit_source(local, "sorted/*.csv", task="classification")
    assert predict(local, record, [{"x": 0}, {"x": 7}]).tolist() == ["low", "high"]
    assert len(record["warnings"]) == 2  # the blank rows, and the row without a target
