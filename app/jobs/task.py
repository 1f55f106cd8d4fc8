"""A fit or an update as a worker runs it: from the request's bytes to a version written aside."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from app.errors import Invalid
from app.model.model import Model
from app.registry.catalog import Version
from app.registry.format import Provenance, write_version
from app.registry.schema import dump_model
from app.registry.store import Registry
from app.requests.payload import Payload
from app.requests.validation import validated
from app.settings import Settings
from app.tables.io.parts import HeldPart, Part
from app.tables.io.source import resolve_source
from app.tables.parsing.cells import normalize, quote_list
from app.tables.table import Dataset
from app.training.options import FitOptions, UpdateOptions
from app.workers.monitor import BudgetedMonitor


class ListedWeights(BaseModel):
    sample_weight: list[FiniteFloat] = Field(fail_fast=True)


@dataclass(frozen=True)
class FitRequest:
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

    def glance(self) -> tuple[bool, str | None]:
        """Whether this is a small, plain fit, and the model's name, where those are cheap to see.

        Wrong options are then refused at once.
        """
        name = self.parent.name if self.parent else None
        if self.payload.format == "json" and not self.payload.is_small():
            return False, name
        _, options, _ = self.open()
        if isinstance(options, FitOptions):
            return options.is_light and self.payload.is_small(), options.name
        return not options.source and self.payload.is_small(), name


@dataclass(frozen=True)
class Staged:
    """A version that has been written aside."""

    name: str
    provenance: Provenance
    record: dict[str, Any]


def stage(
    monitor: BudgetedMonitor, request: FitRequest, settings: Settings, folder: Path, job: str | None
) -> Staged:
    """Carry out `request` and write the model into `folder`."""
    name, model = _train(monitor, request, settings)
    monitor.report("storing", 1)
    provenance = Provenance.now(str(request.parent) if request.parent else None, job)
    write_version(folder, dump_model(model), provenance)
    return Staged(name, provenance, model.record.model_dump(mode="json"))


def _train(monitor: BudgetedMonitor, request: FitRequest, settings: Settings) -> tuple[str, Model]:
    from app.training.fit import train
    from app.training.update import update

    data, options, weights = request.open(monitor)
    files = None if options.source is None else resolve_source(options.source, settings.data_dir)
    scheduler = settings.dask_scheduler if files and request.parent is None else None
    rows = request.payload.parts(data, options, monitor, files=files, spread=bool(scheduler))
    if weights is not None:
        rows = _weighted(rows, weights)
    if request.parent is not None:
        stored = Registry(settings.models_dir).load(request.parent)
        monitor.hold(stored.nbytes, f"model {request.parent}")
        parent = stored.model
        if options.target and list(map(normalize, options.target)) != list(
            map(normalize, parent.targets.names)
        ):
            raise Invalid(f"`target` must be the model's own, {quote_list(parent.targets.names)}.")
        assert isinstance(options, UpdateOptions)
        return request.parent.name, update(parent, rows, options, monitor)
    assert isinstance(options, FitOptions)
    return options.name or f"model-{secrets.token_hex(5)}", train(rows, options, monitor, scheduler)


def _weighted(parts: list[Part], weights: np.ndarray) -> list[Part]:
    if len(parts) > 1 or len(weights) != (data := parts[0].read()).X.n_rows:
        raise Invalid(
            f"`sample_weight` lists {len(weights):,} weights, and needs one for each row of a "
            "body that fits in memory. For a large file or a `source`, name a column instead."
        )
    return [HeldPart(replace(data, weights=weights))]
