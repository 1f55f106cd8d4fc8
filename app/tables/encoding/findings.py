"""What encoding some rows had to fill in, assume or doubt, and how the user is told."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.errors import Notice
from app.tables.parsing.cells import Indices, counted, quote, quote_list

Mask = NDArray[np.bool_]
Spellings = dict[str, dict[str, str]]  # by column, an example of each spelling

_SHOWN = 5
# The code and message for each spelling of a number that is not plain.
_SPELLING_NOTICES = {
    "percent": (
        "percent_signs",
        "Percent signs were dropped in {columns}: 12% counts as 12, not 0.12.",
    ),
    "share": (
        "percent_signs",
        "Training had shares in {columns}, so 12% counts as 0.12, not 12.",
    ),
    "mark": ("missing_marks", "Marks count as empty cells in {columns}, such as {cell}."),
    "magnitude": ("units_in_cells", "Read in full, so that 2K is 2000: {columns}, as {cell}."),
    "unit": ("units_in_cells", "Read as numbers in their one unit: {columns}, as {cell}."),
    "feet": ("units_in_cells", "Feet and inches are read as inches: {columns}, as {cell}."),
    "clock": (
        "durations",
        "Read as durations: {columns}, as {cell}. They count in seconds, but h:mm in minutes.",
    ),
    "limit": ("limit_values", "A limit counts as its number in {columns}, such as {cell}."),
}


@dataclass(slots=True)
class Findings:
    """The masks are of rows, by column, and each has a row that is true."""

    filled: dict[str, Mask] = field(default_factory=dict)  # empty, so given the training mean
    unseen: dict[str, Mask] = field(default_factory=dict)  # a new level, or newly empty
    newcomers: dict[str, Mask] = field(default_factory=dict)  # a new level, where that is routine
    outside: dict[str, Mask] = field(default_factory=dict)  # far from the training values
    n_filled: dict[str, int] = field(default_factory=dict)  # in training, which keeps no masks
    spellings: Spellings = field(default_factory=dict)
    # By template, the columns that one message is to name, each with an example.
    remarks: dict[tuple[str, str], dict[str, str]] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)

    def __bool__(self) -> bool:
        masks = self.filled or self.unseen or self.newcomers or self.outside
        return bool(masks or self.n_filled or self.spellings or self.remarks or self.notices)

    def remark(self, code: str, template: str, column: str, example: str = "") -> None:
        self.remarks.setdefault((code, template), {}).setdefault(column, example)

    def add_empty(self, column: str, rows: Mask, share_in_training: float | None) -> None:
        self.filled[column] = rows
        if share_in_training == 0:
            self.unseen[column] = rows

    def unusual(self) -> Mask | None:
        masks = [*self.unseen.values(), *self.outside.values()]
        return np.logical_or.reduce(masks) if masks else None

    def unknown(self) -> dict[str, Mask]:
        return self.unseen | self.newcomers | self.filled

    def report(self, rows: range | Indices = range(0)) -> list[Notice]:
        """`rows` has the place of each row in its file or body."""
        for column, spellings in self.spellings.items():
            for spelling, cell in spellings.items():
                self.remark(*_SPELLING_NOTICES[spelling], column, quote(cell))
        counts = self.n_filled | _counts(self.filled)
        notices = [_filled_notice(tuple(counts), sum(counts.values()))] if counts else []
        for (code, text), found in self.remarks.items():
            columns, cell = quote_list([*found]), next(iter(found.values()))
            notices.append(Notice(code, text.format(columns=columns, cell=cell)))
        return notices + self.notices + ([self._outside_notice(rows)] if self.outside else [])

    def _outside_notice(self, rows: range | Indices) -> Notice:
        counts = sorted(_counts(self.outside).items(), key=lambda pair: -pair[1])
        columns = [f"{quote(name)} ({counted(n, 'row')})" for name, n in counts[:_SHOWN]]
        at = np.flatnonzero(np.logical_or.reduce(list(self.outside.values())))
        first = [str(rows[row] + 1) for row in at[:_SHOWN].tolist()]
        return Notice(
            "outside_training_range",
            f"Values lie well outside the training range in {_listed(columns, len(counts))}: "
            f"see row{'s' * (len(at) > 1)} {_listed(first, len(at))}. Check them and their units; "
            "a prediction there is an extrapolation.",
        )


def merged_spellings(first: Spellings, second: Spellings) -> Spellings:
    merged = {column: dict(spellings) for column, spellings in first.items()}
    for column, spellings in second.items():
        known = merged.setdefault(column, {})
        known |= {kind: min(cell, known.get(kind, cell)) for kind, cell in spellings.items()}
    return merged


def _counts(masks: dict[str, Any]) -> dict[str, int]:
    return {column: int(np.count_nonzero(mask)) for column, mask in masks.items()}


def _listed(shown: list[str], n: int) -> str:
    return ", ".join(shown) + f" and {n - len(shown):,} more" * (n > len(shown))


@lru_cache(maxsize=256)  # Most batches have a few gaps, in the same columns.
def _filled_notice(columns: tuple[str, ...], n_cells: int) -> Notice:
    cells = counted(n_cells, "empty cell")
    return Notice(
        "missing_values", f"The training mean was used for {cells} in {quote_list(columns)}."
    )
