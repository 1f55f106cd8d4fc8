"""A number gives its value, and an indicator if its column had gaps. All are one block."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from app.tables.column import Column
from app.tables.encoding.base import Batch, Cells, ColumnEncoder, FeatureNames, Flags, Output
from app.tables.encoding.block_statistics import BlockStatistics
from app.tables.encoding.findings import Findings, Spellings, merged_spellings
from app.tables.encoding.profile import Profile
from app.tables.encoding.sentinels import with_substitutes
from app.tables.parsing.cells import Floats
from app.tables.parsing.number_reader import PLAIN, NumberReader
from app.tables.parsing.numbers import EXACT_INTEGERS
from app.tables.stores import MatrixStore

_NUMBER_TYPES = {float, int, np.float64, np.float32, np.int64, np.int32}
_FEW_NUMBERS = 24
_ASSUMED = ("percent", "share", "limit")  # the spellings that a prediction still warns of


@dataclass(frozen=True)
class NumberEncoder(ColumnEncoder):
    name: ClassVar[str] = "number"
    rank: ClassVar[int] = 0

    columns: list[str]
    means: Floats | None  # None if trained on a bare matrix, which has no empty cells
    readers: dict[str, NumberReader] = field(default_factory=dict)  # where not plain
    gappy: list[int] = field(default_factory=list)  # the positions that have an indicator
    profile: Profile | None = None
    default: NumberReader = PLAIN  # for the columns that are not in `readers`

    @staticmethod
    def infer_reader(column: Column) -> NumberReader | None:
        reader = NumberReader.infer(column)
        return None if reader == PLAIN else reader

    @classmethod
    def survey(
        cls, batch: Batch, columns: list[str], readers: Mapping[str, Any], weights: Floats | None
    ) -> list[NumberStatistics]:
        table, marks = batch.table, batch.table.origin.marks
        readers = {name: reader for name, reader in readers.items() if type(reader) is NumberReader}
        if table.is_bare and not marks.numbers:
            block = table.store.block([batch.found[name] for name in columns])
            statistics = BlockStatistics.of(block, False, weights, with_means=False)
            return [NumberStatistics(columns, {}, statistics, {}, is_bare=True)]
        block, has_empty, spellings = _read(batch, columns, readers)
        find_sentinels = table.named and marks.given is None
        statistics = BlockStatistics.of(block, has_empty, weights, find_sentinels)
        return [NumberStatistics(columns, readers, statistics, spellings)]

    @property
    def is_plain(self) -> bool:
        """Whether a bare matrix is its own features."""
        return not self.gappy and not any(each.substitutes for each in self.readers.values())

    def feature_names(self) -> FeatureNames:
        values = [(name, "") for name in self.columns]
        indicators = [(self.columns[position], "=(missing)") for position in self.gappy]
        return FeatureNames(values + indicators, n_scalable=len(values))

    def encode(self, batch: Batch, output: Output) -> None:
        """Numbers come first, so their block becomes the output, with room for the rest."""
        if (plain := self._read_plain(batch)) is not None:
            output.append(plain.T)
            low, high = self._usual
            if 1 not in ((plain < low) | (plain > high)).tobytes():  # which beats `any`
                self._fill_in(batch, output, has_empty=1 in np.isnan(plain).tobytes())
                return
        if plain is None or (abs(plain) >= EXACT_INTEGERS).any():
            readers, spare = self._readers_for(batch), output.width - len(self.columns)
            output.dense, has_empty, spellings = _read(batch, self.columns, readers, spare)
            for name, found in spellings.items():
                assumed = {kind: found[kind] for kind in _ASSUMED if kind in found}
                output.findings.spellings[name] = assumed
        else:
            has_empty = True
        if output.check and output.dense is not None:
            output.findings.outside |= self.outside(output.dense[:, : len(self.columns)])
        self._fill_in(batch, output, has_empty)

    def outside(self, block: Floats) -> dict[str, Any]:
        if block.size == len(self.columns) <= _FEW_NUMBERS:  # One row is quicker in plain Python.
            row = block.tolist()[0]
            for position, _, low, high in self._checks:
                if not low <= row[position] <= high:
                    break
            else:
                return {}
        found = self.profile and self.profile.outside(block)
        return {self.columns[position]: rows for position, rows in found.items()} if found else {}

    def encode_row(self, cells: Cells, row: int, dense: list[Any], flags: Flags) -> int:
        start = len(dense)
        dense += self._no_features
        for position, name, low, high in self._checks:
            value = cells[name][row]
            if type(value) in _NUMBER_TYPES and low <= value <= high:
                dense[start + position] = value
            elif type(value) in _NUMBER_TYPES and abs(value) < EXACT_INTEGERS:
                dense[start + position] = value
                flags.append(("outside", name, row))
            elif value is None and self.means is not None:
                dense[start + position] = self.means[position]
                flags.append(("filled", name, row))
                if position in self._indicators:
                    dense[start + self._indicators[position]] = 1.0
                elif self.profile:
                    flags.append(("unseen", name, row))
            else:
                raise ValueError
        for name, substitutes in self._substitutes:
            if cells[name][row] in substitutes:
                raise ValueError
        return -1

    def describe(self) -> dict[str, dict[str, Any]]:
        entries = self.profile.describe() if self.profile else [{} for _ in self.columns]
        described = dict(zip(self.columns, entries, strict=True))
        if self.means is not None:
            for entry, mean in zip(entries, self.means.tolist(), strict=True):
                entry["mean"] = mean
        for name, reader in self.readers.items():
            sentinels = [value for value, meant in reader.substitutes.items() if meant is None]
            extras = {"unit": reader.unit, "sentinels": sentinels}
            described[name] |= {key: value for key, value in extras.items() if value}
        return described

    @cached_property
    def _no_features(self) -> list[float]:
        return [0.0] * (len(self.columns) + len(self.gappy))

    @cached_property
    def _indicators(self) -> dict[int, int]:
        """The feature of each gappy column's indicator."""
        return {position: at for at, position in enumerate(self.gappy, len(self.columns))}

    @cached_property
    def _usual(self) -> tuple[Floats, Floats]:
        """Two (k, 1) limits, between which a number is exact and calls for no warning."""
        largest = EXACT_INTEGERS - 1
        limits = self.profile.limits if self.profile else [[-np.inf], [np.inf]]
        low, high = np.broadcast_to(limits, (2, len(self.columns)))[:, :, None]
        return np.maximum(low, -largest), np.minimum(high, largest)

    @cached_property
    def _checks(self) -> list[tuple[int, str, float, float]]:
        low, high = (limits.ravel().tolist() for limits in self._usual)
        return list(zip(range(len(low)), self.columns, low, high, strict=True))

    @cached_property
    def _substitutes(self) -> list[tuple[str, dict[float, float | None]]]:
        return [(name, each.substitutes) for name, each in self.readers.items() if each.substitutes]

    def _fill_in(self, batch: Batch, output: Output, has_empty: bool) -> None:
        """Gives the empty cells their means and their indicators."""
        width, table = len(self.columns), batch.table
        output.n_written = width + len(self.gappy)
        if not has_empty or output.dense is None:
            return
        empty = np.isnan(output.dense[:, :width])
        for position in np.nonzero(empty.any(axis=0))[0].tolist():
            name, rows = self.columns[position], empty[:, position]
            if self.means is None or not (table.named or isinstance(table.store, MatrixStore)):
                raise batch.column(name).error_at(
                    rows,
                    "cannot be filled in, since these rows or the training rows came as lists. "
                    "Give it a value.",
                )
            output.dense[:, position][rows] = self.means[position]
            if position in self._indicators:
                output.dense[:, self._indicators[position]] = rows
            share = self.profile.empty[position] if self.profile else None
            output.findings.add_empty(name, rows, share)

    def _read_plain(self, batch: Batch) -> Floats | None:
        """(k, n), if every cell is a number or empty, and none can mean another."""
        could_group = self.readers and batch.table.origin.delimiter not in (None, ",")  # as 1.234
        if not batch.may_look_up or self._substitutes or could_group:
            return None
        return batch.table.store.plain_numbers([batch.found[name] for name in self.columns])

    def _readers_for(self, batch: Batch) -> dict[str, NumberReader]:
        """A column of 0 and 1 also takes true and false, and one of shares takes percentages."""
        readers, numeric = dict(self.readers), batch.table.store.numeric_names
        for position, name in enumerate(self.columns):
            if batch.found[name] not in numeric:
                reader = readers.setdefault(name, self.default)
                if not reader.unit and position in self._within_one:
                    truths = self._within_one[position]
                    readers[name] = replace(reader, truths=truths, is_share=True)
        return readers

    @cached_property
    def _within_one(self) -> dict[int, bool]:
        """The columns that lay from -1 to 1, and whether each held only 0 and 1."""
        if self.profile is None:
            return {}
        quantiles = self.profile.quantiles
        positions = np.flatnonzero(np.abs(quantiles).max(axis=1) <= 1).tolist()
        are_bits = ((quantiles == 0) | (quantiles == 1)).all(axis=1).tolist()
        return {position: are_bits[position] for position in positions}


@dataclass(frozen=True)
class NumberStatistics:
    columns: list[str]
    readers: dict[str, NumberReader]
    statistics: BlockStatistics
    spellings: Spellings
    is_bare: bool = False

    def __add__(self, other: NumberStatistics) -> NumberStatistics:
        return replace(
            self,
            statistics=self.statistics + other.statistics,
            spellings=merged_spellings(self.spellings, other.spellings),
        )

    def encoder(self, findings: Findings) -> NumberEncoder | None:
        if self.is_bare:
            return NumberEncoder(self.columns, None, profile=self.statistics.profile())
        seen, substitutes = self.statistics.resolved()
        readers = with_substitutes(self.readers, self.columns, substitutes, findings)
        kept = np.flatnonzero(seen.counts)
        if not len(kept):
            return None
        columns = [self.columns[position] for position in kept.tolist()]
        n_empty = seen.n_empty[kept]
        gappy = np.flatnonzero(n_empty).tolist()
        findings.n_filled |= {columns[position]: int(n_empty[position]) for position in gappy}
        findings.spellings |= {n: self.spellings[n] for n in columns if n in self.spellings}
        readers = {name: readers[name] for name in columns if name in readers}
        return NumberEncoder(columns, seen.means[kept], readers, gappy, seen.profile(kept))


def _read(
    batch: Batch, columns: list[str], readers: Mapping[str, NumberReader], spare: int = 0
) -> tuple[Floats, bool, Spellings]:
    table, found = batch.table, batch.found
    by_table_name = {found[name]: reader for name, reader in readers.items()}
    block, has_empty = table.number_block([found[name] for name in columns], by_table_name, spare)
    numeric = table.store.numeric_names
    spelled = (name for name in columns if found[name] not in numeric)
    spellings = {name: readers.get(name, PLAIN).spellings(batch.column(name)) for name in spelled}
    return block, has_empty, {name: each for name, each in spellings.items() if each}
