"""Compares rows with those that a model was trained on, a block of rows at a time."""

from collections.abc import Iterator
from dataclasses import replace
from operator import add

import numpy as np
from pydantic import BaseModel, Field

from app.errors import Invalid, Notice
from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.inspection.histograms import Histograms, Mass, Tally
from app.model.gauges import Gauge, Levels, Predictions, column_gauges, time_column
from app.model.model import Model
from app.system.sweep import block_rows, slices, sweep
from app.tables.encoding.columns.category import CategoryEncoder
from app.tables.encoding.encoded import Encoded
from app.tables.io.notices import merge_notices
from app.tables.table import Dataset, Table

FEW_ROWS = 20
MOST_GROUPS = 100_000  # that are counted


class ColumnDrift(BaseModel):
    name: str
    psi: float = Field(description="The population stability index. Few rows inflate it.")
    outside: float = Field(description="The share well outside the range, or of unseen levels.")
    missing: float = Field(description="The share of empty cells.")
    drifted: bool


class PredictionDrift(BaseModel):
    psi: float | None = Field(description="The largest of any target or class; null if unknown.")
    drifted: bool


class Drift(BaseModel):
    model: str = Field(description="The version that the rows were compared with.")
    n_samples: int
    drifted: bool = Field(description="Whether any column has, or the predictions have.")
    columns: list[ColumnDrift]
    predictions: PredictionDrift
    warnings: list[Notice]


class Watch:
    """`add` each block of rows, then take the `drift`."""

    @np.errstate(all="ignore")
    def __init__(self, ref: str, model: Model) -> None:
        self._ref, self._model = ref, model
        self._references = _references(ref, model)
        self._tallies: list[Tally] = []
        self._mass, self._n_rows = Mass(), 0
        self._empty = dict.fromkeys(model.encoder.kinds, 0.0)  # weights
        self._unseen = dict.fromkeys(model.encoder.kinds, 0.0)
        self._groups: Array | None = None
        self._read_notices: list[Notice] = []
        self._cell_notices: dict[str, Notice] = {}

    @np.errstate(all="ignore")  # A prediction that overflows is drift, not an error.
    def add(self, data: Dataset) -> None:
        """Rows weigh as they did in training, if they hold that column and no weights are given."""
        params, table = self._model.record.params, data.X
        self._read_notices += table.notices
        weight = params.get("sample_weight") if data.weights is None else None
        w = data.weights_from(weight and table.find(weight))
        w = np.ones(table.n_rows) if w is None else w
        if not w.all():
            table, w = table.take(np.flatnonzero(w)), w[w > 0]
        if not len(w):
            return
        encoded = self._model.encoder.encode(table)
        for rows, dense, sparse in encoded.blocks():
            self._tally(Features(dense, sparse), w[rows])
        self._count_unknown(table, encoded, w)
        for notice in encoded.notices:
            self._cell_notices.setdefault(notice.code, notice)
        self._mass, self._n_rows = self._mass + Mass.of(w), self._n_rows + len(w)
        if column := params.get("groups") and table.find(params["groups"]):
            keys = table.group_keys(column)
            earlier = keys[:0] if self._groups is None else self._groups
            self._groups = np.union1d(earlier, keys)[:MOST_GROUPS]

    @np.errstate(all="ignore")
    def drift(self) -> Drift:
        if not self._n_rows:
            raise Invalid("No row has a weight above 0. Send at least one.")
        weight, n_series = self._mass.total, sum(len(known) for _, known in self._references)
        n = self._mass.n_effective(None if self._groups is None else len(self._groups))
        columns, predictions = {}, PredictionDrift(psi=None, drifted=False)
        for (gauge, known), tally in zip(self._references, self._tallies, strict=True):
            if isinstance(gauge, Levels):  # The features of a lone level hide the unseen ones.
                tally = replace(tally, outside=np.array([self._unseen[gauge.part.column]]))
            psi, drifted = known.psi(tally, weight), known.drifted(tally, weight, n, n_series)
            if isinstance(gauge, Predictions):
                predictions = PredictionDrift(psi=psi.max(), drifted=bool(drifted.any()))
            for at, name in enumerate(gauge.columns):
                columns[name] = ColumnDrift(
                    name=name,
                    psi=psi[at],
                    outside=min(tally.outside[at] / weight, 1),
                    missing=min(self._empty[name] / weight, 1),
                    drifted=bool(drifted[at]),
                )
        notices = [*merge_notices(self._read_notices), *self._cell_notices.values()]
        return Drift(
            model=self._ref,
            n_samples=self._n_rows,
            drifted=predictions.drifted or any(each.drifted for each in columns.values()),
            columns=[columns[name] for name in self._model.encoder.kinds],
            predictions=predictions,
            warnings=[*notices, *self._caveats()],
        )

    def _tally(self, X: Features, w: Array) -> None:
        """A few rows at a time, since a gauge makes several copies of their values."""

        def tallies(rows: slice) -> list[Tally]:
            some = X[rows]
            return [known.tally(gauge.read(some, w[rows])) for gauge, known in self._references]

        blocks = slices(len(w), 4 * block_rows(X.dense.shape[1] + 1, at_least=4))
        self._tallies = _added(self._tallies, sweep(tallies, blocks, _added))

    def _count_unknown(self, table: Table, encoded: Encoded, w: Array) -> None:
        encoder = self._model.encoder
        batch = encoder.locate(table)
        levels = {p.column: p.levels for p in encoder.parts if isinstance(p, CategoryEncoder)}
        for position, (name, kind) in enumerate(encoder.columns):
            unknown = encoded.unknown.get(position)
            if kind in ("category", "text"):
                column = batch.column(name)
                (cells, codes), marks = column.distinct, column.origin.marks
                named = {*levels.get(name, ())} - {""}  # NA may be a level
                is_empty = np.array([marks.is_empty(cell) and cell not in named for cell in cells])
                self._empty[name] += w @ is_empty[codes]
                self._unseen[name] += 0 if unknown is None else w @ unknown
            elif unknown is not None:
                self._empty[name] += w @ unknown

    def _caveats(self) -> Iterator[Notice]:
        if self._n_rows < FEW_ROWS:
            message = f"With fewer than {FEW_ROWS} rows, even a large change may not show."
            yield Notice("few_rows", message)
        if self._model.background is None:
            message = (
                "The model was stored without its columns' ranges, so `outside` counts only unseen "
                "levels, and a null `psi` was not checked. Fit it again."
            )
            yield Notice("partly_checked", message)


def _added(tallies: list[Tally], more: list[Tally]) -> list[Tally]:
    return list(map(add, tallies, more, strict=True)) if tallies else more


def _references(ref: str, model: Model) -> list[tuple[Gauge, Histograms]]:
    gauges, record = list(column_gauges(model)), model.record
    # A kernel's centres can stand in for the sample, but they tell neither weights nor groups.
    are_alike = not {"sample_weight", "groups"} & record.params.keys()
    if model.background is not None or (model.reference.n_rows and are_alike):
        kept = model.reference.sample
        n = Mass.of(kept.weights).n_effective(record.n_groups)
        gauges.append(Predictions(model, time_column(model)))
        return [(gauge, gauge.reference(kept.X, kept.weights, n)) for gauge in gauges]
    levels = [gauge for gauge in gauges if isinstance(gauge, Levels)]
    # To pass over some of the columns would be false comfort.
    if not levels or len(levels) < len(gauges):
        raise Invalid(
            f"{ref} was stored without a sample of its training rows, so there is nothing to "
            "compare these with. Fit it again."
        )
    return [(gauge, gauge.by_frequencies(record.n_samples)) for gauge in levels]
