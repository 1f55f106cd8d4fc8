"""The stored sample stands for the training rows, however they are weighted or arrive."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from pytest import approx
from scipy.sparse import csr_array

from app.learning.data.features import Features
from app.learning.data.rows import Rows, Stream, run_here
from app.learning.inspection.background import MOST_ROWS, Background, Sampler
from app.learning.inspection.herding import herded
from app.learning.inspection.orders import balanced_orders


def rising(n, weights=None, start=0.0):
    """One feature that rises from `start` by 1, and three levels in turn."""
    levels = csr_array(np.eye(3)[np.arange(n) % 3])
    X = Features(start + np.linspace(0, 1, n)[:, None], levels)
    return Rows.of(X, np.zeros((n, 1)), np.ones(n) if weights is None else weights)


def sample_mean(background):
    return np.average(background.X.toarray(), 0, background.weights)


@pytest.mark.parametrize("growth", [0, 3, 30])
def test_it_follows_the_weights(growth):
    rows = rising(20_000, np.exp(growth * np.linspace(0, 1, 20_000)))
    background, mean = Background.of_rows(rows, seed=0), np.average(rows.X.toarray(), 0, rows.w)
    assert 0.9 * MOST_ROWS < len(background) <= MOST_ROWS
    assert background.mean == approx(mean) and background.weights.sum() == approx(rows.w.sum())
    assert sample_mean(background) == approx(mean, abs=0.03)


def test_a_stream_gives_the_same_sample():
    rows = rising(5000)
    parts = [partial(replace, rows[start : start + 700]) for start in range(0, len(rows), 700)]
    stream = Stream(parts, run_here, len(rows), rows[:50])
    sampler = Sampler.of(stream, len(rows), seed=0)
    streamed = sampler.background(stream.sweep(sampler.draw, 64))
    whole = Background.of_rows(rows, seed=0)
    assert streamed.X.toarray() == approx(whole.X.toarray())
    assert streamed.weights == approx(whole.weights) and streamed.mean == approx(whole.mean)


def test_many_updates_each_keep_their_share():
    background = Background.of_rows(rising(3000), seed=0)
    for update in range(1, 31):
        background = background.with_rows(rising(100, start=update / 15))
    assert len(background) == MOST_ROWS
    assert background.mean[0] == approx(0.5 + 31 / 60)
    assert sample_mean(background) == approx(background.mean, abs=0.05)


def test_herded_rows_match_the_means_better_than_random_ones():
    random = np.random.default_rng(0)
    X, weights = random.exponential(size=(400, 4)), random.dirichlet(np.ones(400))
    predictions = X[:, :1] * X[:, 1:2]
    rows, shares = herded(Features(X), weights, predictions, np.ones(4), 64)
    values = np.hstack([X, predictions])
    errors = (shares @ values[rows] - weights @ values) / values.std(axis=0)
    assert np.abs(errors).max() < 0.25 / np.sqrt(64)


def test_like_rows_get_orders_that_balance_each_other():
    """Of three columns, a pair of walks is decided by the middle one. Chance would stray by 7."""
    distances = np.abs(np.arange(240.0) - np.arange(240.0)[:, None])
    middles = [balanced_orders(distances, np.ones(3), seed)[:, 1] for seed in range(10)]
    assert np.std([np.bincount(each) for each in middles]) < 4
