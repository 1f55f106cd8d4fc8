import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from app.api.pages.plot import LARGEST, Axis, Plot, Series, TimeAxis

values = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(values, st.booleans())
def test_any_finite_values_can_be_drawn_with_a_few_distinct_labels(values, log):
    axis = Axis.around("x", values, log=log)
    placed = [value for value in values if axis.place(value) is not None]
    ordinary = [v for v in values if (1 / LARGEST < v < LARGEST if log else abs(v) < LARGEST)]
    assert set(ordinary) <= set(placed)
    labels = list(axis.labels())
    assert len(labels) <= 9
    assert len(dict(axis.ticks())) == len(axis.ticks())
    dots = Series("", values, values, "dots")
    assert len(Plot("", "", axis, axis, [dots]).points(dots)) == len(placed)


def test_labels_are_round_numbers():
    def labels(*values, log=False):
        return list(Axis.around("x", values, log=log).labels())

    assert labels(0, 1) == ["0", "0.2", "0.4", "0.6", "0.8", "1"]
    assert labels(190_000, 1_300_000) == ["200k", "400k", "600k", "800k", "1M", "1.2M"]
    assert labels(1955, 2024) == ["1960", "1980", "2000", "2020"]
    assert labels(1e-6, 1e4, log=True) == ["1e-6", "0.0001", "0.01", "1", "100", "10k"]


def test_times_are_labelled_by_the_calendar():
    def labels(*ends):
        return list(TimeAxis.around("", np.array(ends, "datetime64[s]").astype(float)).labels())

    assert labels("2019-06-01", "2023-02-01") == ["2020", "2021", "2022", "2023"]
    assert labels("2024-01-15", "2024-04-20") == ["2024-02", "2024-03", "2024-04"]
    assert labels("1970-01-01T07:30", "1970-01-01T10:10") == ["08:00", "09:00", "10:00"]
