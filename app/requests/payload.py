"""A request's data as it arrived, and how it becomes rows within the memory budget."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import orjson

from app.errors import Invalid
from app.system.files import discard
from app.tables.io.formats import Format, memory_needed, read_file
from app.tables.io.json_body import read_json
from app.tables.io.partitions import PARTITION_BYTES, HeldPartition, Partition, partition_files
from app.tables.options import ReadOptions
from app.tables.table import Dataset
from app.workers.monitor import BudgetedMonitor

# Native readers can abort on a damaged file of another kind, so only workers open those.
TEXT_FORMATS = (None, "json", "csv", "tsv", "ndjson")
SPLITTABLE = ("csv", "tsv", "ndjson", "parquet")
PARTITION_COPIES = 3  # As read, as encoded, and as a solver's or a reply's blocks.
# Parsing JSON holds the text, a padded copy and an index, and then this much for each value.
JSON_COPIES = 3
JSON_VALUE_BYTES = 64
COMMA_SAMPLE_STEP = 997
# Small files that unpack to more than this are no longer small work.
SMALL_TABLE_BYTES = 32 * 2**20


@dataclass(slots=True)
class Payload:
    content: bytes | Path  # A large body is spooled to a file, so a worker gets only its path.
    format: Format | Literal["json"] | None  # None when no data came.
    fields: dict[str, Any]  # The options in the query string and the form.

    def read_bytes(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()

    def discard(self) -> None:
        if isinstance(self.content, Path):
            discard(self.content)

    def fingerprint(self, route: str) -> str:
        """The same for a repeated request, whatever its multipart boundary or compression."""
        if isinstance(self.content, bytes):
            digest = hashlib.sha256(self.content)
        else:
            with self.content.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
        digest.update(orjson.dumps([route, self.format, self.fields], option=orjson.OPT_SORT_KEYS))
        return digest.hexdigest()

    def is_small(self) -> bool:
        """Whether it is quick to read and needs little memory."""
        if not isinstance(self.content, bytes):
            return False
        if self.format is None or self.format == "json":
            return True
        return memory_needed(self.content, self.format) <= SMALL_TABLE_BYTES

    def json_bytes(self, monitor: BudgetedMonitor | None) -> bytes:
        """The content, once the memory to parse it as JSON has been booked."""
        if monitor is None:
            return self.read_bytes()
        size = len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size
        monitor.hold(JSON_COPIES * size, "this body")
        text = self.read_bytes()
        n_values = text[::COMMA_SAMPLE_STEP].count(b",") * COMMA_SAMPLE_STEP
        monitor.hold(JSON_VALUE_BYTES * n_values, "this body")
        return text

    def open(self, monitor: BudgetedMonitor | None = None) -> tuple[Dataset | None, dict[str, Any]]:
        """The rows of a JSON body, if there are any, and all the options, wherever they came."""
        if self.format != "json":
            return None, dict(self.fields)
        return read_json(self.json_bytes(monitor), self.fields)

    def read_file(self, options: ReadOptions, monitor: BudgetedMonitor | None = None) -> Dataset:
        """The uploaded file's rows, all in memory."""
        if self.format is None or self.format == "json":
            raise Invalid(
                "The request holds no rows. Send `X` in a JSON body, a file as the body with its "
                "Content-Type, or a multipart form with a `file` part."
            )
        if monitor is not None:
            monitor.hold(memory_needed(self.content, self.format), "this file")
        return Dataset(read_file(self.content, self.format, options))

    def partitions(
        self, options: ReadOptions, monitor: BudgetedMonitor, at_once: float = math.inf
    ) -> list[Partition] | None:
        """The parts of a file that needs more than `at_once` bytes, or half the memory, to read."""
        if self.format is None or self.format == "json" or isinstance(self.content, bytes):
            return None
        fits = memory_needed(self.content, self.format) <= min(at_once, monitor.memory / 2)
        if fits or self.format not in SPLITTABLE:
            return None
        return split([self.content], self.format, options, monitor)


def held_if_small(parts: list[Partition], monitor: BudgetedMonitor) -> list[Partition]:
    """A fit sweeps its rows several times; with memory to spare, it reads them only once."""
    need = len(parts) * PARTITION_COPIES * PARTITION_BYTES
    if need > monitor.memory / 2 or any(part.span is None and _is_large(part) for part in parts):
        return parts
    monitor.hold(need, "these files")
    return [HeldPartition(**vars(part)) for part in parts]


def _is_large(whole: Partition) -> bool:
    return memory_needed(whole.path, whole.format) > PARTITION_COPIES * PARTITION_BYTES


def split(
    paths: list[Path], format: Format | None, options: ReadOptions, monitor: BudgetedMonitor
) -> list[Partition]:
    """The files in parts, with the memory booked to read one part at a time."""
    size = min(PARTITION_BYTES, monitor.memory // (2 * PARTITION_COPIES))
    parts = partition_files(paths, options, format, size)
    needs = (
        memory_needed(part.path, part.format) if part.span is None else PARTITION_COPIES * size
        for part in parts
    )
    monitor.hold(max(needs), "a file that cannot be split")
    return parts
