"""One column of raw cells.

Cells are read by plain Python functions, once for each distinct value. That keeps one
definition of a number, a date and a category for every format and every size of table.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from app.errors import Invalid
from app.tables.options import ReadOptions
from app.tables.parsing.cells import Cell, Floats, Indices, counted, quote
from app.tables.parsing.lists import floats_of
from app.tables.parsing.missing import Marks, marks_of

if TYPE_CHECKING:
    import polars as pl

type Cells = "list[Any] | np.ndarray[Any, Any] | pl.Series"

_PROBED_ROWS = 4
_LISTED_ROWS = 9  # after the first
_QUICKLY_PLACED = 20_000  # finding a row's line takes a pass over the rows above it


def cached[Reader: Callable[..., Any]](read: Reader) -> Reader:
    """Read a column once, though typing, tallying and encoding it each ask."""

    @wraps(read)
    def recall(column: Column, *arguments: Any) -> Any:
        key = (recall, *arguments)
        if key not in column.readings:
            column.readings[key] = read(column, *arguments)
        return column.readings[key]

    return cast("Reader", recall)


@dataclass(frozen=True)
class Origin:
    """What a table remembers of the file or body that it came from."""

    options: ReadOptions = field(default_factory=ReadOptions)
    place: Callable[[int], str] = "row {}".format  # of a row counted from 1
    all_text: bool = False  # the format has no types of its own, as in CSV
    decimal_marks: tuple[str, ...] = ()  # those the file leaves possible; none if it says nothing
    reread: Callable[[str], pl.Series] | None = None  # a column as text, if the reader typed it
    delimiter: str | None = None  # of a text file
    percent_cells: frozenset[str] = frozenset()  # columns of a workbook in a percentage format

    @cached_property
    def marks(self) -> Marks:
        return marks_of(self.options.missing)


@dataclass
class Column:
    name: str
    cells: Cells
    origin: Origin
    rows: range | Indices  # where each row stood in the origin
    readings: dict[tuple[Any, ...], Any] = field(default_factory=dict, repr=False)

    @property
    def series(self) -> pl.Series | None:
        return None if isinstance(self.cells, list | np.ndarray) else self.cells

    @property
    def text_series(self) -> pl.Series | None:
        series = self.series
        return series if series is not None and series.dtype.to_python() is str else None

    @property
    @cached
    def written(self) -> Cells:
        """The cells as the user wrote them: `007`, where `cells` may hold 7.0."""
        if self.origin.reread is None:
            return self.cells
        return self.origin.reread(self.name).gather(np.asarray(self.rows))

    @property
    @cached
    def native_numbers(self) -> Floats | None:
        """The cells as floats, NaN where empty, if they are numbers already."""
        cells = self.cells
        if isinstance(cells, np.ndarray):
            return cells.astype(np.float64, copy=False)
        if not isinstance(cells, list):
            return cells.cast(float).to_numpy() if cells.dtype.is_numeric() else None
        return floats_of(cells)

    @property
    @cached
    def distinct(self) -> tuple[list[Cell], Indices]:
        """The different values, and for each row the index of its value among them."""
        self.check_flat()
        cells = self.cells
        if isinstance(cells, np.ndarray):
            values, codes = np.unique(cells, return_inverse=True)
            return values.tolist(), codes
        if isinstance(cells, list):
            return self._distinct_in_list(cells)
        return self._distinct_in_series(self.written if cells.dtype.is_numeric() else cells)

    @property
    @cached
    def first(self) -> list[Any]:
        """A few cells from the top that are no gaps. They rule out most types at little cost."""
        cells = self.cells[:_PROBED_ROWS]
        if not isinstance(cells, list):
            cells = cells.tolist() if isinstance(cells, np.ndarray) else cells.to_list()
        return [cell for cell in cells if not self.origin.marks.is_gap(cell)]

    def cache(self, read: Callable[[Column], Any], reading: Any) -> None:
        """Supply what a `cached` function would find, if it was found another way."""
        self.readings[read,] = reading

    def check_flat(self) -> None:
        """Refuse cells that hold more than one value."""
        cells, row = self.cells, None
        if isinstance(cells, list):
            if self._types & {list, dict}:
                row = next(i for i, cell in enumerate(cells) if isinstance(cell, list | dict))
        elif self.series is not None and self.series.dtype.to_python() in (list, dict, bytes):
            row = int(self.series.is_not_null().arg_max() or 0)
        if row is not None:
            raise Invalid(
                f"The cell at {self.place(row)} holds a list, an object or bytes. "
                "Give each value a column of its own, or leave the column out with `ignore`."
            )

    def place(self, row: int) -> str:
        return f"{self.origin.place(int(self.rows[row]) + 1)}, column {quote(self.name)}"

    def error_at(self, at_fault: np.ndarray[Any, Any], problem: str) -> Invalid:
        """The error for the first row at fault. `problem` goes on from "The value … at …"."""
        row = int(np.argmax(at_fault))
        cell = self.written[row]
        subject = "The empty cell" if cell is None else f"The value {quote(cell)}"
        return Invalid(f"{subject} at {self.place(row)} {problem}{self._others(at_fault)}")

    def _others(self, at_fault: np.ndarray[Any, Any]) -> str:
        others = np.flatnonzero(at_fault)[1:]
        if not len(others):
            return ""
        numbers = [int(self.rows[row]) + 1 for row in others[:_LISTED_ROWS].tolist()]
        places = [self.origin.place(number) for number in numbers if number < _QUICKLY_PLACED]
        listed = (
            f": {', '.join(places)}{' and others' * (len(places) < len(others))}" if places else ""
        )
        return f" The same holds for {counted(len(others), 'more row')}{listed}."

    @property
    @cached
    def _types(self) -> set[type]:
        return set(map(type, self.cells))

    def _distinct_in_list(self, cells: list[Any]) -> tuple[list[Cell], Indices]:
        if bool in self._types and self._types & {int, float}:  # a dict takes True for 1
            cells = [str(cell).lower() if isinstance(cell, bool) else cell for cell in cells]
        code_of = {value: code for code, value in enumerate(dict.fromkeys(cells))}
        return list(code_of), np.fromiter(map(code_of.__getitem__, cells), np.int32, len(cells))

    def _distinct_in_series(self, cells: Any) -> tuple[list[Cell], Indices]:
        import polars as pl

        if cells.dtype.is_temporal() or cells.dtype == pl.Null:
            cells = cells.cast(pl.String)
        values = cells.drop_nulls().unique()
        if cells.dtype == pl.String:
            codes = cells.cast(pl.Enum(values)).to_physical().cast(pl.Int32)
        elif cells.dtype == pl.Boolean:  # Ranking would sort the rows.
            values = values.sort()
            codes = cells.cast(pl.Int32) - int(values.all())
        else:
            values = values.sort()
            codes = cells.rank("dense").cast(pl.Int32) - 1
        empty = [None] if cells.has_nulls() else []
        return values.to_list() + empty, codes.fill_null(len(values)).to_numpy()
