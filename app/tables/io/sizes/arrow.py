"""The sizes that an Arrow file declares, checked against the file.

Polars allocates whatever a header asks for, and a failed allocation ends the process, so one
damaged byte must not get that far. Field numbers are those of Arrow's Message.fbs and File.fbs.
"""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from app.tables.io.sizes.declared import damaged
from app.tables.limits import MAX_OMITTED_CELLS

FILE_MARK = b"ARROW1"
_DICTIONARY, _BATCH = 2, 3
_GREATEST_RATIO = 50_000  # no codec packs tighter


def arrow_extent(file: IO[bytes]) -> tuple[int, int, int]:
    """The number of values, the bytes that they unpack to, and the number of columns."""
    n_values = n_bytes = width = 0
    try:
        for message, body in _messages(_Bytes(file, file.seek(0, io.SEEK_END))):
            kind = message.number(1, "B")
            if kind not in (_DICTIONARY, _BATCH):
                continue
            batch = message.table(2) if kind == _BATCH else message.table(2).table(1)
            lengths = [length for length, _ in batch.vector(1, "QQ")]
            width = max(width, len(lengths))
            n_values += max(sum(lengths), batch.number(0, "Q"))
            for start, size in batch.vector(2, "QQ"):
                n_bytes += _unpacked_size(body.part(start, size), compressed=batch.has(3))
            _require(sum(count for (count,) in batch.vector(4, "Q")) <= message.data.size)
        # A value takes at least a bit, except in a column of nulls.
        _require(n_values <= 8 * n_bytes + MAX_OMITTED_CELLS)
    except ValueError, struct.error:
        raise damaged("Arrow") from None
    return n_values, n_bytes, width


def _messages(data: _Bytes) -> Iterator[tuple[_Table, _Bytes]]:
    if data.read(0, "6s") == FILE_MARK:
        length = data.read(data.size - 10, "I")
        footer = _Table.root(data.part(data.size - 10 - length, length))
        for start, _, body_size in (*footer.vector(2, "QQQ"), *footer.vector(3, "QQQ")):
            _require(body_size <= data.size)
            if found := _message_at(data, start):
                yield found
        return
    start = 0
    while start < data.size and (found := _message_at(data, start)):
        yield found
        start = found[1].start + found[1].size


def _message_at(data: _Bytes, start: int) -> tuple[_Table, _Bytes] | None:
    """A message and its body, or None at the end of a stream."""
    start += 4 * (data.read(start, "i") == -1)
    length = data.read(start, "I")
    if not length:
        return None
    message = _Table.root(data.part(start + 4, length))
    return message, data.part(start + 4 + length, message.number(3, "Q"))


def _unpacked_size(buffer: _Bytes, compressed: bool) -> int:
    size: int = buffer.read(0, "q") if compressed and buffer.size else -1
    _require(-1 <= size <= _GREATEST_RATIO * buffer.size)
    return max(size, buffer.size)


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError


@dataclass(frozen=True)
class _Bytes:
    """A stretch of the file, outside which nothing can be read."""

    file: IO[bytes]
    size: int
    start: int = 0

    def part(self, start: int, size: int) -> _Bytes:
        _require(start >= 0 and start + size <= self.size)
        return _Bytes(self.file, size, self.start + start)

    def whole(self) -> bytes:
        self.file.seek(self.start)
        return self.file.read(self.size)

    def read(self, start: int, code: str) -> Any:
        return struct.unpack("<" + code, self.part(start, struct.calcsize(code)).whole())[0]


@dataclass(frozen=True)
class _Table:
    """A FlatBuffers table: its fields are found through a list of offsets, 0 for an absent one."""

    data: _Bytes
    start: int

    @classmethod
    def root(cls, data: _Bytes) -> _Table:
        return cls(data, data.read(0, "I"))

    def has(self, field: int) -> bool:
        return self._offset(field) > 0

    def number(self, field: int, code: str) -> int:
        return self.data.read(self.start + self._offset(field), code) if self.has(field) else 0

    def table(self, field: int) -> _Table:
        _require(self.has(field))
        return _Table(self.data, self.start + self._offset(field) + self.number(field, "I"))

    def vector(self, field: int, codes: str) -> list[tuple[int, ...]]:
        if not self.has(field):
            return []
        start = self.table(field).start
        items = self.data.part(start + 4, self.data.read(start, "I") * struct.calcsize(codes))
        return list(struct.iter_unpack("<" + codes, items.whole()))

    def _offset(self, field: int) -> int:
        offsets = self.start - self.data.read(self.start, "i")
        entry = 4 + 2 * field
        return self.data.read(offsets + entry, "H") if entry < self.data.read(offsets, "H") else 0
