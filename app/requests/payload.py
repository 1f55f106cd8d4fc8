"""A request's data as it arrived, and how it becomes rows within the memory budget."""

import hashlib
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import orjson

from app.errors import Invalid
from app.system.files import discard
from app.tables.io.formats import Format, memory_needed, with_rows
from app.tables.io.json_body import read_json
from app.tables.io.partitions import PARTITION_BYTES, PARTITION_COPIES, Partition, whole_files
from app.tables.io.parts import FilePart, HeldPart, Part, grouped, without_grand_totals
from app.tables.io.plain_csv import read_plain_csv
from app.tables.io.sizes.memory import OMITTED_BYTES
from app.tables.io.source import Source
from app.tables.options import ReadOptions, TrainingReadOptions
from app.tables.stores import RecordStore
from app.tables.table import Dataset, Table
from app.workers.monitor import BudgetedMonitor

# Native readers can abort on a damaged file of another kind, so only workers open those.
TEXT_FORMATS = (None, "json", "csv", "tsv", "ndjson")
# Files whose rows need less than this are joined even on a cluster: some 2,000 cells.
TINY_BYTES = 2**16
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
    charset: str | None = None  # Of the Content-Type.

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
        if self.format == "zip":  # What it holds may have to be unpacked to be measured.
            return False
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

    def open(
        self, monitor: BudgetedMonitor | None = None, needs_no_option: bool = False
    ) -> tuple[Dataset | None, dict[str, Any]]:
        """The rows of a JSON body, if there are any, and all the options, wherever they came."""
        if self.format != "json":
            return None, dict(self.fields)
        text = self.read_bytes() if monitor is None else self.json_bytes(monitor)
        return read_json(text, self.fields, self.charset, needs_no_option)

    def plain_rows(self, options: ReadOptions) -> Dataset | None:
        """Those of a small CSV file as programs write it."""
        if self.format != "csv" or self.charset or not isinstance(self.content, bytes):
            return None
        table = read_plain_csv(self.content, options)
        return None if table is None else Dataset(table)

    def parts(
        self,
        data: Dataset | None,
        options: ReadOptions,
        monitor: BudgetedMonitor | None = None,
        *,
        files: Source | None = None,
        spread: bool = False,
        at_once: float = math.inf,
        whole: bool = False,
    ) -> list[Part]:
        """The rows of the body (`data`, if it is JSON) or of `files`, with their memory booked.

        Rows that need no more than `at_once` bytes, nor half the memory, are one part, which is
        read once. So are any rows with `whole`. With `spread`, other machines read the parts.
        """
        if files is not None and (data is not None or self.format not in (None, "json")):
            raise Invalid("`source` takes the place of rows in the body. Send one or the other.")
        if data is not None:
            if monitor and isinstance(options, TrainingReadOptions):  # which fill out every column
                monitor.hold(OMITTED_BYTES * _n_omitted(data.X), "rows with so many different keys")
            return [HeldPart(data)]
        wholes = [self._upload(options)] if files is None else whole_files(files, options)
        everything = FilePart(wholes, keep=True)
        if monitor is None or whole:
            return [_kept(everything, monitor)]
        if not spread and everything.memory <= min(at_once, monitor.memory / 2):
            return [_kept(everything, monitor)]
        size = min(PARTITION_BYTES, monitor.memory // (2 * PARTITION_COPIES))
        partitions = [partition for file in wholes for partition in file.split(size)]
        most = PARTITION_COPIES * size
        parts = grouped(partitions, TINY_BYTES if spread else most, most)
        if len(parts) == 1 and (not spread or parts[0].memory <= SMALL_TABLE_BYTES):
            return [_kept(replace(parts[0], keep=True), monitor)]
        monitor.hold(max(part.memory for part in parts), "a file that cannot be split")
        return [*without_grand_totals(parts)]

    def _upload(self, options: ReadOptions) -> Partition:
        if self.format is None or self.format == "json":
            raise Invalid(
                "The request holds no rows. Send `X` in a JSON body, a file as the body with its "
                "Content-Type, or a multipart form with a `file` part."
            )
        if self.charset and not options.encoding:
            options = options.model_copy(update={"encoding": self.charset})
        return Partition.whole(self.content, self.format, options)


def _n_omitted(table: Table) -> int:
    return table.n_rows * len(table.names) if isinstance(table.store, RecordStore) else 0


def _kept(part: FilePart, monitor: BudgetedMonitor | None) -> Part:
    if monitor is not None:
        by_rows, by_columns = part.partitions[0].needs
        what = "this file" if len(part.partitions) == 1 else "these files"
        monitor.hold(part.memory, f"the many columns of {what}" if by_columns > by_rows else what)
    with_rows(part.read().X)
    return without_grand_totals([part])[0]
