"""Intervals cover what they promise, and are wider where the model knows less."""

import numpy as np
import pytest

from tests.support.fitting import answer, fit, linear_data, post, smooth_data


def bounds(client, record, X, level=0.9):
    reply = answer(client, record, X, interval=level)
    return np.array(reply["lower"]), np.array(reply["upper"])


def widths(client, record, X):
    lower, upper = bounds(client, record, X)
    return upper - lower


@pytest.mark.parametrize("method", ["ridge", "kernel_ridge"])
def test_coverage_holds_in_quiet_and_noisy_regions(client, method):
    random = np.random.default_rng(0)
    X = random.uniform(0, 1, (6800, 2))
    y = 3 * X[:, 0] + (0.05 + X[:, 1]) * random.standard_t(5, 6800)
    record = fit(client, X[:800], y[:800], method=method)
    X, y = X[800:], y[800:]
    for level in (0.5, 0.9):
        lower, upper = bounds(client, record, X, level)
        covered = (lower <= y) & (y <= upper)
        assert covered.mean() == pytest.approx(level, abs=0.04)
        for region in (X[:, 1] < 0.3, X[:, 1] > 0.7):
            assert covered[region].mean() == pytest.approx(level, abs=0.08)


@pytest.mark.parametrize(
    "data, options",
    [(linear_data, {}), (linear_data, {"basis": "polynomial"}), (smooth_data, {"kernel": "rbf"})],
)
def test_far_rows_get_wider_intervals(client, data, options):
    X, y = data(300, 2)
    record = fit(client, X, y, **options)
    near, far = widths(client, record, [X.mean(axis=0), X.mean(axis=0) + 20 * X.std(axis=0)])
    assert far > 3 * near


def test_a_gap_in_the_data_gets_wider_intervals(client):
    x = np.r_[np.linspace(0, 5, 100), np.linspace(10, 15, 100)]
    y = np.sin(2 * x) + 0.05 * np.random.default_rng(0).normal(size=200)
    inside, gap = widths(client, fit(client, x[:, None], y, kernel="rbf"), [[2.5], [7.5]])
    assert gap > 3 * inside


def test_each_log_target_has_its_own_positive_interval(client):
    X, y = linear_data(3000, 2)
    Y = np.exp(np.c_[y, y + np.random.default_rng(1).normal(size=3000)])
    lower, upper = bounds(client, fit(client, X[:1000], Y[:1000], target_transform="log"), X[1000:])
    assert (lower > 0).all()
    assert ((lower <= Y[1000:]) & (Y[1000:] <= upper)).mean(axis=0) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf"}, {"kernel": "rbf", "solver": "local"}])
def test_a_row_alone_gets_the_interval_that_it_gets_among_others(client, options):
    random = np.random.default_rng(0)
    X = random.uniform(0, 1, (300, 2))
    Y = X + random.normal(size=(300, 2)) * (0.02 + X[:, ::-1] ** 2)
    record = fit(client, X, Y, **options, **{"gamma": 1} if options else {})
    rows = np.vstack([X[:2], random.uniform(-1, 2, (4, 2))])
    alone = [np.vstack(bounds(client, record, [row])) for row in rows]
    assert np.stack(alone, axis=1) == pytest.approx(np.stack(bounds(client, record, rows)))


def test_intervals_need_validation(client):
    record = fit(client, *linear_data(20, 1), alpha=1, cv="none")
    reply = post(client, "/predict", model=record["model"], X=[[1]], interval=0.9)
    assert reply.status_code == 422
    assert "cv" in reply.json()["detail"]
