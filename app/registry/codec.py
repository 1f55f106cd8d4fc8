"""Values as plain data and back: JSON values and arrays, and never pickle.

A value is stored as `{"type": tag, key: …}`. Tags and keys are written out in `schema/`, so a
class or a field can be renamed without changing what is on disk.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from app.registry.format import UnknownFormat

SHORT_ARRAY = 1000  # values. Each longer one becomes a synced file, which costs milliseconds
ALWAYS_A_FILE = "coefficients"  # the one key that a reader of the folder looks for


@dataclass(frozen=True)
class Layout:
    tag: str
    kind: type
    fields: dict[str, str]  # by stored key


def layout(tag: str, kind: type, *same: str, **renamed: str) -> Layout:
    """Stores the fields `same` under their own names, and the others as `key="field"`."""
    return Layout(tag, kind, {name: name for name in same} | renamed)


def layouts_by_name(family: str, kinds: Iterable[Any]) -> list[Layout]:
    """For classes whose `name` and fields are in the public API, and so are stable already."""
    return [layout(f"{family}.{k.name}", k, *(f.name for f in fields(k))) for k in kinds]


class Codec:
    def __init__(self, layouts: list[Layout]) -> None:
        self.by_tag = {each.tag: each for each in layouts}
        self._by_kind = {each.kind: each for each in layouts}

    def encode(self, value: Any, key: str = "") -> Any:
        if value is None or type(value) in (str, float, int, bool):
            return value
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray):
            return _encode_array(value) if key != ALWAYS_A_FILE else value
        if isinstance(value, list):
            return list(map(self.encode, value))
        if isinstance(value, dict):  # Users' names are values here, never keys.
            return {"type": "map", "items": [[k, self.encode(v)] for k, v in value.items()]}
        known = self._by_kind[type(value)]
        members = {k: self.encode(getattr(value, field), k) for k, field in known.fields.items()}
        return {"type": known.tag, **members}

    def decode(self, stored: Any) -> Any:
        """A key that is absent takes its field's default, so a new field needs no migration."""
        if not isinstance(stored, dict):
            return list(map(self.decode, stored)) if isinstance(stored, list) else stored
        tag = stored["type"]
        if tag == "array":
            return np.array(stored["values"], stored["dtype"]).reshape(stored["shape"])
        if tag == "map":
            return {key: self.decode(value) for key, value in stored["items"]}
        known, keys = self.by_tag.get(tag), stored.keys() - {"type"}
        if known is None or not keys <= known.fields.keys():
            raise UnknownFormat(f"it holds a kind of {tag!r} that is not known here")
        return known.kind(**{known.fields[key]: self.decode(stored[key]) for key in keys})


def size(stored: Any) -> int:
    """About how many bytes it holds in memory."""
    if isinstance(stored, np.ndarray):
        return stored.nbytes + 128
    if isinstance(stored, dict | list):
        return 64 + sum(map(size, stored.values() if isinstance(stored, dict) else stored))
    return 48 + len(stored) if isinstance(stored, str) else 32


def _encode_array(array: np.ndarray) -> Any:
    if array.size > SHORT_ARRAY or not np.isfinite(array).all():  # JSON has no infinity
        return array
    shape, values = list(array.shape), array.ravel().tolist()
    return {"type": "array", "dtype": array.dtype.name, "shape": shape, "values": values}
