"""Every hand-written gradient against central differences."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from app.learning.data.timeline import Timeline
from app.learning.kernels.matern import Matern, MaternBlend
from app.learning.kernels.stationary import Laplacian, Rbf
from app.learning.kernels.sum import Sum
from app.learning.tuning.block_likelihood import Block
from app.learning.tuning.gaussian_likelihood import GaussianLikelihood
from app.learning.tuning.label_likelihood import LabelLikelihood
from app.learning.tuning.map_families import LearnedFamily, ScaleFamily
from app.learning.tuning.time_terms import kernel_of, terms_for
from app.learning.tuning.variational import Posterior, Prior

GAMMA = np.array([0.3, 1.0, 2.0])
BLEND = MaternBlend(GAMMA, np.array([0.1, 0.2, 0.3, 0.4]))
SUM = Sum(1.0, [replace(BLEND, gamma=0.7), Rbf(2.0)], np.array([0.7, 0.3]), np.array([0, 1, 3]))
YEARLY = Timeline(0, np.array([365.0, 7.0]))


def differences(function, point, step=1e-6):
    moves = step * np.eye(point.size).reshape(point.size, *point.shape)
    slopes = [(function(point + move) - function(point - move)) / (2 * step) for move in moves]
    return np.reshape(slopes, point.shape)


def drawn(priors):
    posterior = Posterior(priors)
    return posterior.draw(np.random.default_rng(1).normal(size=posterior.size))


@pytest.mark.parametrize(
    "kernel",
    [Rbf(GAMMA), Laplacian(GAMMA), BLEND, SUM, *(Matern(GAMMA, nu) for nu in (0.5, 1.5, 2.5))],
)
def test_a_kernel_pulls_back_to_its_rows_and_shape(kernel):
    random = np.random.default_rng(0)
    Z, M = random.normal(size=(12, 3)), random.normal(size=(12, 12))
    Z[1], M = Z[0], M + M.T
    K, pullback = kernel.with_gradient(Z)
    assert np.allclose(K, kernel(Z, Z), rtol=1e-6, atol=1e-12)
    by_z, by_shape = pullback(M.copy())
    assert by_z == approx(differences(lambda Z: np.vdot(M, kernel(Z, Z)), Z), abs=1e-6)
    assert by_shape == approx(
        differences(lambda shape: np.vdot(M, kernel.with_shape(shape)(Z, Z)), kernel.shape)
    )


def test_a_forecasts_kernel_pulls_back_to_its_shares_and_other_columns():
    random, kernel = (
        np.random.default_rng(0),
        kernel_of(terms_for(YEARLY, np.arange(900.0)), BLEND, 300),
    )
    kernel = kernel.with_shape(random.normal(size=len(kernel.shape)))
    Z, M = random.normal(size=(12, 4)), random.normal(size=(12, 12))
    M += M.T
    K, pullback = kernel.with_gradient(Z)
    assert np.allclose(K, kernel(Z, Z))
    assert np.linalg.eigvalsh(K).min() > 0
    by_z, by_shape = pullback(M.copy())
    expected = differences(lambda Z: np.vdot(M, kernel(Z, Z)), Z)
    assert by_z[:, 1:] == approx(expected[:, 1:], abs=1e-6)
    expected = differences(lambda shape: np.vdot(M, kernel.with_shape(shape)(Z, Z)), kernel.shape)
    assert by_shape == approx(expected, abs=1e-6)


@pytest.mark.parametrize("n_terms", [0, 1, 2])
def test_a_family_pulls_back_to_its_parameters(mixed, n_terms):
    gamma = np.array([np.nan, 0.5, *[np.nan] * 5])
    family = LearnedFamily(mixed, 2, n_terms) if n_terms else ScaleFamily(mixed, gamma, 2)
    values, rows, random = drawn(family.priors), np.arange(5, 60), np.random.default_rng(0)
    Z, pullback = family(values, rows)
    G = random.normal(size=Z.shape)
    for name, gradient in pullback(G).items():
        way = random.normal(size=gradient.shape)

        def along(t, name=name, way=way):
            return np.vdot(G, family({**values, name: values[name] + t * way}, rows)[0])

        expected = differences(along, np.zeros(1), 3e-3)[0]  # z is in float32
        assert np.vdot(gradient, way) == approx(expected, rel=3e-3, abs=3e-3), name


def transformed(evidence):
    return GaussianLikelihood(replace(evidence, shift=np.array([0, 0.5])), BLEND)


def labelled(evidence, n_classes):
    classes = np.random.default_rng(0).integers(n_classes, size=len(evidence.Y))
    Y = 2 * np.eye(n_classes)[classes] - 1
    return LabelLikelihood(replace(evidence, Y=Y[:, 1:] if n_classes == 2 else Y), BLEND)


@pytest.mark.parametrize("given", [0, 12])
@pytest.mark.parametrize(
    "make",
    [
        lambda evidence: GaussianLikelihood(evidence, BLEND),
        transformed,
        lambda evidence: labelled(evidence, 2),
        lambda evidence: labelled(evidence, 4),
    ],
)
def test_the_likelihood_has_its_gradients(mixed, make, given, monkeypatch):
    monkeypatch.setattr("app.learning.linalg.triangular.SINGLE_NOISE", np.inf)
    likelihood, rows = make(mixed), Block(np.arange(10, 40), given)
    values, Z = drawn(likelihood.priors), np.random.default_rng(0).normal(size=(30, 3))
    terms = likelihood(values, Z, rows)
    expected = differences(lambda Z: likelihood(values, Z, rows).cost, Z)
    assert terms.by_z == approx(expected, abs=1e-7)
    for name, gradient in terms.gradients.items():

        def cost(value, name=name):
            return likelihood({**values, name: value}, Z, rows).cost

        assert gradient == approx(differences(cost, values[name]), abs=1e-6), name


def test_a_draw_pulls_back_to_the_state():
    random = np.random.default_rng(0)
    posterior = Posterior({"a": Prior(np.ones((2, 3)), 0.5, pools=np.arange(2)[:, None])})
    state, noise, G = random.normal(size=14), random.normal(size=6), random.normal(size=(2, 3))

    def value(state):
        posterior.state = state
        return np.vdot(G, posterior.draw(noise)["a"])

    expected = differences(value, state)
    posterior.state = state
    assert posterior.pullback(noise, {"a": G}) == approx(expected)
