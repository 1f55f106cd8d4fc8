"""Tuning finds the signal, and keeps what it is given."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from app.learning.data.features import Features
from app.learning.kernels.matern import Matern
from app.learning.kernels.stationary import Laplacian, Rbf
from app.learning.tuning.evidence import Evidence
from app.learning.tuning.tune import tune_map, tune_scales
from tests.support.fitting import smooth_data

FAMILIES = [Matern(1.0, 0.5), Matern(1.0, 1.5), Matern(1.0, 2.5), Rbf(1.0)]


def evidence(X, y):
    n, d = X.shape
    kinds = np.arange(d), np.ones(d, bool), np.zeros(d, bool)
    return Evidence(Features(X), y.reshape(n, -1), np.ones(n), *kinds)


def test_two_telling_columns_are_found_among_two_hundred():
    gamma = tune_scales(evidence(*smooth_data(300, 200)), [Rbf(1.0)], np.full(200, np.nan)).gamma
    assert gamma[:2].sum() > 0.98 * gamma.sum()


def test_scales_choose_a_kernel_and_keep_given_gammas():
    given = np.array([np.nan, 0.03, np.nan, 0])
    tuned = tune_scales(evidence(*smooth_data(250, 4)), FAMILIES, given)
    assert tuned.choice >= 2
    assert tuned.gamma[[1, 3]].tolist() == [0.03, 0]
    assert tuned.gamma[0] > 100 * tuned.gamma[2]


@pytest.mark.parametrize("kernels", [FAMILIES, [Laplacian(1.0)]])
def test_naming_the_chosen_kernel_gives_the_same_map(mixed, kernels):
    first = tune_map(mixed, kernels)
    again = tune_map(mixed, [first.kernel])
    assert np.array_equal(first.map(mixed.X).dense, again.map(mixed.X).dense)


def test_a_row_may_come_dense(mixed):
    learned = tune_map(replace(mixed, shift=np.zeros(2))).map
    assert learned(Features(mixed.X[:1].toarray())).dense == approx(learned(mixed.X).dense[:1])


@pytest.mark.parametrize("n, constant", [(2, ""), (3, ""), (30, "X"), (30, "y"), (30, "Xy")])
def test_next_to_no_data(n, constant):
    X, y = smooth_data(n, 2)
    X, y = (A * 0 + 3 if name in constant else A for name, A in (("X", X), ("y", y)))
    learned = tune_map(evidence(X, y))
    assert np.isfinite(learned.map(Features(X + 1)).dense).all()
    assert 0 < learned.alpha < np.inf
    assert 0 < tune_scales(evidence(X, y), FAMILIES, np.full(2, np.nan)).alpha < np.inf


def test_a_groups_effect_is_not_put_down_to_its_features():
    random, group = np.random.default_rng(0), np.arange(40).repeat(8)
    X = random.normal(size=(40, 45))[group] + 0.01 * random.normal(size=(320, 45))
    y = X[:, :1] + random.normal(size=(40, 1))[group] + 0.1 * random.normal(size=(320, 1))
    grouped = replace(evidence(X, y), groups=group)
    assert tune_scales(grouped, [Rbf(1.0)], np.full(45, np.nan)).gamma.argmax() == 0
