"""A fit or an update as a worker runs it: from the request's bytes to a version written aside."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from app.errors import Invalid
from app.model import Model
from app.registry.catalog import Version
from app.registry.format import Origin, write_version
from app.registry.schema import dump_model
from app.registry.store import Registry
from app.settings import Settings
from app.tables.cells import fold, listed
from app.tables.options import ReadOptions
from app.tables.partitions import Partition, resolve_source
from app.tables.table import Dataset
from app.training.jobs.payload import Payload, held_if_small, split
from app.training.jobs.supervision import BudgetedMonitor
from app.training.jobs.validation import validated
from app.training.options import FitOptions, Names


class UpdateOptions(ReadOptions):
    """The encoder, the targets and alpha are the model's own."""

    model_config = ConfigDict(extra="forbid")

    target: Names | None = Field(None, description="If given, it must be the model's own.")
    sample_weight: str | None = Field(None, description="The column that holds each row's weight.")
    source: str | None = Field(None, description="A path or glob under RIDGED_DATA_DIR.")


class ListedWeights(BaseModel):
    sample_weight: list[FiniteFloat] = Field(fail_fast=True)


@dataclass(frozen=True)
class Order:
    """A request to fit, or with `parent` to update."""

    payload: Payload
    parent: Version | None = None
    parent_must_be_newest: bool = False

    def open(
        self, monitor: BudgetedMonitor | None = None
    ) -> tuple[Dataset | None, FitOptions | UpdateOptions, np.ndarray | None]:
        """A JSON body's rows, the checked options, and any weights listed among the options."""
        data, fields = self.payload.open(monitor)
        weights = None
        if isinstance(fields.get("sample_weight"), list):
            given = validated(ListedWeights, {"sample_weight": fields.pop("sample_weight")})
            weights = np.array(given.sample_weight)
        if self.parent is None:
            return data, validated(FitOptions, fields), weights
        return data, validated(UpdateOptions, fields), weights

    def is_quick(self) -> bool:
        """Whether this is a small, plain fit. Refuses wrong options where they are cheap to see."""
        if self.payload.format == "json" and not self.payload.is_small():
            return False
        _, options, _ = self.open()
        is_light = options.is_light if isinstance(options, FitOptions) else not options.source
        return is_light and self.payload.is_small()


@dataclass(frozen=True)
class Staged:
    """A version that has been written aside."""

    name: str
    origin: Origin
    record: dict[str, Any]


def stage(
    monitor: BudgetedMonitor, order: Order, settings: Settings, folder: Path, job: str | None
) -> Staged:
    """Carry out `order` and write the model into `folder`."""
    name, model = _train(monitor, order, settings)
    monitor.report("storing", 1)
    origin = Origin.now(str(order.parent) if order.parent else None, job)
    write_version(folder, dump_model(model), origin)
    return Staged(name, origin, model.record.model_dump(mode="json"))


def _train(monitor: BudgetedMonitor, order: Order, settings: Settings) -> tuple[str, Model]:
    from app.training.fitting import train
    from app.training.updating import update

    data, options, weights = order.open(monitor)
    rows = _rows(order.payload, data, options, settings, monitor)
    if weights is not None:
        rows = _weighted(rows, weights)
    if order.parent is not None:
        stored = Registry(settings.models_dir).load(order.parent)
        monitor.hold(stored.nbytes, f"model {order.parent}")
        parent = stored.model
        if options.target and list(map(fold, options.target)) != list(
            map(fold, parent.targets.names)
        ):
            raise Invalid(f"`target` must be the model's own, {listed(parent.targets.names)}.")
        return order.parent.name, update(parent, rows, options.sample_weight, monitor)
    assert isinstance(options, FitOptions)
    scheduler = settings.dask_scheduler if options.source else None
    return options.name or f"model-{secrets.token_hex(5)}", train(rows, options, monitor, scheduler)


def _rows(
    payload: Payload,
    data: Dataset | None,
    options: FitOptions | UpdateOptions,
    settings: Settings,
    monitor: BudgetedMonitor,
) -> Dataset | list[Partition]:
    if options.source is None:
        return data or payload.partitions(options, monitor) or payload.read_file(options, monitor)
    if data is not None or payload.format not in (None, "json"):
        raise Invalid("`source` takes the place of rows in the body. Send one or the other.")
    parts = split(resolve_source(options.source, settings.data_dir), None, options, monitor)
    if settings.dask_scheduler:
        return parts
    return held_if_small(parts, monitor) if len(parts) > 1 else Dataset(parts[0].read())


def _weighted(rows: Dataset | list[Partition], weights: np.ndarray) -> Dataset:
    if not isinstance(rows, Dataset) or len(weights) != rows.X.n_rows:
        raise Invalid(
            f"`sample_weight` lists {len(weights):,} weights, and needs one for each row of a "
            "body that fits in memory. For a large file or a `source`, name a column instead."
        )
    return replace(rows, weights=weights)
