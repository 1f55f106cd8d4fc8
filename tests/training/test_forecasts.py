"""With `order_by`, a learned kernel carries trends and seasons on, and says how unsure it is."""

import numpy as np
import pytest
from pytest import approx

from tests.support.fitting import answer, fit, post, predict, records, warning_codes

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


def test_the_record_says_how_far_ahead_its_risk_is(client, monthly):
    record, rows = monthly
    assert record["validation"]["horizon"] in (365, 366)  # a tenth of ten years
    assert "up to 12 months ahead" in client.get(f"/models/{record['model']}/report").text
    spaced = fit(client, rows[:120], target="y", order_by="date", gap=12)
    assert spaced["validation"]["horizon"] in (730, 731)


def test_the_likelihood_chooses_one_transform(monthly):
    record, _ = monthly
    assert [each["method"] for each in record["candidates"]] == ["ridge", "kernel_ridge"]
    assert record["params"]["target_power"] < 0.2


def test_tiny_units_lose_no_digits_to_the_transform(client):
    y = 1e-30 * (100 + np.arange(48) + 10 * np.sin(np.arange(48) * np.pi / 6))
    rows = records(date=months(48), y=y + np.random.default_rng(0).normal(0, 1e-31, 48))
    record = fit(client, rows[:42], **OPTIONS | {"method": "kernel_ridge"})
    assert predict(client, record, rows[42:]) == approx(y[42:], rel=0.01, abs=0)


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


@pytest.mark.parametrize("unit", [1, 1 / 12])
def test_a_season_is_found_along_a_number(client, unit):
    y = growing_season(96)
    rows = records(date=(1990 + unit * np.arange(96)).round(3), y=y)
    record = fit(client, rows[:84], **OPTIONS)
    assert record["validation"]["baseline"] == "last_season"
    assert predict(client, record, rows[84:]) == approx(y[84:], rel=0.08)


def test_hours_of_the_week_carry_on(client):
    random, hour = np.random.default_rng(0), np.arange(24 * 21)
    is_rush = np.isin(hour % 24, (8, 17)) & (hour // 24 % 7 < 5)
    mean = 20 + 5 * np.sin(hour * np.pi / 12) + 10 * is_rush
    times = (np.datetime64("2024-01-01T00:00") + hour.astype("m8[h]")).astype(str)
    rows = records(date=times, y=mean + random.normal(0, 0.5, len(hour)))
    record = fit(client, rows[:336], **OPTIONS)
    assert np.sqrt(np.mean((predict(client, record, rows[336:]) - mean[336:]) ** 2)) < 0.6


def test_a_weekend_without_rows_does_not_widen_the_days_after_it(client):
    random, day = np.random.default_rng(0), np.arange(165)
    dates = np.busday_offset("2024-01-01", day).astype(str)
    y = 10 * np.array([3, -2, 4, 0, -5])[day % 5] + random.normal(size=165)
    rows = records(date=dates, y=y)
    record = fit(client, rows[:150], **OPTIONS | {"method": "kernel_ridge"})
    reply = answer(client, record, rows[150:], interval=0.9)
    assert np.subtract(reply["upper"], reply["lower"]) == approx(2 * 1.645, rel=0.5)


def test_irregular_times_carry_a_trend_and_a_season_on(client):
    random = np.random.default_rng(0)
    day = np.sort(random.choice(1500, 180, replace=False))
    mean = 10 + 0.01 * day + 3 * np.sin(2 * np.pi * day / 365.25)
    dates = (np.datetime64("2018-01-01") + day.astype("m8[D]")).astype(str)
    rows = records(date=dates, y=mean + random.normal(0, 0.3, 180))
    record = fit(client, rows[:150], **OPTIONS)
    assert predict(client, record, rows[150:]) == approx(mean[150:], abs=0.5)


@pytest.mark.parametrize("y", [[5] * 30, range(30), [3, 1, 4], [0] * 29 + [2.5]])
def test_a_series_without_noise_or_length_gets_a_finite_forecast(client, y):
    dates = months(len(y) + 1)
    record = fit(client, records(date=dates[:-1], y=y), **OPTIONS | {"method": "kernel_ridge"})
    reply = answer(client, record, records(date=dates[-1:]), interval=0.9)
    assert -1e-6 <= reply["lower"][0] <= reply["predictions"][0] <= 1.1 * max(y)


def test_intervals_follow_a_series_that_has_grown_restless(client):
    random = np.random.default_rng(0)
    y = random.normal(size=120) * np.where(np.arange(120) < 96, 1, 4)
    record = fit(client, records(date=months(120), y=y), **OPTIONS | {"method": "kernel_ridge"})
    reply = answer(client, record, records(date=months(121)[-1:]), interval=0.9)
    assert reply["upper"][0] - reply["lower"][0] == approx(2 * 1.645 * 4, rel=0.3)


def test_a_small_effect_counts_beside_series_that_differ_widely(client):
    random, month, shop = np.random.default_rng(0), np.arange(20).repeat(6), np.tile(range(6), 20)
    price = random.uniform(1, 3, 120)
    mean = (random.normal(0, 300, 6) + np.outer(range(20), random.normal(0, 20, 6))).ravel() - price
    columns = {"date": months(20)[month], "shop": np.array(list("abcdef"))[shop], "price": price}
    record = fit(client, records(**columns, y=mean + random.normal(0, 0.1, 120)), **OPTIONS)
    rows = [{"date": months(20)[-1], "shop": "a", "price": price} for price in (1.5, 2.5)]
    assert np.diff(predict(client, record, rows)) == approx(-1, rel=0.25)


def test_groups_that_end_together_are_each_forecast(client):
    month, shop = np.arange(40).repeat(3), np.tile([7, 8, 9], 40)
    mean = 10 * shop + (shop - 7) * month
    rows = records(date=months(40)[month], shop=shop, y=mean + np.sin(np.arange(120) ** 2))
    record = fit(client, rows[:108], groups="shop", **OPTIONS)
    assert "groups_are_series" in warning_codes(record)
    assert {"name": "shop", "type": "category"} in record["columns"]
    assert predict(client, record, rows[108:]) == approx(mean[108:], abs=2)
    again = fit(client, rows[:108], **record["params"])
    assert predict(client, again, rows[108:]) == approx(predict(client, record, rows[108:]))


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


def test_a_forecast_of_counts_is_about_as_sure_under_either_loss(client):
    month = np.arange(96)
    mean = (200 + 4 * month) * (1 + 0.3 * np.sin(month * np.pi / 6))
    rows = records(date=months(96), y=np.random.default_rng(0).poisson(mean))
    widths = []
    for loss in ("poisson", "squared"):
        record = fit(client, rows[:90], loss=loss, **OPTIONS | {"method": "kernel_ridge"})
        found = answer(client, record, rows[90:], interval=0.9)
        widths.append(np.subtract(found["upper"], found["lower"]).mean())
    assert 0.5 < widths[0] / widths[1] < 2


def test_each_series_is_judged_against_its_own_last_season(client):
    month, shop = np.arange(60).repeat(3), np.tile([0, 1, 2], 60)
    y = 1000 * shop + month + 50 * np.random.default_rng(0).normal(size=12)[month % 12]
    rows = records(date=months(60)[month], shop=np.array(["a", "b", "c"])[shop], y=y)
    validation = fit(client, rows, target="y", order_by="date")["validation"]
    assert validation["baseline"] == "last_season"
    assert validation["baseline_risk"] == approx(12**2)


def test_an_update_keeps_the_baseline_that_its_forecast_was_judged_by(client):
    rows = records(date=months(100), y=np.random.default_rng(0).normal(1, 1, 100).cumsum())
    record = fit(client, rows[:80], target="y", order_by="date")
    updated = post(client, f"/models/{record['model']}/update", X=rows[80:]).json()
    for name in ("baseline", "baseline_risk", "horizon"):
        assert updated["validation"][name] == record["validation"][name]
    assert record["validation"]["baseline"] == "last_value"
