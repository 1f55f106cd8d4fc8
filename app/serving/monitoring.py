"""Requests to compare models and to look for drift, as a worker takes them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

from pydantic import ConfigDict, Field

from app.errors import Invalid
from app.model.comparison import Comparison, Contest, naming
from app.model.drift import Drift, Watch
from app.model.model import NO_OPTIONS
from app.registry.store import StoredModel
from app.requests.fields import Names, SourcePath
from app.requests.payload import Payload
from app.requests.validation import validated
from app.serving.memory import ReplyMemory
from app.serving.predict import WHOLE_FILE_BYTES
from app.settings import Settings
from app.tables.io.source import resolve_source
from app.tables.options import TrainingReadOptions
from app.tables.table import Dataset
from app.workers.monitor import BudgetedMonitor

MAX_MODELS = 20
LOSSES_AT_ONCE = 2**20  # rows times models


class DriftOptions(TrainingReadOptions):
    model_config = ConfigDict(extra="forbid")

    sample_weight: str | None = Field(None, description="The column that holds each row's weight.")
    source: SourcePath = None


class EvaluateOptions(DriftOptions):
    models: Annotated[Names, Field(min_length=1, max_length=MAX_MODELS)] = Field(
        description="Refs. Each after the first is compared with the first."
    )
    target: Names | None = Field(
        None, description="The columns of true values, if not those that the models name."
    )


def evaluate(monitor: BudgetedMonitor, payload: Payload, settings: Settings) -> Comparison:
    data, fields = payload.open(monitor)
    options = validated(EvaluateOptions, fields)
    stored = [monitor.open_model(settings.models_dir, ref) for ref in options.models]
    contest = Contest([(each.ref, each.model) for each in stored])
    if not options.target:
        contest.require_same_targets(has_y=data is not None and data.y is not None)
    for block, is_all in _blocks(payload, data, options, stored, settings, monitor):
        contest.add(_with_targets(block, options.target) if options.target else block, is_all)
    return contest.comparison()


def drift(monitor: BudgetedMonitor, payload: Payload, settings: Settings, ref: str) -> Drift:
    stored = monitor.open_model(settings.models_dir, ref)
    watch = Watch(stored.ref, stored.model)
    data, fields = payload.open(monitor, needs_no_option=True)
    options = validated(DriftOptions, fields)
    for block, _ in _blocks(payload, data, options, [stored], settings, monitor):
        watch.add(block)
    return watch.drift()


def _blocks(
    payload: Payload,
    data: Dataset | None,
    options: DriftOptions,
    models: list[StoredModel],
    settings: Settings,
    monitor: BudgetedMonitor,
) -> Iterator[tuple[Dataset, bool]]:
    """Weighted rows in blocks that the hungriest model can predict, and whether that is all."""
    files = None if options.source is None else resolve_source(options.source, settings.data_dir)
    parts = payload.parts(data, options, monitor, files=files, at_once=WHOLE_FILE_BYTES)
    memory = _hungriest(models, parts[0].read())
    is_few = len(parts) == 1 and parts[0].read().X.n_rows * len(models) <= LOSSES_AT_ONCE
    rows = memory.book(parts[0].read() if is_few else parts, monitor)
    for block in [rows] if isinstance(rows, Dataset) else rows:
        yield replace(block, weights=block.weights_from(options.sample_weight)), block is rows


def _hungriest(models: list[StoredModel], rows: Dataset) -> ReplyMemory:
    def memory(stored: StoredModel) -> ReplyMemory:
        return ReplyMemory(stored.model, NO_OPTIONS, streams=True)

    def needed(stored: StoredModel) -> int:
        with naming(stored.ref):
            return memory(stored).needed(rows)

    return memory(max(models, key=needed))


def _with_targets(data: Dataset, names: list[str]) -> Dataset:
    if data.y is not None:
        raise Invalid("Both `y` and `target` give the true values. Give only one of them.")
    columns = [data.X.require(name, "target") for name in names]
    return replace(data, y=replace(data.X, names=columns, named=False))
