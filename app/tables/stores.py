"""The ways a table holds its cells, each as its reader left them, so nothing is copied."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import iadd
from typing import TYPE_CHECKING, Any

import numpy as np

from app.errors import Invalid
from app.tables.column import Cells
from app.tables.parsing.cells import Floats, Indices
from app.tables.parsing.lists import LONG_LIST, floats_of

if TYPE_CHECKING:
    import polars as pl


@dataclass
class MatrixStore:
    matrix: Floats
    names: list[str]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @property
    def numeric_names(self) -> set[str]:
        return set(self.names)

    def cells(self, name: str) -> Cells:
        return self.matrix[:, self._positions[name]]

    def block(self, names: list[str], spare: int = 0) -> Floats:
        """These numeric columns side by side, then `spare` columns of zeros."""
        block = self.matrix
        if names != self.names:
            block = block.take([self._positions[name] for name in names], axis=1)
        return np.pad(block, [(0, 0), (0, spare)]) if spare else np.ascontiguousarray(block)

    def take(self, rows: Indices | slice) -> MatrixStore:
        return MatrixStore(self.matrix[rows], self.names)


@dataclass
class ListStore:
    """Columns that are lists of JSON values, or arrays of numbers."""

    columns: dict[str, Any]

    @property
    def numeric_names(self) -> set[str]:
        return {name for name, cells in self.columns.items() if isinstance(cells, np.ndarray)}

    def cells(self, name: str) -> Cells:
        cells: Cells = self.columns[name]
        return cells

    def block(self, names: list[str], spare: int = 0) -> Floats:
        columns = [self.columns[name] for name in names]
        return side_by_side(columns, (len(columns[0]), len(names) + spare))

    def plain_numbers(self, names: list[str]) -> Floats | None:
        """As (k, n), NaN where empty. None if a cell needs reading."""
        columns = [self.columns[name] for name in names]
        if len(columns[0]) <= LONG_LIST and np.ndarray not in map(type, columns):
            values = floats_of(reduce(iadd, columns, []))
            return None if values is None else values.reshape(len(names), -1)
        arrays = [floats_of(cells) if type(cells) is list else cells for cells in columns]
        return None if any(values is None for values in arrays) else np.array(arrays, np.float64)

    def take(self, rows: Indices | slice) -> ListStore:
        def taken(cells: Any) -> Any:
            if isinstance(cells, list) and not isinstance(rows, slice):
                return list(map(cells.__getitem__, rows.tolist()))
            return cells[rows]

        return ListStore({name: taken(cells) for name, cells in self.columns.items()})


@dataclass
class TextStore:
    """The cells of a small CSV file. Polars sees a column only if it needs more than a look-up."""

    columns: dict[str, list[str]]
    positions: dict[str, int]  # of the columns of numbers
    numbers: Floats  # (k, n), NaN where empty

    @cached_property
    def numeric_names(self) -> set[str]:
        return set(self.positions)

    def cells(self, name: str) -> Cells:
        import polars as pl

        if name not in self.positions:
            return self.as_text(name)
        return pl.Series(self.numbers[self.positions[name]], nan_to_null=True)

    def as_text(self, name: str) -> pl.Series:
        import polars as pl

        return pl.Series([cell or None for cell in self.columns[name]], dtype=pl.String)

    def block(self, names: list[str], spare: int = 0) -> Floats:
        columns = (self.numbers[self.positions[name]] for name in names)
        return side_by_side(columns, (self.numbers.shape[1], len(names) + spare))

    def plain_numbers(self, names: list[str]) -> Floats | None:
        positions: list[Any] = list(map(self.positions.get, names))
        return None if None in positions else self.numbers.take(positions, axis=0)

    def take(self, rows: Indices | slice) -> TextStore:
        columns = ListStore(self.columns).take(rows).columns
        return TextStore(columns, self.positions, self.numbers[:, rows])


@dataclass
class RecordStore:
    """JSON objects that omit many keys. Only a column that is asked for is filled out."""

    records: list[dict[str, Any]]

    @property
    def numeric_names(self) -> set[str]:
        return set()

    def cells(self, name: str) -> Cells:
        return [record.get(name) for record in self.records]

    def block(self, names: list[str], spare: int = 0) -> Floats:
        columns = (np.array(self.cells(name), dtype=np.float64) for name in names)
        return side_by_side(columns, (len(self.records), len(names) + spare))

    def take(self, rows: Indices | slice) -> RecordStore:
        if isinstance(rows, slice):
            return RecordStore(self.records[rows])
        return RecordStore([self.records[row] for row in rows.tolist()])


@dataclass
class FrameStore:
    frame: pl.DataFrame

    @cached_property
    def _series(self) -> dict[str, pl.Series]:
        # Held by name because a Polars selection takes `*` and `^…$` for patterns.
        return dict(zip(self.frame.columns, self.frame.get_columns(), strict=True))

    @cached_property
    def numeric_names(self) -> set[str]:
        types = zip(self.frame.columns, self.frame.dtypes, strict=True)
        return {name for name, dtype in types if dtype.is_numeric()}

    def cells(self, name: str) -> Cells:
        return self._series[name].alias("")

    def block(self, names: list[str], spare: int = 0) -> Floats:
        columns = (_as_floats(self._series[name]) for name in names)
        return side_by_side(columns, (self.frame.height, len(names) + spare))

    def take(self, rows: Indices | slice) -> FrameStore:
        return FrameStore(self.frame[rows])


@dataclass
class PatchedStore:
    """Another store, with columns that hold one text throughout or that cannot be used.

    A fault is raised only when its column is asked for, so `ignore` gets past it.
    """

    store: Store
    n_rows: int
    constants: dict[str, str | None] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)

    @cached_property
    def numeric_names(self) -> set[str]:
        return self.store.numeric_names - self.faults.keys()

    def cells(self, name: str) -> Cells:
        import polars as pl

        if name in self.faults:
            raise Invalid(self.faults[name])
        if name in self.constants:
            return pl.repeat(self.constants[name], self.n_rows, dtype=pl.String, eager=True).alias(
                ""
            )
        return self.store.cells(name)

    def block(self, names: list[str], spare: int = 0) -> Floats:
        return self.store.block(names, spare)

    def take(self, rows: Indices | slice) -> PatchedStore:
        n_rows = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        return replace(self, store=self.store.take(rows), n_rows=n_rows)


PlainStore = ListStore | TextStore  # whose `columns` can be looked at without reading them
Store = MatrixStore | PlainStore | RecordStore | FrameStore | PatchedStore


def side_by_side(columns: Iterable[Floats], shape: tuple[int, int]) -> Floats:
    """Laid out by column, as they came, which BLAS reads as well as rows. The rest is zeros."""
    block = np.zeros(shape, order="F")
    for position, values in enumerate(columns):
        block[:, position] = values
    return block


def _as_floats(cells: pl.Series) -> Floats:
    # Left to itself, Polars would widen small integers with gaps to float32.
    return (cells if cells.dtype.is_float() else cells.cast(float)).to_numpy()
