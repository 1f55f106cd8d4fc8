"""The columns to predict: numbers as they are, or classes coded as ±1."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from app.errors import Invalid, Notice
from app.tables.column import Column
from app.tables.encoding.block_statistics import BlockStatistics
from app.tables.encoding.findings import Findings, Spellings, merged_spellings
from app.tables.encoding.labels import class_positions, labels_in, sorted_classes
from app.tables.encoding.profile import Sample
from app.tables.encoding.sentinels import SUSPECTS, with_substitutes
from app.tables.parsing.cells import Floats, Label, counted, quote, quote_list
from app.tables.parsing.number_reader import PLAIN, NumberReader
from app.tables.parsing.type_inference import holds_times, kind_of
from app.tables.table import Table

Task = Literal["regression", "classification"]


@dataclass(frozen=True)
class _Numbers:
    """What some rows show of number targets; two merge with `+`."""

    readers: dict[str, NumberReader]
    statistics: BlockStatistics
    spellings: Spellings
    bits: frozenset[float] | None  # while the task is open, and there are only 0, 1 and suspects

    def __add__(self, other: _Numbers) -> _Numbers:
        return _Numbers(
            self.readers,
            self.statistics + other.statistics,
            merged_spellings(self.spellings, other.spellings),
            None if self.bits is None or other.bits is None else self.bits | other.bits,
        )


@dataclass(frozen=True)
class Targets:
    names: list[str]
    classes: list[Label] | None = None  # sorted
    readers: dict[str, NumberReader] = field(default_factory=dict)  # where not plain
    missing: list[str] | None = None
    # These are of training alone, and are not stored.
    notices: list[Notice] = field(default_factory=list, compare=False)
    _seen: _Numbers | list[Label] = field(default_factory=list, compare=False, repr=False)

    @classmethod
    def fit(cls, table: Table, names: list[str], task: Task | None) -> Targets:
        names = [table.require(name, "target") for name in names]
        missing = table.origin.options.missing
        targets = cls(names, missing=None if missing is None else list(missing))
        numeric = table.store.numeric_names
        spelled = [table.column(name) for name in names if name not in numeric]
        labelled = [column for column in spelled if task is None and not _holds_numbers(column)]
        for column in spelled if task == "regression" else ():
            if kind_of(column) == "category" and not any(map(_has_digit, column.distinct[0])):
                raise Invalid(
                    f"Target {quote(column.name)} holds labels, but the options ask for a "
                    "regression. Leave out `task`, `loss` and `target_transform`, or choose "
                    "another target."
                )
        if task != "classification" and not labelled:
            readers = {c.name: its for c in spelled if (its := NumberReader.infer(c)) != PLAIN}
            is_open = task is None and len(names) == 1
            return targets._deciding(targets._numbers_in(table, readers, is_open))
        if len(names) > 1:
            cause = f"Target {quote(labelled[0].name)} does not hold numbers. " if labelled else ""
            raise Invalid(f"{cause}A classifier takes one target: fit a model for each.")
        if labelled and kind_of(labelled[0]) == "date":
            raise Invalid(
                f"Target {quote(names[0])} holds dates. Turn them into numbers, such as days "
                "since a start, or set `task` to classification."
            )
        return targets.refit(table)

    def refit(self, table: Table) -> Targets:
        """Those of another partition of the same data, to be merged with `+`."""
        seen = self._seen
        if isinstance(seen, _Numbers):
            return self._deciding(self._numbers_in(table, seen.readers, seen.bits is not None))
        return self._deciding(labels_in(table.column(table.require(self.names[0], "target"))))

    def __add__(self, other: Targets) -> Targets:
        ours, theirs = self._seen, other._seen
        if isinstance(ours, _Numbers) and isinstance(theirs, _Numbers):
            return self._deciding(ours + theirs)
        assert isinstance(ours, list)
        assert isinstance(theirs, list)
        return self._deciding(ours + [label for label in theirs if label not in ours])

    def require_two_classes(self) -> None:
        """Of all the rows together: one partition may well hold a single class."""
        if self.classes is not None and len(self.classes) < 2:
            raise Invalid(
                f"Target {quote(self.names[0])} has only the classes "
                f"[{quote_list(self.classes)}]. A classifier needs rows of at least two."
            )

    def present_in(self, table: Table) -> bool:
        return None not in map(table.index.__getitem__, self.names)

    def encode(self, table: Table, strict: bool = True) -> Floats:
        """(n, t), NaN where a row has no target. Two classes take one column, +1 for the second.

        Unless `strict`, a cell that is no known class, or no number, is NaN too.
        """
        table = table.with_missing(self.missing)
        found = self._locate(table)
        readers = {found[name]: reader for name, reader in self.readers.items()}
        if self.classes is None:
            try:
                return table.number_block(list(found.values()), readers)[0]
            except Invalid:
                if strict:
                    raise
            columns = [table.column(name) for name in found.values()]
            return np.column_stack([readers.get(c.name, PLAIN).read_leniently(c) for c in columns])
        column = table.column(found[self.names[0]])
        positions = class_positions(column, self.classes, readers.get(column.name))
        if strict and (positions < 0).any():
            raise column.error_at(
                positions < 0,
                f"is not one of the model's classes, {quote_list(self.classes)}. "
                "Correct it or leave it empty.",
            )
        n_classes = len(self.classes)
        coding = 2 * np.eye(n_classes + 1, max(n_classes, 1)) - 1
        coding[-1] = np.nan
        return (coding[:, 1:] if n_classes == 2 else coding).take(positions, axis=0)

    def _numbers_in(
        self, table: Table, readers: dict[str, NumberReader], is_open: bool
    ) -> _Numbers:
        found = self._locate(table)
        by_table_name = {found[name]: reader for name, reader in readers.items()}
        Y, has_empty = table.number_block(list(found.values()), by_table_name)
        bits = None
        if is_open and _may_be_bits(Y[:64]) and _may_be_bits(Y):  # Most targets fail at once.
            bits = frozenset(np.unique(Y[Y == Y]).tolist())
        numeric = table.store.numeric_names
        spellings = {
            name: readers.get(name, PLAIN).spellings(table.column(its))
            for name, its in found.items()
            if its not in numeric
        }
        statistics = BlockStatistics.of(Y, has_empty, None, find_sentinels=self.missing is None)
        # Targets have no profile, and they travel with each task of a cluster.
        statistics = replace(statistics, sample=Sample.of(Y[:0], None))
        return _Numbers(readers, statistics, spellings, bits)

    def _deciding(self, seen: _Numbers | list[Label]) -> Targets:
        if isinstance(seen, list):
            classes = sorted_classes(self.names[0], seen, self.missing is not None)
            return replace(self, classes=classes, _seen=seen)
        findings, substitutes = Findings(spellings=seen.spellings), seen.statistics.resolved()[1]
        readers = with_substitutes(seen.readers, self.names, substitutes, findings)
        is_binary = seen.bits is not None and seen.bits - {*substitutes.get(0, ())} == {0, 1}
        bits: list[Label] | None = [0, 1] if is_binary else None
        return replace(self, classes=bits, readers=readers, notices=findings.report(), _seen=seen)

    def _locate(self, table: Table) -> dict[str, str]:
        """The table's name for each target. A JSON `y` has no names, and matches by position."""
        if self.present_in(table) or (table.named and table.names != ["y"]):
            return {name: table.require(name, "target") for name in self.names}
        if len(table.names) != len(self.names):
            raise Invalid(
                f"`y` has {counted(len(table.names), 'value')} per row but the model has "
                f"{counted(len(self.names), 'target')}: {quote_list(self.names)}. "
                "Send one for each."
            )
        return dict(zip(self.names, table.names, strict=True))


def _may_be_bits(Y: Floats) -> bool:
    return bool(np.isin(Y[(Y != 0) & (Y != 1) & (Y == Y)], SUSPECTS).all())


def _has_digit(cell: object) -> bool:
    return any(map(str.isdecimal, str(cell)))


def _holds_numbers(column: Column) -> bool:
    """Also as times on a clock, or as padded numbers that are too many to be classes."""
    kind = kind_of(column)
    if kind == "identifier":
        return all(str(cell).strip().isdecimal() for cell in column.distinct[0] if cell)
    return kind == "number" or (kind == "date" and holds_times(column))
