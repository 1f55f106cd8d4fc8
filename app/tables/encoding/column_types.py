"""The encoder of each type of column, in the order of a new model's features."""

import importlib

from app.tables.encoding import columns
from app.tables.encoding.base import ColumnEncoder


def _encoder(name: str) -> type[ColumnEncoder]:
    members = vars(importlib.import_module(f"{columns.__name__}.{name}")).values()
    classes = (each for each in members if isinstance(each, type))
    return next(each for each in classes if getattr(each, "name", None) == name)


_ENCODERS = sorted(map(_encoder, columns.NAMES), key=lambda encoder: encoder.rank)
COLUMN_TYPES = {encoder.name: encoder for encoder in _ENCODERS}
