"""The columns to predict: numbers as they are, or classes coded as ±1."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from app.errors import Invalid
from app.tables.column import Column
from app.tables.limits import MAX_CLASSES
from app.tables.parsing.cells import (
    TRUTH,
    Cell,
    Floats,
    canonical_text,
    counted,
    is_empty,
    key_of,
    quote,
    quote_list,
)
from app.tables.parsing.numbers import parse_number, read_numbers
from app.tables.parsing.type_inference import kind_of
from app.tables.table import Table

Label = bool | int | float | str
Task = Literal["regression", "classification"]


@dataclass(frozen=True)
class Targets:
    names: list[str]
    classes: list[Label] | None = None  # sorted
    decimals: dict[str, str] = field(default_factory=dict)
    # While the task is open and one number target has held only 0 and 1: which of the two.
    bits: frozenset[float] | None = field(default=None, compare=False)

    @classmethod
    def fit(cls, table: Table, names: list[str], task: Task | None) -> Targets:
        names = [table.require(name, "target") for name in names]
        numeric = table.store.numeric_names
        spelled = [table.column(name) for name in names if name not in numeric]
        labelled = [column for column in spelled if task is None and kind_of(column) != "number"]
        if task != "classification" and not labelled:
            marks = {column.name: read_numbers(column, None)[1] for column in spelled}
            numbers = cls(names, None, {name: mark for name, mark in marks.items() if mark})
            return numbers._with_bits(_bits(numbers.encode(table))) if task is None else numbers
        if len(names) > 1:
            cause = f"Target {quote(labelled[0].name)} does not hold numbers. " if labelled else ""
            raise Invalid(f"{cause}A classifier takes one target: fit a model for each.")
        if labelled and kind_of(labelled[0]) == "date":
            raise Invalid(
                f"Target {quote(names[0])} holds dates. Turn them into numbers, such as days "
                "since a start, or set `task` to classification."
            )
        return cls(names, _classes(names[0], _labels(table.column(names[0]))))

    def refit(self, table: Table) -> Targets:
        """Those of another partition of the same data, to be merged with `+`."""
        if self.bits is not None:
            numbers = replace(self, classes=None)
            return numbers._with_bits(_bits(numbers.encode(table)))
        return self if self.classes is None else Targets.fit(table, self.names, "classification")

    def __add__(self, other: Targets) -> Targets:
        if self.bits is not None:
            return self._with_bits(None if other.bits is None else self.bits | other.bits)
        if self.classes is None or other.classes is None:
            return self
        return Targets(self.names, _classes(self.names[0], self.classes + other.classes))

    def require_two_classes(self) -> None:
        """Of all the rows together: one partition may well hold a single class."""
        if self.classes is not None and len(self.classes) < 2:
            raise Invalid(
                f"Target {quote(self.names[0])} has only the classes "
                f"[{quote_list(self.classes)}]. A classifier needs rows of at least two."
            )

    def present_in(self, table: Table) -> bool:
        return all(table.find(name) is not None for name in self.names)

    def encode(self, table: Table, strict: bool = True) -> Floats:
        """(n, t), NaN where a row has no target. Two classes take one column, +1 for the second.

        Unless `strict`, a cell that is no known class, or no number, is NaN too.
        """
        found = self._locate(table)
        if self.classes is None:
            marks = {its: self.decimals[n] for n, its in found.items() if n in self.decimals}
            try:
                return table.number_block(list(found.values()), marks)[0]
            except Invalid:
                if strict:
                    raise
            columns = [table.column(its) for its in found.values()]
            return np.column_stack([_readable(c, marks.get(c.name, ".")) for c in columns])
        column = table.column(found[self.names[0]])
        values, codes = column.distinct
        n_classes = len(self.classes)
        position = {key_of(label): i for i, label in enumerate(self.classes)} | {"": n_classes}
        positions = np.array([position.get(_class_key(v, position), -1) for v in values], np.intp)
        if strict and (positions < 0).any():
            raise column.error_at(
                (positions < 0)[codes],
                f"is not one of the model's classes, {quote_list(self.classes)}. "
                "Correct it or leave it empty.",
            )
        coding = 2 * np.eye(n_classes + 1, max(n_classes, 1)) - 1
        coding[-1] = np.nan
        return (coding[:, 1:] if n_classes == 2 else coding).take(positions[codes], axis=0)

    def state(self) -> dict[str, Any]:
        decimals = [list(pair) for pair in self.decimals.items()]
        return {"names": self.names, "classes": self.classes, "decimals": decimals}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Targets:
        return cls(state["names"], state["classes"], dict(state["decimals"]))

    def _with_bits(self, bits: frozenset[float] | None) -> Targets:
        return replace(self, classes=[0, 1] if bits == {0, 1} else None, bits=bits)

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


def _bits(Y: Floats) -> frozenset[float] | None:
    counts = {bit: np.count_nonzero(bit == Y) for bit in (0.0, 1.0)}
    if Y.shape[1] > 1 or sum(counts.values()) + np.count_nonzero(np.isnan(Y)) < len(Y):
        return None
    return frozenset(bit for bit, count in counts.items() if count)


def _readable(column: Column, decimal: str) -> Floats:
    cells, codes = column.distinct
    values = np.array([parse_number(cell, decimal) for cell in cells], dtype=np.float64)
    return np.where(np.isinf(values), np.nan, values)[codes]


def _labels(column: Column) -> list[Label]:
    """The column's labels, commonest spelling first. CSV has no types, so its labels get one."""
    values, codes = column.distinct
    counts = np.bincount(codes, minlength=len(values)).tolist()
    ranked = sorted(zip(counts, values, strict=True), key=lambda pair: (-pair[0], str(pair[1])))
    cells = [value for _, value in ranked if not is_empty(value)]
    if column.origin.all_text:
        if {key_of(cell) for cell in cells} <= {"true", "false"}:
            return [key_of(cell) == "true" for cell in cells]
        numbers = [parse_number(cell, ".") for cell in cells]
        if list(map(key_of, numbers)) == list(map(key_of, cells)):
            cells = list(numbers)
    if any(isinstance(cell, float) and np.isinf(cell) for cell in cells):
        read_numbers(column, None)  # refuses the cell by its place
    return [_label(cell) for cell in cells]


def _label(cell: Cell) -> Label:
    if isinstance(cell, bool):
        return cell
    if isinstance(cell, int | float) and abs(cell) < 2**63:
        return int(cell) if cell == int(cell) else cell
    return canonical_text(cell)


def _class_key(cell: Cell, known: dict[str, int]) -> str:
    """A boolean class may also be given as yes or no, 1 or 0."""
    key = key_of(cell)
    return key if key in known or key not in TRUTH else key_of(bool(TRUTH[key]))


def _classes(name: str, labels: list[Label]) -> list[Label]:
    first_spelling = {key_of(label): label for label in reversed(labels)}
    if len(first_spelling) > MAX_CLASSES:
        raise Invalid(
            f"Target {quote(name)} has {len(first_spelling):,} different labels and a classifier "
            f"takes at most {MAX_CLASSES:,}. Merge the rare ones, or choose another target."
        )
    return sorted(
        first_spelling.values(),
        key=lambda label: (1, 0, key_of(label)) if isinstance(label, str) else (0, label, ""),
    )
