"""With `order_by`, a learned kernel carries trends and seasons on, and says how unsure it is."""

import numpy as np
import pytest
from pytest import approx

from tests.support.fitting import answer, fit, predict, records

OPTIONS = {"target": "y", "method": "auto", "order_by": "date"}


def months(n):
    return (
        (np.datetime64("2001-01") + np.arange(n).astype("m8[M]"))
        .astype("datetime64[D]")
        .astype(str)
    )


def growing_season(n, seed=0):
    random, month = np.random.default_rng(seed), np.arange(n)
    season = random.normal(0, 0.15, 12)[month % 12]
    return 100 * np.exp(0.01 * month + season + random.normal(0, 0.015, n))


@pytest.fixture(scope="module")
def monthly(client):
    rows = records(date=months(144), y=growing_season(144))
    return fit(client, rows[:120], **OPTIONS), rows


def test_a_trend_and_a_growing_season_carry_on(client, monthly):
    record, rows = monthly
    assert predict(client, record, rows[120:]) == approx([row["y"] for row in rows[120:]], rel=0.08)


def test_the_verdict_is_against_repeating_the_last_season(monthly):
    record, rows = monthly
    y, validation = np.array([row["y"] for row in rows]), record["validation"]
    assert validation["baseline"] == "last_season"
    assert validation["baseline_risk"] == approx(np.mean((y[60:120] - y[48:108]) ** 2))


def test_params_repeat_a_forecast(client, monthly):
    record, rows = monthly
    again = fit(client, rows[:120], **record["params"])
    assert predict(client, again, rows[120:]) == approx(predict(client, record, rows[120:]))


@pytest.mark.parametrize("seed", range(2))
def test_a_random_walk_is_no_better_than_its_last_value_and_ever_less_certain(client, seed):
    y = np.random.default_rng(seed).normal(size=300).cumsum() - 50
    record = fit(client, records(date=np.arange(300.0), y=y), **OPTIONS)
    validation = record["validation"]
    assert validation["baseline"] == "last_value"
    assert validation["risk"] > 0.7 * validation["baseline_risk"]
    reply = answer(client, record, [{"date": 299 + h} for h in (1, 9, 81)], interval=0.9)
    widths = np.subtract(reply["upper"], reply["lower"])
    over_true = widths / (2 * 1.645 * np.sqrt([1, 9, 81]))
    assert ((over_true > 0.8) & (over_true < 2)).all()  # Five steps tell a scale only so well.


@pytest.mark.parametrize("options", [{}, {"groups": "batch"}])
def test_other_columns_count_beside_time(client, options):
    random, month = np.random.default_rng(0), np.arange(84).repeat(3)
    shop, price = np.tile([0, 1, 2], 84), random.uniform(1, 3, 252)
    trend = np.array([0.1, 0.5, 0.3])[shop] * month
    mean = 60 + 20 * shop + trend + 8 * np.sin(month * np.pi / 6) - 3 * price**2
    columns = {"date": months(84)[month], "shop": np.array(["a", "b", "c"])[shop], "price": price}
    batch = {"batch": month // 3} if options else {}
    rows = records(**columns, **batch, y=mean + random.normal(size=252))
    record = fit(client, rows[:216], **OPTIONS, **options)
    assert np.sqrt(np.mean((predict(client, record, rows[216:]) - mean[216:]) ** 2)) < 2
