"""Rows and options as the body of a request."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from ridged.frames import Frame, is_frame, is_missing, to_arrow


@runtime_checkable
class NamedFile(Protocol):
    """Open for reading bytes. The extension of its name tells the format."""

    @property
    def name(self) -> Any: ...

    def read(self, size: int, /) -> bytes: ...


class Matrix(Protocol):
    def tolist(self) -> Any: ...


# A file, or what the API takes as `X`: rows as lists or maps, or a map of columns.
Rows = str | os.PathLike[str] | NamedFile | Matrix | Sequence[Any] | Mapping[str, Any]


@contextmanager
def body_of(data: Frame | Rows | None, options: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The arguments for httpx. A file is sent as it is read, and never held whole."""
    options = {name: value for name, value in options.items() if value is not None}
    if is_frame(data):
        yield _form("frame.arrow", to_arrow(data), options)
    elif isinstance(data, str | os.PathLike):
        with Path(data).open("rb") as file:
            yield _form(file.name, file, options)
    elif isinstance(data, NamedFile):
        yield _form(data.name, data, options)
    elif data is None:
        yield {"params": _fields(options)}
    else:
        content = _as_json({"X": data, **options})
        yield {"content": content, "headers": {"Content-Type": "application/json"}}


def _form(name: str, content: object, options: dict[str, Any]) -> dict[str, Any]:
    if "y" in options:
        raise TypeError("`y` goes with arrays. Of a frame or a file, name a column as `target`.")
    printable = Path(name).name.encode(errors="replace").decode()
    return {"data": _fields(options), "files": {"file": (printable, content)}}


def _fields(options: dict[str, Any]) -> dict[str, str]:
    return {name: v if isinstance(v, str) else _as_json(v) for name, v in options.items()}


def _as_json(value: Any) -> str:
    """NaN, which JSON lacks, is an empty cell."""
    try:
        return json.dumps(value, default=_plain, ensure_ascii=False, allow_nan=False)
    except ValueError:
        text = json.dumps(value, default=_plain)
        return _as_json(json.loads(text, parse_constant=lambda c: None if c == "NaN" else c))


def _plain(value: Any) -> Any:
    """Of an array, a series, a NumPy number or a date."""
    if is_missing(value):
        return None
    for method in ("to_list", "tolist", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"A {type(value).__name__} cannot be sent. Give a list, text or a number.")
