"""The logistic, Poisson and Huber losses, against scikit-learn and a general optimiser."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import minimize
from scipy.special import huber
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss

from app.system.monitor import Monitor
from app.tables.io.parts import HeldPart
from app.tables.table import Dataset, Table
from app.training.fit import train
from app.training.options import FitOptions
from tests.support.fitting import answer, fit, linear_data, predict, refusal, smooth_data

EXACT = {"solver": "newton-cholesky", "tol": 1e-12}
KERNEL = {"method": "kernel_ridge", "kernel": "rbf", "gamma": 0.5}


def table(n, seed=0):
    """Columns, a signal of deviation 1, weights, and the generator."""
    X, y = linear_data(n, 6, noise=0)
    random = np.random.default_rng(seed)
    return X, (y - y.mean()) / y.std(), random.uniform(0.2, 3, n), random


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_logistic_matches_scikit_learn(client, n_classes, intercept):
    X, signal, w, random = table(500)
    y = np.digitize(2 * signal + random.logistic(size=500), [1, 2, 3][: n_classes - 1])
    options = {"loss": "logistic", "alpha": 3, "fit_intercept": intercept, "sample_weight": w}
    record = fit(client, X, y, **options)
    peer = LogisticRegression(alpha=3, fit_intercept=intercept, **EXACT).fit(X, y, w)
    assert np.ravel(record["coefficients"]) == approx(peer.coef_.ravel(), abs=1e-6)
    assert np.ravel(record["intercept"]) == approx(peer.intercept_, abs=1e-6)
    found = np.array(answer(client, record, X)["probabilities"])
    assert found == approx(peer.predict_proba(X), abs=1e-6)


@pytest.mark.parametrize("level", [0.02, 3, 1e6])
def test_poisson_matches_scikit_learn(client, level):
    X, signal, w, random = table(800)
    y = random.poisson(level * np.exp(signal))
    record = fit(client, X, y, loss="poisson", alpha=3, sample_weight=w)
    peer = PoissonRegressor(alpha=3 / w.sum(), **EXACT | {"tol": 1e-12 * level}).fit(X, y, w)
    assert record["coefficients"] == approx(peer.coef_, abs=1e-6)
    assert predict(client, record, X) == approx(peer.predict(X), rel=1e-6)


@pytest.mark.parametrize("delta", [0.05, 1, None])
def test_huber_matches_a_general_optimiser(client, delta):
    X, signal, w, random = table(400)
    y = signal + random.standard_t(1.2, 400)
    record = fit(client, X, y, loss="huber", huber_delta=delta, alpha=3, sample_weight=w)
    delta, design = record["params"]["huber_delta"], np.column_stack([np.ones(400), X])
    penalty = np.append(0, np.full(6, 3))

    def objective(beta):
        residuals = design @ beta - y
        slope = design.T @ (w * np.clip(residuals, -delta, delta)) + penalty * beta
        return w @ huber(delta, residuals) + penalty @ beta**2 / 2, slope

    best = minimize(objective, np.zeros(7), jac=True, method="BFGS", tol=1e-11).x
    assert record["solver"]["converged"]
    assert [record["intercept"], *record["coefficients"]] == approx(best, abs=1e-6)


@pytest.mark.parametrize(("share", "intercept"), [(0.3, True), (0.3, False), (1e-4, True)])
@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_a_tall_table_is_solved_exactly(client, loss, share, intercept):
    """Steps on tall tables lean on a sample, which may all but miss the last column."""
    random, n = np.random.default_rng(0), 170_000
    X = np.column_stack([random.normal(size=(n, 2)).round(2), random.random(n) < share])
    w = random.integers(1, 4, n) / 2
    mean = np.exp(X @ [0.5, -0.3, 1.5] - 1)
    if loss == "poisson":
        y, peer = random.poisson(mean), PoissonRegressor(alpha=0.1 / w.sum(), **EXACT)
    else:
        y, peer = 1 * (random.random(n) < mean / (1 + mean)), LogisticRegression(alpha=0.1, **EXACT)
    peer.set_params(fit_intercept=intercept).fit(X, y, w)
    options = {"alpha": 0.1, "cv": "none", "fit_intercept": intercept, "sample_weight": w}
    record = fit(client, X, y, loss=loss, **options)
    assert np.ravel(record["coefficients"]) == approx(peer.coef_.ravel(), abs=1e-6)


@pytest.mark.parametrize("n", [30_000, 100_000])
@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_events_too_rare_for_a_sample_are_solved_exactly(client, loss, n):
    X, y = np.random.default_rng(0).normal(size=(n, 2)), np.zeros(n)
    y[[1, 7, 11]] = 1
    X[y > 0] += 1
    record = fit(client, X, y, loss=loss)
    alpha = record["params"]["alpha"]
    peer = (
        LogisticRegression(alpha=alpha) if loss == "logistic" else PoissonRegressor(alpha=alpha / n)
    )
    expected = peer.set_params(**EXACT).fit(X, y).coef_.ravel()
    assert record["solver"]["converged"]
    assert np.ravel(record["coefficients"]) == approx(expected, abs=1e-6)


@pytest.mark.parametrize("method", [{}, KERNEL], ids=["ridge", "kernel"])
def test_huber_ignores_wild_targets(client, method):
    X, truth = smooth_data(300, 2, noise=0) if method else linear_data(300, 3, noise=0)
    y = truth + 0.1 * np.random.default_rng(1).normal(size=300)
    y[::15] += 1000
    record = fit(client, X, y, loss="huber", **method)
    assert np.abs(predict(client, record, X) - truth).mean() < 0.1


def test_hubers_delta_follows_the_noise_among_many_features_too(client):
    X, truth = linear_data(2500, 200, noise=0)
    y = truth + np.random.default_rng(1).normal(size=len(truth))
    y[::15] += 1000
    record = fit(client, X, y, loss="huber")
    assert 1.3 < record["params"]["huber_delta"] < 3
    assert np.abs(predict(client, record, X) - truth).mean() < 0.4


def test_approximate_leave_one_out_is_near_the_real_one(client):
    X, signal, _, random = table(80)
    y = 1 * (2 * signal + random.logistic(size=80) > 0)
    record = fit(client, X, y, loss="logistic", alpha=2, cv="loo")
    peer = LogisticRegression(alpha=2, **EXACT)
    left_out = [
        peer.fit(np.delete(X, i, 0), np.delete(y, i)).predict_proba(X[[i]])[0] for i in range(80)
    ]
    assert record["validation"]["metrics"]["log_loss"] == approx(log_loss(y, left_out), rel=0.02)


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_the_tuned_alpha_is_as_good_as_any_on_new_rows(client, loss):
    random = np.random.default_rng(0)
    X = random.normal(size=(5200, 60))
    mean = np.exp(X @ random.normal(size=60) / 8)
    y = random.poisson(mean) if loss == "poisson" else 1 * (random.random(5200) * (1 + mean) > 1)

    def risk(**alpha):
        found = answer(client, fit(client, X[:200], y[:200], loss=loss, **alpha), X[200:])
        if loss == "logistic":
            return log_loss(y[200:], found["probabilities"])
        means, new = np.array(found["predictions"]), y[200:]
        return np.mean(new * np.log(np.maximum(new, 1) / means) - new + means)

    assert risk() < 1.05 * min(risk(alpha=alpha) for alpha in (1, 10, 30, 100, 1000))


@pytest.mark.parametrize("options", [{}, {"alpha": 0}, KERNEL, KERNEL | {"alpha": 0}], ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_separable_classes_give_a_finite_model(client, n_classes, options):
    y = np.arange(60) % n_classes
    X = 3 * y[:, None] + np.random.default_rng(0).uniform(size=(60, 2))
    found = answer(client, fit(client, X, y, loss="logistic", **options), X)
    assert found["predictions"] == y.tolist()
    assert np.isfinite(found["scores"]).all()


@pytest.mark.parametrize("options", [{}, {"alpha": 0}, KERNEL], ids=str)
@pytest.mark.parametrize("count", [0, 5])
def test_zero_counts_give_a_finite_model(client, count, options):
    X = np.column_stack([np.arange(60) % 2, np.linspace(0, 1, 60)])
    record = fit(client, X, count * X[:, 0], loss="poisson", **options)
    assert predict(client, record, X) == approx(count * X[:, 0], abs=0.1)


@pytest.mark.parametrize(("loss", "bad"), [("poisson", -1), ("logistic", 0.5)])
def test_a_target_that_the_loss_cannot_take_is_refused_by_its_row(client, loss, bad):
    detail = refusal(client, np.arange(6.0)[:, None], [0, 1, 0, bad, 1, 0], loss=loss)
    assert "row 4" in detail.lower()
    assert loss in detail


@pytest.mark.parametrize("loss", ["logistic", "poisson", "huber"])
def test_rows_in_parts_give_the_same_model(loss):
    X, signal, w, random = table(900)
    y = random.poisson(np.exp(signal))[:, None].clip(0, 2 if loss == "logistic" else None) * 1.0

    def coefficients(n_parts):
        cut = zip(*(np.array_split(each, n_parts) for each in (X, y, w)), strict=True)
        parts = [HeldPart(Dataset(*map(Table.from_matrix, xy), weights)) for *xy, weights in cut]
        return np.ravel(train(parts, FitOptions(loss=loss), Monitor(1 << 30)).record.coefficients)

    assert coefficients(3) == approx(coefficients(1), abs=1e-6)
