"""Scores several models on the same labelled rows, by one loss, a block of rows at a time."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from app.errors import Invalid, Notice
from app.learning.arrays import Array, require_finite
from app.learning.metrics import LEAST_PROBABILITY, Scorer, Sums, log_losses
from app.model.evaluate import Ranking, labels_in, left_out_of_risk, metrics_of, sums_of
from app.model.fingerprint import Fingerprint, schema_of
from app.model.model import Model
from app.model.paired import Estimate, Losses, Verdict
from app.model.record import Metrics
from app.tables.io.notices import merge_notices
from app.tables.parsing.cells import counted, normalize, quote_list
from app.tables.table import Dataset, Reader, Table

FEWEST_UNITS = 5  # With fewer groups than this, rows stand for themselves.
RANKED_VALUES = 2**21  # probabilities that are kept for a model's AUC; beyond that, a sample
ROUNDING = 1e-10


class Result(BaseModel):
    model: str = Field(description="The version that was scored.", examples=["line:1"])
    risk: float = Field(description="The weighted mean of `loss`.")
    std_error: float | None = Field(description="Null for one row.")
    metrics: Metrics
    difference: Estimate | None = Field(description="Its risk less the first model's, row by row.")
    verdict: Verdict | None = Field(description="Against the first model, at 95% confidence.")
    warnings: list[Notice]


class Comparison(BaseModel):
    n_samples: int = Field(description="The rows that were scored.")
    loss: Literal["squared_error", "log_loss"]
    results: list[Result]
    warnings: list[Notice]


@dataclass
class Contestant:
    """One model, and what the rows so far have shown of it."""

    ref: str
    model: Model
    _sums: Sums | None = None
    _origin: Array | None = None
    _ranked: Array | None = None  # a row's random key, weight, targets and probabilities
    _n_strange: int = 0  # rows of a class that it does not know
    _notices: dict[str, Notice] = field(default_factory=dict)
    _fingerprint: Fingerprint | None = None

    def true_values(self, data: Dataset) -> Array:
        """NaN where it cannot read one."""
        with naming(self.ref):
            if (labels := labels_in(data, self.model)) is None:
                raise Invalid(
                    f"The rows have no true values. Add {quote_list(self.model.targets.names)} "
                    "as a column, or name the column that holds them in `target`. A program may "
                    "also send them as y."
                )
            return self.model.targets.encode(labels, strict=False)

    def losses(self, table: Table, Y: Array, w: Array, is_all: bool) -> Array:
        model, is_known = self.model, ~np.isnan(Y[:, 0])
        with naming(self.ref):
            prediction = model.predict(table)
        for notice in prediction.warnings:
            self._notices.setdefault(notice.code, notice)
        values = model.link(prediction.scores)
        if is_known.all() and self._could_be_training_rows(len(w), is_all):
            more = Fingerprint.of(schema_of(model.encoder), table, model.targets, Y, w)
            self._fingerprint = more if self._fingerprint is None else self._fingerprint + more
        else:
            self._fingerprint = None
        if is_known.any():
            self._note(Y[is_known], w[is_known], prediction.scores[is_known], values[is_known])
        if not model.has_probabilities:
            errors: Array = np.square(Y - values).mean(axis=1)
            return errors
        # Leaving such rows out would favour the model that has lost a class.
        self._n_strange += int(np.count_nonzero(~is_known))
        return np.where(is_known, log_losses(Y, values), -np.log(LEAST_PROBABILITY))

    def metrics(self, risk: float, weight: float) -> Metrics:
        if self._sums is None:
            raise Invalid(
                f"No row has one of the classes of {self.ref}, "
                f"{quote_list(self.model.targets.classes or [])}. Compare models of one target."
            )
        ranking = None
        if self._ranked is not None:
            w, Y, probabilities = np.split(self._ranked[:, 1:], [1, 1 + self._n_scores], axis=1)
            ranking = Ranking(Y, probabilities, w[:, 0])
        metrics = metrics_of(self._sums, self.model.targets, ranking)
        if self._n_strange:
            right = float(np.trace(self._sums["confusion"].sum(axis=0)))
            metrics.log_loss, metrics.error_rate = risk, 1 - right / weight
        return metrics

    def warnings(self) -> Iterator[Notice]:
        yield from self._notices.values()
        if self._n_strange:
            yield Notice(
                "unknown_class",
                f"The model does not know the class of {counted(self._n_strange, 'row')}. They "
                "count as wrong in its risk, log loss and error rate, and are left out of its "
                "other metrics.",
            )
        if self._fingerprint and self._fingerprint.sha256 == self.model.record.data_sha256:
            yield Notice(
                "training_rows",
                "These are the very rows that the model was fitted on, which flatter it. Compare "
                "on rows that no model has seen.",
            )

    @property
    def _n_scores(self) -> int:
        return self.model.function.n_outputs

    def _could_be_training_rows(self, n_more: int, is_all: bool) -> bool:
        """By their number, which mostly spares the work of a fingerprint."""
        if self.model.fingerprint is None:
            return False
        n_rows = n_more + (self._sums.n_rows if self._sums else 0)
        n_trained = Fingerprint(self.model.fingerprint).n_rows
        return n_rows == n_trained if is_all else n_rows <= n_trained

    def _note(self, Y: Array, w: Array, scores: Array, values: Array) -> None:
        self._origin = Y[0].copy() if self._origin is None else self._origin
        sums = sums_of(Scorer(self.model.loss, self.model.link), Y, w, scores, self._origin)
        self._sums = sums if self._sums is None else self._sums + sums
        if self.model.has_probabilities:
            keys = np.random.default_rng(self._sums.n_rows).random(len(w))
            rows = np.column_stack([keys, w, Y, values])
            rows = rows if self._ranked is None else np.vstack([self._ranked, rows])
            most = RANKED_VALUES // rows.shape[1]
            if len(rows) > most:
                lowest = rows[:, 0].argpartition(most)[:most]
                rows = rows[lowest]
            self._ranked = rows


class Contest:
    """`add` each block of rows, then take the `comparison`."""

    def __init__(self, models: list[tuple[str, Model]]) -> None:
        self._contestants = [Contestant(ref, model) for ref, model in models]
        self._first = self._contestants[0]
        self._by_row: Losses | None = None
        self._by_unit: Losses | None = None  # by group or by moment, where the rows tell them
        self._unit_options: tuple[str, ...] = ("groups", "order_by")
        self._time_reader: Reader | None = None
        self._n_rows, self._largest = 0, 0.0
        self._notices: list[Notice] = []
        _require_one_loss(dict(models))

    def require_same_targets(self, has_y: bool) -> None:
        """Targets that came as `y` have no names of their own, and match any in a `y`."""
        arranged = tuple if has_y else frozenset  # `y` goes by position
        by_names = {
            arranged(map(normalize, names)): f"{each.ref} predicts {quote_list(names)}"
            for each in self._contestants
            if not (_is_unnamed(names := each.model.targets.names) and has_y)
        }
        if len(by_names) > 1:
            raise Invalid(
                f"{' but '.join(list(by_names.values())[:2])}. Compare models of the same targets "
                "or, if a target was renamed, name the column of true values in `target`."
            )

    @np.errstate(all="ignore")  # overflow is caught in the results
    def add(self, data: Dataset, is_all: bool = False) -> None:
        """`is_all` says that no other block comes."""
        truths = [each.true_values(data) for each in self._contestants]
        w = np.ones(data.X.n_rows) if data.weights is None else data.weights
        is_read = np.array([np.isfinite(Y).all(axis=1) for Y in truths])
        is_classifier = self._first.model.has_probabilities
        is_labelled = is_read.any(axis=0) if is_classifier else is_read.all(axis=0)
        self._notices += [*data.X.notices, *left_out_of_risk(data.X, ~is_labelled & (w > 0))]
        used = np.flatnonzero(is_labelled & (w > 0))
        if not len(used):
            return
        # A copy keeps the columns that have been read.
        table = copy(data.X) if len(used) == len(w) else data.X.take(used)
        table.notices = []
        truths, w = [Y[used] for Y in truths], w[used]
        if not is_classifier:
            self._require_same_values(table, truths)
        pairs = zip(self._contestants, truths, strict=True)
        losses = np.column_stack([each.losses(table, Y, w, is_all) for each, Y in pairs])
        self._by_row = _joined(self._by_row, self._n_rows + np.arange(len(w)), w, losses)
        try:
            if (keys := self._units(table)) is not None:
                self._by_unit = _joined(self._by_unit, keys, w, losses)
        except Invalid:  # A prediction can do without a row's time.
            self._by_unit, self._unit_options = None, ()
        self._n_rows += len(w)

    @np.errstate(all="ignore")
    def comparison(self) -> Comparison:
        if (losses := self._by_row) is None:
            raise Invalid(
                "No row has both a weight above 0 and a true value that these models could "
                "predict. Send rows whose true values are written as in training."
            )
        require_finite(losses.sums.sum(axis=0))
        if (units := self._by_unit) is not None and len(units) >= FEWEST_UNITS:
            # Errors that are close in time go together, so stretches of time are the units.
            n_runs = max(math.isqrt(len(units)), FEWEST_UNITS)
            losses = units if self._time_reader is None else units.in_runs(n_runs)
        return Comparison(
            n_samples=self._n_rows,
            loss="log_loss" if self._first.model.has_probabilities else "squared_error",
            results=[self._result(turn, losses) for turn in range(len(self._contestants))],
            warnings=merge_notices(self._notices),
        )

    def _result(self, turn: int, losses: Losses) -> Result:
        contestant, mean = self._contestants[turn], losses.mean(turn)
        slip = ROUNDING * max(self._largest, mean.risk**0.5)  # of a prediction
        rounding = slip * (slip + 2 * mean.risk**0.5)
        difference, verdict = losses.against_first(turn, rounding) if turn else (None, None)
        return Result(
            model=contestant.ref,
            risk=mean.risk,
            std_error=mean.std_error,
            metrics=contestant.metrics(mean.risk, float(losses.sums[:, 0].sum())),
            difference=difference,
            verdict=verdict,
            warnings=list(contestant.warnings()),
        )

    def _require_same_values(self, table: Table, truths: list[Array]) -> None:
        """Each model reads them as it did in training: with its own decimal mark, or unit."""
        first = np.sort(truths[0], axis=1)
        self._largest = max(self._largest, float(np.abs(first).max()))
        for each, Y in zip(self._contestants[1:], truths[1:], strict=True):
            if Y.shape != first.shape:
                raise Invalid(f"{self._first.ref} and {each.ref} predict different targets.")
            if (differs := (np.sort(Y, axis=1) != first).any(axis=1)).any():
                raise Invalid(
                    f"{self._first.ref} and {each.ref} read the true value in "
                    f"{table.place(int(differs.argmax()))} differently. Write it as a plain "
                    "number, or set `decimal`."
                )

    def _units(self, table: Table) -> Array | None:
        """Each row's group or time, if a model was validated by one and the rows have it."""
        for option in self._unit_options:
            names = (each.model.record.params.get(option) for each in self._contestants)
            if column := next(filter(None, (name and table.find(name) for name in names)), None):
                if option == "groups":
                    return table.group_keys(column)
                self._time_reader = self._time_reader or table.order_reader(column)
                return table.ordinals(column, self._time_reader)
        return None


@contextmanager
def naming(ref: str) -> Iterator[None]:
    """Says which of several models has refused the rows."""
    try:
        yield
    except Invalid as error:
        raise Invalid(f"For {ref}: {error}") from None


def _require_one_loss(models: Mapping[str, Model]) -> None:
    classifiers = [ref for ref, model in models.items() if model.targets.classes]
    if others := classifiers and [ref for ref in models if ref not in classifiers]:
        raise Invalid(
            f"{classifiers[0]} predicts classes but {others[0]} predicts numbers, so no one loss "
            "scores both. Evaluate them apart, or fit one again with the other's `task`."
        )
    for ref in classifiers:
        if not models[ref].has_probabilities:
            raise Invalid(
                f"Classifiers are scored by their probabilities, and {ref} was stored without "
                "any. Fit it again. Until then, /predict gives its error rate on labelled rows."
            )


def _is_unnamed(targets: list[str]) -> bool:
    return all(re.fullmatch(r"y\d*", name) for name in targets)


def _joined(earlier: Losses | None, keys: Array, w: Array, losses: Array) -> Losses:
    more = Losses.of(keys, w, losses)
    return more if earlier is None else earlier + more
