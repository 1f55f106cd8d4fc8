"""What is watched of each type of column, and of the predictions.

A gauge reads the model's own sample of its training rows and new rows in the same way, from their
features, so that the two differ only where the rows do.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.inspection.histograms import N_BINS, Histograms, Reading
from app.learning.metrics import Scorer
from app.model.model import Model
from app.model.record import Metrics
from app.tables.encoding.columns.category import CategoryEncoder
from app.tables.encoding.columns.number import NumberEncoder
from app.tables.encoding.columns.text import TextEncoder
from app.tables.encoding.profile import Profile
from app.tables.parsing.cells import normalize

COMMON_NGRAM = 0.05  # the share of the training texts that hold it
RARE_LEVEL = 20  # training rows


class Gauge(Protocol):
    @property
    def columns(self) -> list[str]: ...

    def read(self, X: Features, w: Array) -> Reading: ...

    def reference(self, X: Features, w: Array, n_effective: float) -> Histograms:
        """Of these training rows."""


@dataclass(frozen=True)
class Values:
    """Numbers, booleans and dates, whose first feature is their value."""

    columns: list[str]
    features: Array
    means: Array | float  # which empty cells were given
    gappy: list[int]  # the positions whose empty cells have an indicator, after the values
    profile: Profile | None
    time: str | None  # Later rows are bound to be later: only the range counts for this column.

    def read(self, X: Features, w: Array) -> Reading:
        values, outside = X.dense[:, self.features], np.zeros(len(self.columns))
        for position, rows in self.profile.outside(values).items() if self.profile else ():
            outside[position] = w @ rows
        # Rows that are recovered from a kernel's centres have been rounded.
        rounding = 1e-13 * np.abs(self.means)
        is_empty = np.abs(values - self.means) <= rounding
        is_empty[:, self.gappy] = X.dense[:, len(self.columns) :][:, : len(self.gappy)] > 0
        values = np.where(np.abs(values) <= rounding, 0, values)
        return Reading(np.where(is_empty, np.nan, values), w, outside)

    def reference(self, X: Features, w: Array, n_effective: float) -> Histograms:
        slack = np.array([1e300 * (name == self.time) for name in self.columns])
        return Histograms.of(self.read(X, w), n_effective, slack)


@dataclass(frozen=True)
class Levels:
    """Levels share bins by their positions, which no chance in their counts has chosen."""

    part: CategoryEncoder
    features: slice  # among the sparse ones
    n_rows: int
    n_groups: int | None

    @property
    def columns(self) -> list[str]:
        return self.part.columns

    def read(self, X: Features, w: Array) -> Reading:
        indicators = X.sparse[:, self.features]
        is_unseen = indicators.power(2).sum(axis=1) < 1  # Such a row is spread over the levels.
        unseen = float(w @ is_unseen)
        return self._binned((w * ~is_unseen) @ indicators, unseen, unseen)

    def reference(self, X: Features, w: Array, n_effective: float) -> Histograms:
        """Unseen levels are as likely as those that were seen once (Good and Turing)."""
        indicators, frequencies = X.sparse[:, self.features], self.part.frequencies
        own, is_seen = self.read(X, w), indicators == 1
        is_lone = (is_seen.sum(axis=0) == 1) & (frequencies * self.n_rows < RARE_LEVEL)
        if self.n_groups:
            is_lone |= frequencies * self.n_groups < 1.5
        outside = own.outside + (w @ is_seen) @ is_lone
        return self._histograms(Reading(own.values, own.w, outside), n_effective)

    def by_frequencies(self, n_effective: float) -> Histograms:
        """For a model that kept no rows."""
        frequencies = self.part.frequencies
        lone = float(frequencies @ (frequencies * self.n_rows < 1.5))
        return self._histograms(self._binned(frequencies, 0, lone), n_effective)

    def _binned(self, by_level: Array, unseen: float, outside: float) -> Reading:
        """Unseen levels go to the bins of the rare ones, which they resemble."""
        rarity = 1 / np.maximum(self.part.frequencies, 1e-100)
        bins = np.arange(len(rarity), dtype=float) % N_BINS
        return Reading(bins[:, None], by_level + unseen * (rarity / rarity.sum()), outside)

    def _histograms(self, reading: Reading, n_effective: float) -> Histograms:
        return Histograms.of(reading, n_effective, cuts=np.arange(N_BINS - 1)[None] + 0.5)


@dataclass(frozen=True)
class Texts:
    """How many of training's common n-grams a text holds, which follows its length and words."""

    part: TextEncoder
    features: slice  # among the sparse ones

    @property
    def columns(self) -> list[str]:
        return self.part.columns

    def read(self, X: Features, w: Array) -> Reading:
        return Reading(self._count(X, self._shares >= COMMON_NGRAM), w)

    def reference(self, X: Features, w: Array, n_effective: float) -> Histograms:
        # A training text has helped to make its own n-grams common, and a new one has not.
        above = self._shares - COMMON_NGRAM
        owed = self._count(X, (above >= 0) & (above < 1 / n_effective))
        return Histograms.of(self.read(X, w), n_effective, 1.5 * np.sqrt(np.square(owed).mean()))

    @cached_property
    def _shares(self) -> Array:
        shares: Array = np.exp(1 - self.part.idf)
        return shares

    def _count(self, X: Features, ngrams: Array) -> Array:
        counts: Array = (X.sparse[:, self.features] > 0) @ ngrams[:, None].astype(float)
        return counts


@dataclass(frozen=True)
class Predictions:
    """Of each target, or for each class on the scale of its ±1 codes."""

    model: Model
    time: str | None

    @property
    def columns(self) -> list[str]:
        return []

    def read(self, X: Features, w: Array) -> Reading:
        model = self.model
        return Reading(Scorer(model.loss, model.link).estimates(model.decision_function(X)), w)

    def reference(self, X: Features, w: Array, n_effective: float) -> Histograms:
        own, relevance = self.read(X, w), self.model.record.relevance
        spread = own.values.std(axis=0)
        slack = 1.5 * self._optimism(spread) + 1e-9 * np.abs(own.values).max(axis=0)
        if self.time is not None:  # A forecast moves with its trend and its seasons.
            slack += 4 * spread * (relevance[self.time] if relevance else 1) ** 0.5
        return Histograms.of(own, n_effective, slack)

    def _optimism(self, spread: Array) -> Array:
        """How far a training row has pulled its own prediction, as no new row can."""
        record = self.model.record
        if record.validation and record.metrics:
            gap: Array = np.maximum(_rmse(record.validation.metrics) - _rmse(record.metrics), 0)
            return gap
        leverage = min(len(self.model.function.coefficients) / record.n_samples, 1)
        pull: Array = leverage * np.maximum(spread, _rmse(record.metrics) if record.metrics else 0)
        return pull


def column_gauges(model: Model) -> Iterator[Gauge]:
    encoder, record, time, start = model.encoder, model.record, time_column(model), 0
    positions, starts = np.unique(encoder.feature_columns, return_index=True)
    first = {encoder.columns[at][0]: its for at, its in zip(positions, starts, strict=True)}
    for part in encoder.parts:
        own = slice(start, start := start + len(part.feature_names().sparse))
        if isinstance(part, CategoryEncoder):
            yield Levels(part, own, record.n_samples, record.n_groups)
        elif isinstance(part, TextEncoder):
            yield Texts(part, own)
        else:
            features = np.array([first[name] for name in part.columns])
            gappy, profile = getattr(part, "gappy", []), getattr(part, "profile", None)
            yield Values(part.columns, features, _means(part), gappy, profile, time)


def time_column(model: Model) -> str | None:
    """The column of `order_by`, if it is a feature."""
    order_by = normalize(model.record.params.get("order_by") or "")
    return next((n for n in model.encoder.kinds if order_by and normalize(n) == order_by), None)


def _means(part: Any) -> Array | float:
    means: Array | float | None = part.means if isinstance(part, NumberEncoder) else part.mean
    return np.nan if means is None else means


def _rmse(metrics: Metrics) -> Array:
    return np.array([each.rmse for each in metrics.of_each_target])
