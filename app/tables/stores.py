"""The ways a table holds its cells, each as its reader left them, so nothing is copied."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from app.errors import Invalid
from app.system.sweep import each, slices
from app.tables.column import Cells
from app.tables.parsing.cells import Floats, Indices
from app.tables.parsing.lists import Numbers, rows_of

if TYPE_CHECKING:
    import polars as pl

_LISTED_ROWS = 5_000  # Of more, Polars finds the distinct cells sooner than Python lists them.
_SHARED_VALUES = 2**19  # pay for another thread to copy them


class _Store:
    """A store may show its cells as they are, so that a look-up can stand in for reading them."""

    def plain_cells(self, name: str) -> list[Any] | None:
        return None

    def plain_numbers(self, names: list[str]) -> Floats | None:
        """As (k, n), NaN where empty. None if a cell needs reading."""
        return None

    def plain_columns(self, numbers: list[str]) -> Mapping[str, Any]:
        """All the cells, with those of these columns as numbers if they are."""
        return {}


@dataclass
class MatrixStore(_Store):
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
class ListStore(_Store):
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

    def plain_cells(self, name: str) -> list[Any] | None:
        cells = self.columns[name]
        return cells if type(cells) is list else None

    def plain_numbers(self, names: list[str]) -> Floats | None:
        return rows_of([self.columns[name] for name in names])

    def plain_columns(self, numbers: list[str]) -> Mapping[str, Any]:
        return self.columns

    def take(self, rows: Indices | slice) -> ListStore:
        def taken(cells: Any) -> Any:
            if isinstance(cells, list) and not isinstance(rows, slice):
                return list(map(cells.__getitem__, rows.tolist()))
            return cells[rows]

        return ListStore({name: taken(cells) for name, cells in self.columns.items()})


@dataclass
class TextStore(_Store):
    """The cells of a small CSV file. Polars sees a column only if it needs more than a look-up."""

    texts: dict[str, list[str]]
    numbers: dict[str, Numbers]  # the same cells, of the columns that hold nothing else

    @cached_property
    def numeric_names(self) -> set[str]:
        return set(self.numbers)

    def cells(self, name: str) -> Cells:
        import polars as pl

        if name not in self.numbers:
            return self.as_text(name)
        return pl.Series(self.numbers[name], dtype=pl.Float64)

    def as_text(self, name: str) -> pl.Series:
        import polars as pl

        return pl.Series([cell or None for cell in self.texts[name]], dtype=pl.String)

    def block(self, names: list[str], spare: int = 0) -> Floats:
        return ListStore(self.numbers).block(names, spare)

    def plain_cells(self, name: str) -> list[Any] | None:
        return self.texts[name]

    def plain_numbers(self, names: list[str]) -> Floats | None:
        columns = list(map(self.numbers.get, names))
        return None if None in columns else rows_of(columns)

    def plain_columns(self, numbers: list[str]) -> Mapping[str, Any]:
        return self.texts | {name: self.numbers[name] for name in numbers}

    def take(self, rows: Indices | slice) -> TextStore:
        texts, numbers = (ListStore(its).take(rows).columns for its in (self.texts, self.numbers))
        return TextStore(texts, numbers)


@dataclass
class RecordStore(_Store):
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
class FrameStore(_Store):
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
        block = np.zeros((self.frame.height, len(names) + spare), order="F")

        def fill(positions: slice) -> None:
            for name, column in zip(names[positions], block.T[positions], strict=True):
                _copy_floats(self._series[name], column)

        each(fill, slices(len(names), _SHARED_VALUES // max(len(block), 1) + 1))
        return block

    def plain_cells(self, name: str) -> list[Any] | None:
        cells = self._series[name]
        is_listed = len(cells) <= _LISTED_ROWS and cells.dtype.to_python() in (str, bool)
        return cells.to_list() if is_listed else None

    def plain_numbers(self, names: list[str]) -> Floats | None:
        is_plain = self.frame.height <= _LISTED_ROWS and self.numeric_names.issuperset(names)
        return self.block(names).T if is_plain else None

    def take(self, rows: Indices | slice) -> FrameStore:
        return FrameStore(self.frame[rows])


@dataclass
class PatchedStore(_Store):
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


Store = MatrixStore | ListStore | TextStore | RecordStore | FrameStore | PatchedStore


def side_by_side(columns: Iterable[Floats], shape: tuple[int, int]) -> Floats:
    """Laid out by column, as they came, which BLAS reads as well as rows. The rest is zeros."""
    block = np.zeros(shape, order="F")
    for position, values in enumerate(columns):
        block[:, position] = values
    return block


def _copy_floats(cells: pl.Series, out: Floats) -> None:
    # Left to itself, Polars would widen small integers with gaps to float32.
    cells, start = cells if cells.dtype.is_float() else cells.cast(float), 0
    # It would also join the chunks in a copy of its own, which only pays if they are short.
    for chunk in cells.get_chunks() if len(cells) > _LISTED_ROWS * cells.n_chunks() else [cells]:
        out[start : start + len(chunk)] = chunk.to_numpy()
        start += len(chunk)
