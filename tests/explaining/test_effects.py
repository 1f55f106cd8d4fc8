"""`/effects`: each point is the mean prediction of the training rows with one column set."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.support.explaining import fit_table, mixed_table, outputs
from tests.support.fitting import fit, linear_data

TABLE, Y = mixed_table(80)


def effects(client, record):
    reply = client.get(f"/models/{record['model']}/effects").raise_for_status().json()
    return {column["name"]: column for column in reply["columns"]}


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (Y, {}),
        (np.column_stack([Y, 1 / Y]), {"target_transform": "log"}),
        (np.median(Y) < Y, {}),
        (Y, {"method": "kernel_ridge"}),
    ],
)
def test_each_point_is_a_mean_of_predictions(client, y, options):
    weights = np.linspace(1, 4, len(TABLE))
    record = fit_table(client, TABLE, y, sample_weight=weights, **options)
    found = effects(client, record)
    assert list(found) == [column["name"] for column in record["columns"]]
    assert found["size"]["empty"] is not None and found["day"]["empty"] is None
    for name, column in found.items():
        points = list(zip(column["values"], column["predictions"], strict=True))
        points += [(None, column["empty"])] * (column["empty"] is not None)
        changed = pd.concat([TABLE.assign(**{name: value}) for value, _ in points])
        predicted = outputs(client, record, changed).reshape(len(points), len(TABLE), -1)
        expected = np.average(predicted, 1, weights)
        assert np.ravel([at for _, at in points]) == approx(expected.ravel()), name


def test_the_values_are_quantiles_levels_and_telling_fragments(client):
    found = effects(client, fit_table(client, TABLE, Y))
    sizes = np.sort(TABLE["size"].dropna())
    ranks = np.maximum(np.ceil(np.arange(21) * len(sizes) / 20), 1).astype(int)
    assert found["size"]["values"] == sizes[ranks - 1].tolist()
    days = found["day"]["values"]
    assert days == sorted(days) and (days[0], days[-1]) == (TABLE.day.min(), TABLE.day.max())
    assert found["shop"]["values"] == ["east", "north", "west"]
    assert found["member"]["values"] == [False, True]
    fragments = found["review"]["values"]
    assert fragments[0] in "dreadful" and fragments[-1] in "superb"


@pytest.mark.parametrize("written", ["%Y-%m-%dT%H:%M:%S", "%H:%M:%S"])
def test_times_keep_their_clock(client, written):
    times = pd.date_range("2024-03-01", periods=40, freq="31min").strftime(written).tolist()
    record = fit(client, {"at": times}, np.arange(40.0))
    assert set(effects(client, record)["at"]["values"]) <= set(times)


def test_a_wide_linear_model_shows_every_slope(client):
    X, y = linear_data(30, 300)
    record = fit(client, X, y, alpha=1)
    columns = effects(client, record).values()
    slopes = [np.polyfit(column["values"], column["predictions"], 1)[0] for column in columns]
    assert slopes == approx(record["coefficients"])
