"""The three ways a table holds its cells, each as its reader left them, so nothing is copied."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from app.tables.cells import Floats, Indices
from app.tables.column import Cells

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

    def block(self, names: list[str]) -> Floats:
        """These numeric columns side by side, in C order."""
        if names == self.names:
            return self.matrix
        return self.matrix.take([self._positions[name] for name in names], axis=1)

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

    def block(self, names: list[str]) -> Floats:
        return np.stack([self.columns[name] for name in names], axis=1, dtype=np.float64)

    def take(self, rows: Indices | slice) -> ListStore:
        def taken(cells: Any) -> Any:
            if isinstance(cells, list) and not isinstance(rows, slice):
                return list(map(cells.__getitem__, rows.tolist()))
            return cells[rows]

        return ListStore({name: taken(cells) for name, cells in self.columns.items()})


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

    def block(self, names: list[str]) -> Floats:
        import polars as pl

        frame = pl.DataFrame([self._series[name] for name in names])
        if set(frame.dtypes) != {pl.Float64}:
            frame = frame.cast(pl.Float64)
        return frame.to_numpy(order="c")

    def take(self, rows: Indices | slice) -> FrameStore:
        return FrameStore(self.frame[rows])


Store = MatrixStore | ListStore | FrameStore
