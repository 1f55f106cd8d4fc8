"""The one table type, in which every format meets."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from app.errors import Invalid, Notice
from app.tables.column import Column, Origin
from app.tables.limits import check_width
from app.tables.parsing.cells import Floats, Indices, counted, key_of, normalize, quote, quote_list
from app.tables.parsing.dates import read_dates
from app.tables.parsing.numbers import EXACT_INTEGERS, is_number, read_numbers, read_plain_together
from app.tables.parsing.type_inference import kind_of
from app.tables.stores import FrameStore, ListStore, MatrixStore, Store, side_by_side

if TYPE_CHECKING:
    import polars as pl

_NO_FILE = Origin()


@lru_cache(maxsize=64)
def positional_names(prefix: str, width: int) -> list[str]:
    check_width(width)
    return [f"{prefix}{position}" for position in range(width)]


@dataclass(eq=False)
class Table:
    """Raw cells under names. What they mean is for the encoder to settle."""

    store: Store
    names: list[str]
    rows: range | Indices  # where each row stood in the origin
    origin: Origin = _NO_FILE
    named: bool = True  # False when the rows came as lists
    notices: list[Notice] = field(default_factory=list)
    _columns: dict[str, Column] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_matrix(cls, X: NDArray[Any], names: list[str] | None = None) -> Table:
        """Without names this is a bare matrix, which the caller vouches is finite."""
        labels = names or positional_names("x", X.shape[1])
        store = MatrixStore(np.asarray(X, dtype=np.float64), labels)
        return cls(store, labels, range(len(X)), named=names is not None)

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any], origin: Origin = _NO_FILE) -> Table:
        """Each column is a list of cells or a one-dimensional array."""
        check_width(len(columns))
        n_rows = len(next(iter(columns.values()), ()))
        held = dict(columns)
        for name, cells in columns.items():
            if len(cells) != n_rows:
                raise Invalid(
                    f"Column {quote(name)} has {counted(len(cells), 'value')} but column "
                    f"{quote(next(iter(columns)))} has {n_rows:,}. Give each one a value per row."
                )
            if type(cells) is not list and cells.dtype.kind not in "fiu":
                held[name] = cells.tolist()
        return cls(ListStore(held), list(held), range(n_rows), origin)

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, origin: Origin) -> Table:
        check_width(frame.width)
        return cls(FrameStore(frame), frame.columns, range(frame.height), origin)

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def is_bare(self) -> bool:
        """A matrix of finite numbers without names, which is taken as it is."""
        return not self.named and isinstance(self.store, MatrixStore)

    def find(self, name: str) -> str | None:
        """The column of this name: exactly, or else ignoring case and outer spaces."""
        if name in self._exact_names:
            return name
        matches = self._normalized_names.get(normalize(name), [])
        if len(matches) > 1:
            raise Invalid(
                f"The name {quote(name)} could mean any of the columns {quote_list(matches)}. "
                "Spell it exactly, or rename one of them."
            )
        return matches[0] if matches else None

    def require(self, name: str, option: str) -> str:
        found = self.find(name)
        if found is None:
            raise Invalid(
                f"`{option}` names the column {quote(name)}, which the table does not have. "
                + self.suggestion(name)
            )
        return found

    def suggestion(self, name: str) -> str:
        """A sentence for someone who asked for a column that is not here."""
        folded = [each for each in self._normalized_names if len(each) <= 100][:2_000]
        if near := get_close_matches(normalize(name)[:100], folded, cutoff=0.7):
            return f"Did you mean {quote_list([self._normalized_names[each][0] for each in near])}?"
        if any(map(is_number, self.names[:20])):
            return f"Its first row, which must name the columns, is {quote_list(self.names)}."
        return f"Its columns are {quote_list(self.names) or 'none'}."

    def take(self, rows: Indices | slice) -> Table:
        kept = self.rows[rows] if isinstance(rows, slice) else self._row_array[rows]
        return replace(self, store=self.store.take(rows), rows=kept)

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = Column(name, self.store.cells(name), self.origin, self.rows)
        return self._columns[name]

    def numbers(self, name: str) -> Floats:
        """(n,), NaN where empty."""
        return read_numbers(self.column(name), None)[0]

    def number_block(
        self, names: list[str], decimals: Mapping[str, str], spare: int = 0
    ) -> tuple[Floats, bool]:
        """Number columns as (n, k), NaN where empty, and whether any cell is empty.

        `decimals` holds the marks settled in training. `spare` more columns of zeros leave room
        for other features. A block with no empty cell and no spare may be the table's own memory.
        """
        if names and self.store.numeric_names.issuperset(names):
            block = self.store.block(names, spare)
            # One fast pass shows that no value is missing, infinite or too large to be exact.
            flat = block.ravel(order="K")
            with np.errstate(over="ignore", invalid="ignore"):
                if flat @ flat < EXACT_INTEGERS**2:
                    return block, False
            if max(np.fmax.reduce(flat), -np.fmin.reduce(flat)) >= EXACT_INTEGERS:
                for position in np.flatnonzero((np.abs(block) >= EXACT_INTEGERS).any(axis=0)):
                    self.numbers(names[position])  # refuses a cell that is at fault
        else:
            read_plain_together([self.column(name) for name in names])
            columns = [read_numbers(self.column(name), decimals.get(name))[0] for name in names]
            block = side_by_side(columns, (self.n_rows, len(names) + spare))
        has_empty = bool(np.isnan(block.max(initial=0)))
        is_shared = isinstance(self.store, MatrixStore)
        return (block.copy() if has_empty and is_shared else block), has_empty

    def ordinals(self, name: str, settled: str | None = None) -> Floats:
        """A number or date column as floats that sort as it does, under its `settled` format."""
        column = self.column(name)
        kind = kind_of(column)
        if kind not in ("number", "date"):
            raise Invalid(
                f"`order_by` names {quote(name)}, which holds neither numbers nor dates. Name "
                "another column, or give the pattern of its dates as `date_format`."
            )
        values = (read_dates if kind == "date" else read_numbers)(column, settled)[0]
        if np.isnan(values).any():
            raise column.error_at(
                np.isnan(values),
                "gives its row no place in `order_by`. Fill it in or drop the row.",
            )
        return values

    def group_keys(self, name: str) -> NDArray[np.uint64]:
        """A key for each row that depends on its value alone, so partitions agree on it."""
        values, codes = self.column(name).distinct
        digests = (blake2b(key_of(value).encode(), digest_size=8).digest() for value in values)
        return np.frombuffer(b"".join(digests), dtype="<u8")[codes]

    @cached_property
    def _row_array(self) -> Indices:
        rows = self.rows
        return np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows

    @cached_property
    def _exact_names(self) -> set[str]:
        return set(self.names)

    @cached_property
    def _normalized_names(self) -> dict[str, list[str]]:
        folded: dict[str, list[str]] = {}
        for name in self.names:
            folded.setdefault(normalize(name), []).append(name)
        return folded


@dataclass
class Dataset:
    """Rows, with the targets and weights that came beside them rather than among their columns."""

    X: Table
    y: Table | None = None
    weights: Floats | None = None

    def weights_from(self, column: str | None) -> Floats | None:
        """Those in `column`, or else those that came beside the rows."""
        w = self.X.numbers(self.X.require(column, "sample_weight")) if column else self.weights
        if w is not None and (bad := np.flatnonzero(~(np.isfinite(w) & (w >= 0)))).size:
            raise Invalid(
                f"`sample_weight` is empty or negative in row {bad[0] + 1}. "
                "Every row needs a weight of 0 or more."
            )
        return w
