import pytest

from app.model.describe import number


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (0.012345, "0.0123"),
        (99.97, "100"),
        (-23_636.4, "-23,636"),
        (558_653_055, "559M"),
        (999_999_999, "1B"),
        (1.7e308, "1.7e+308"),
    ],
)
def test_numbers_are_short_enough_to_read(value, text):
    assert number(value) == text
