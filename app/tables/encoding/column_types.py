"""The types of column. A new model's features come in this order, the dense ones first."""

from app.tables.encoding.base import ColumnEncoder
from app.tables.encoding.booleans import BooleanEncoder
from app.tables.encoding.categories import CategoryEncoder
from app.tables.encoding.dates import DateEncoder
from app.tables.encoding.numbers import NumberEncoder
from app.tables.encoding.text import TextEncoder

_ENCODERS: list[type[ColumnEncoder]] = [
    NumberEncoder,
    BooleanEncoder,
    CategoryEncoder,
    DateEncoder,
    TextEncoder,
]
COLUMN_TYPES = {encoder.name: encoder for encoder in _ENCODERS}
