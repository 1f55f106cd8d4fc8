"""The quick twin of `records.parse_json`, for a body of the usual shape.

msgspec reads records that all have the same keys without making a dict of each. On any other body
this gives up, and the ordinary parser then either reads it or says what is wrong with it.
"""

import re
from functools import lru_cache
from typing import Any, cast

import msgspec
from msgspec.structs import astuple

Cell = None | bool | int | float | str
_UNUSUAL = (ValueError, TypeError)

_FEW_RECORDS_BYTES = 1024  # For fewer, looking up their keys costs more than it saves.
_MOST_KEYS = 200  # msgspec finds a key that is out of turn by scanning
_FIRST_RECORD = re.compile(rb'"X":\s*\[\s*(\{[^{}]{1,20000}\})')
_SEARCHED_BYTES = 2**15


def _value(record: Any) -> Any:
    """The type of a value in the body. A body that nests deeper may have to be refused."""
    cells: Any = Cell | list[Cell]
    return Cell | list[cells | record] | dict[str, cells]


def _body_decoder(record: Any) -> Any:
    return msgspec.json.Decoder(dict[str, _value(record)]).decode  # type: ignore[misc]


decode_value = msgspec.json.Decoder(_value(dict[str, Cell])).decode
_decode_body = _body_decoder(dict[str, Cell])
_decode_record = msgspec.json.Decoder(dict[str, Cell]).decode


class Columns(dict[str, list[Any]]):
    """Records by column, as against an object that came as such."""


def parse_plain(body: bytes) -> dict[str, Any] | None:
    try:
        first = len(body) > _FEW_RECORDS_BYTES and _FIRST_RECORD.search(body, 0, _SEARCHED_BYTES)
        if first and (fields := _with_columns(body, tuple(_decode_record(first[1])))):
            return fields
        return cast("dict[str, Any]", _decode_body(body))
    except _UNUSUAL:
        return None


def _with_columns(body: bytes, names: tuple[str, ...]) -> dict[str, Any] | None:
    if not 0 < len(names) <= _MOST_KEYS:
        return None
    try:
        record, decode = _record_decoder(names)
        fields: dict[str, Any] = decode(body)
        rows = fields.pop("X", None)
        cells: list[Any] = []
        for row in map(astuple, rows):
            cells += row
    except _UNUSUAL:
        return None
    if any(type(value) is list and record in map(type, value) for value in fields.values()):
        return None
    fields["X"] = Columns({name: cells[at :: len(names)] for at, name in enumerate(names)})
    return fields


@lru_cache(maxsize=64)
def _record_decoder(names: tuple[str, ...]) -> tuple[type, Any]:
    keys = {f"cell_{at}": name for at, name in enumerate(names)}
    fields: list[Any] = [(field, Cell) for field in keys]
    record = msgspec.defstruct("Record", fields, rename=keys, forbid_unknown_fields=True, gc=False)
    return record, _body_decoder(record)
