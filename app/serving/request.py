"""A request for predictions, in a form that the event loop, a thread or a worker can answer."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Generic, Protocol, TypeVar

from app.model.model import Model
from app.registry.store import Registry, StoredModel
from app.requests.payload import Payload
from app.tables.io.partitions import Partition
from app.tables.table import Dataset
from app.workers.monitor import BudgetedMonitor

Options = TypeVar("Options")
Headers = list[tuple[bytes, bytes]]

JSON_HEADERS: Headers = [(b"content-type", b"application/json")]
# A predicted number is held as a few arrays, and then as text.
OUTPUT_BYTES = 128


@dataclass(slots=True)
class ParsedRequest(Generic[Options]):
    ref: str
    rows: Dataset | list[Partition]
    options: Options


class PredictRequest(Protocol):
    payload: Payload

    def read(self, monitor: BudgetedMonitor | None) -> ParsedRequest[Any]:
        """Parse the payload. Only a worker, which has a monitor, is given a large one."""

    def answer(self, parsed: ParsedRequest[Any], stored: StoredModel, body: IO[bytes]) -> Headers:
        """Write the reply's body, and return its headers."""


def outputs_per_row(model: Model) -> int:
    return len(model.targets.classes or model.targets.names)


def answer_in_worker(
    monitor: BudgetedMonitor, request: PredictRequest, models_dir: Path, reply: Path
) -> Headers:
    parsed = request.read(monitor)
    stored = Registry(models_dir).open(parsed.ref)
    monitor.hold(stored.nbytes, f"model {stored.version}")
    if isinstance(parsed.rows, Dataset):
        n_outputs = parsed.rows.X.n_rows * outputs_per_row(stored.model)
        monitor.hold(OUTPUT_BYTES * n_outputs, "the predictions of these rows")
    with reply.open("wb") as body:
        return request.answer(parsed, stored, body)
