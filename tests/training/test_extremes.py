"""Numbers whose squares underflow give a usable model or a clear refusal."""

import numpy as np
import pytest

from tests.support.fitting import linear_data, post, predict, refusal


def assert_usable_or_refused(client, X, y, **options):
    reply = post(client, "/fit", X=X, y=y, **options)
    assert reply.status_code in (201, 422), reply.text
    if reply.status_code == 422:
        assert "so small" in reply.json()["detail"]
    else:
        assert np.mean((predict(client, reply.json(), X) - y) ** 2) < 1.01 * y.var()


@pytest.mark.parametrize("period", [1e300, 1e160, 1e-300])
def test_an_extreme_period(client, period):
    assert_usable_or_refused(client, *linear_data(60, 2), basis="fourier", period=period)


def test_a_tiny_column_is_not_taken_for_a_constant(client):
    X, y = linear_data(60, 2)
    assert "so small" in refusal(client, X * [1e-300, 1], y, standardize=True)


@pytest.mark.parametrize("unit", [1e-300, 1e-160, 1e-150])
@pytest.mark.parametrize("n_columns", [1, 2])
@pytest.mark.parametrize(
    "options", [{}, {"method": "auto"}, {"kernel": "linear"}, {"basis": "polynomial"}]
)
def test_a_tiny_column(client, unit, n_columns, options):
    X, y = linear_data(60, n_columns)
    X[:, 0] *= unit
    assert_usable_or_refused(client, X, y, **options)
