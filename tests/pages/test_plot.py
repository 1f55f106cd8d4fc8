from hypothesis import given, settings
from hypothesis import strategies as st

from app.api.pages.plot import LARGEST, Axis, Plot, Series

values = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(values, st.booleans())
def test_any_finite_values_can_be_drawn_with_a_few_distinct_labels(values, log):
    axis = Axis.around("x", values, log=log)
    placed = [value for value in values if axis.place(value) is not None]
    ordinary = [v for v in values if (1 / LARGEST < v < LARGEST if log else abs(v) < LARGEST)]
    assert set(ordinary) <= set(placed)
    labels = [label["label"] for label in axis.labels()]
    assert len(set(labels)) == len(labels) <= 9
    svg = Plot("", "", axis, axis, [Series("", values, values, "dots")]).svg()
    assert svg.count("<circle") == len(placed)


def test_labels_are_round_numbers():
    def labels(*values, log=False):
        return [label["label"] for label in Axis.around("x", values, log=log).labels()]

    assert labels(0, 1) == ["0", "0.2", "0.4", "0.6", "0.8", "1"]
    assert labels(90_000, 1_300_000) == ["200k", "400k", "600k", "800k", "1M", "1.2M"]
    assert labels(1e-6, 1e4, log=True) == ["1e-6", "0.0001", "0.01", "1", "100", "10k"]
