"""A request for predictions, in a form that the event loop, a thread or a worker can answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

from app.model.outputs import OutputOptions
from app.registry.store import StoredModel
from app.requests.payload import Payload
from app.serving.memory import ReplyMemory
from app.tables.io.parts import Part
from app.tables.table import Dataset
from app.workers.monitor import BudgetedMonitor

Headers = list[tuple[bytes, bytes]]

JSON_HEADERS: Headers = [(b"content-type", b"application/json")]


@dataclass(slots=True)
class ParsedRequest[Options, Rows: Dataset | list[Part]]:
    ref: str
    rows: Rows  # In parts only where the reply streams.
    options: Options
    outputs: OutputOptions
    streams: bool = False  # Whether the reply can be written a block of rows at a time.


@dataclass(slots=True)
class Answer:
    """All but the body of a reply, and what the log and the metrics say of it."""

    headers: Headers
    ref: str  # Of the version that answered.
    n_rows: int
    n_unusual: int


class PredictRequest(Protocol):
    payload: Payload

    def read_plain(self) -> ParsedRequest[Any, Dataset] | None:
        """Parse a small payload, unless its layout would take long to work out."""

    def read(self, monitor: BudgetedMonitor | None) -> ParsedRequest[Any, Any]:
        """Parse the payload. Only a worker, which has a monitor, is given a large one."""

    def answer(
        self,
        parsed: ParsedRequest[Any, Any],
        stored: StoredModel,
        rows: Dataset | Iterable[Dataset],
        body: IO[bytes],
    ) -> Answer:
        """Write the reply's body. Only a reply that streams is given its rows in blocks."""


def answer_in_worker(
    monitor: BudgetedMonitor,
    request: PredictRequest,
    models_dir: Path,
    reply: Path,
    predicts_only: bool,
) -> Answer:
    parsed = request.read(monitor)
    parsed.outputs.require_api_key(predicts_only)
    stored = monitor.open_model(models_dir, parsed.ref)
    if isinstance(parsed.rows, Dataset):
        stored.model.work(parsed.rows.X.n_rows, parsed.outputs)  # Refuses a request past the limit.
    rows = ReplyMemory(stored.model, parsed.outputs, parsed.streams).book(parsed.rows, monitor)
    with reply.open("wb") as body:
        return request.answer(parsed, stored, rows, body)
