"""What reading had to skip or assume, told once for all the parts of the data."""

from collections.abc import Iterable

from app.errors import Notice


def merge_notices(notices: Iterable[Notice]) -> list[Notice]:
    """The notices of several partitions, as one table of all their rows would give them."""
    return list(dict.fromkeys(notices))
