"""Options given as text, in a query string or a multipart form, and the form's file."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import orjson
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from app.api.http.streams import Inflate, Sink
from app.errors import Invalid, TooLarge, Unparsable
from app.tables.io.charset import charset_of
from app.tables.io.formats import Format, format_of_filename

FILE_PART = "file"
MAX_FIELDS = 20_000
MAX_FIELD_BYTES = 2**20


def options_of(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A repeated key is a list. A value that is a flat JSON object or array is read as one."""
    grouped: dict[str, list[Any]] = {}
    for name, text in pairs:
        grouped.setdefault(name, []).append(text)
    return {name: texts if len(texts) > 1 else _value(texts[0]) for name, texts in grouped.items()}


def _value(text: str) -> Any:
    if text.startswith(("{", "[")):
        with suppress(orjson.JSONDecodeError):  # Then it is a name, like "[mm] width".
            value = orjson.loads(text)
            members = value.values() if isinstance(value, dict) else value
            if not any(isinstance(member, dict | list) for member in members):
                return value
    return text


class Form:
    """A sink for a multipart body, which passes the `file` part on and keeps the other fields."""

    def __init__(self, content_type: bytes, file: Sink) -> None:
        self.format: Format | None = None
        self.charset: str | None = None
        self._file = file
        self._fields: list[tuple[str, bytearray]] = []
        self._field_bytes = 0
        self._headers = bytearray()
        self._in_file = False
        self._is_complete = False
        boundary = parse_options_header(content_type)[1].get(b"boundary")
        if not boundary:
            raise _malformed()
        try:
            self._parser = MultipartParser(
                boundary,
                {
                    "on_part_begin": self._headers.clear,
                    "on_header_field": self._take_header_name,
                    "on_header_value": self._take_header_value,
                    "on_header_end": lambda: self._headers.extend(b"\n"),
                    "on_headers_finished": self._begin_part,
                    "on_part_data": self._take_data,
                    "on_end": self._end,
                },
            )
        except FormParserError as error:
            raise _malformed() from error

    def pairs(self) -> list[tuple[str, str]]:
        return [(name, value.decode(errors="replace")) for name, value in self._fields]

    def write(self, chunk: bytes) -> None:
        try:
            self._parser.write(chunk)
        except FormParserError as error:
            raise _malformed() from error

    def finish(self) -> None:
        if not self._is_complete:
            raise _malformed()
        self._file.finish()

    def _take_header_name(self, data: bytes, start: int, end: int) -> None:
        self._count(end - start)
        self._headers += data[start:end].lower()

    def _take_header_value(self, data: bytes, start: int, end: int) -> None:
        self._count(end - start)
        self._headers += data[start:end]

    def _begin_part(self) -> None:
        parameters = parse_options_header(self._header(b"content-disposition"))[1]
        name = parameters.get(b"name", b"").decode(errors="replace")
        self._in_file = name == FILE_PART
        if not self._in_file:
            self._fields.append((name, bytearray()))
            return
        if self.format is not None or b"filename" not in parameters:
            raise Invalid(
                "The form needs one `file` part, with a file name whose extension gives the "
                "format. With curl, write -F file=@data.csv."
            )
        filename = parameters[b"filename"].decode(errors="replace")
        content_type = self._header(b"content-type")
        self.format = format_of_filename(filename, content_type.decode("latin-1"))
        self.charset = charset_of(content_type)
        if filename.lower().endswith(".gz"):
            self._file = Inflate(self._file)

    def _header(self, name: bytes) -> bytes:
        lines = bytes(self._headers).split(b"\n")
        return next((line.removeprefix(name) for line in lines if line.startswith(name)), b"")

    def _take_data(self, data: bytes, start: int, end: int) -> None:
        if self._in_file:
            self._file.write(data[start:end])
        else:
            self._count(end - start)
            self._fields[-1][1].extend(data[start:end])

    def _count(self, n_bytes: int) -> None:
        self._field_bytes += n_bytes
        if self._field_bytes > MAX_FIELD_BYTES or len(self._fields) > MAX_FIELDS:
            raise TooLarge(
                f"The form has over {MAX_FIELDS:,} fields or {MAX_FIELD_BYTES:,} bytes of them. "
                "Send the data in the part named `file`."
            )

    def _end(self) -> None:
        self._is_complete = True


def _malformed() -> Unparsable:
    return Unparsable(
        "The multipart body is malformed or ends early. Let the HTTP client write the form and "
        "its Content-Type, which must name the boundary."
    )
