"""CSV and TSV.

Polars reads a regular file, numbers typed as it goes. It pads short rows and cannot say where a
fault is, so anything irregular goes to the standard library's reader, which can.
"""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import polars as pl

from app.errors import Invalid, Unparsable
from app.tables.cells import EMPTY_MARKS, counted
from app.tables.column import Origin
from app.tables.options import ReadOptions
from app.tables.readers.layout import Layout, records
from app.tables.readers.margins import Row, blank_notices, is_blank
from app.tables.table import Table

_CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class DelimitedText:
    """A whole file, or one partition of it, in UTF-8."""

    text: bytes
    layout: Layout
    skipped_lines: int
    lines_before: Callable[[], int] = int  # counted only when a message needs them

    def read(self, options: ReadOptions) -> Table:
        layout, n_blank = self.layout, 0
        frame = self._regular_frame(typed=True) if any(layout.numeric) else None
        reread = None if frame is None else self._reread
        if frame is None:
            frame = self._regular_frame(typed=False)
        if frame is None:
            frame, n_blank = self._careful_frame()
        origin = Origin(options, self._place, True, layout.decimal_marks, reread)
        table = Table.from_frame(frame, origin)
        table.notices = layout.notices + blank_notices(n_blank)
        return table

    def _parse(self, typed: bool, only: int | None = None) -> pl.DataFrame:
        types = [pl.Float64 if typed and is_so else pl.String for is_so in self.layout.numeric]
        return pl.read_csv(
            self.text,
            has_header=False,
            separator=self.layout.delimiter,
            skip_lines=self.skipped_lines,
            schema={f"column_{i}": dtype for i, dtype in enumerate(types)},
            null_values=list(EMPTY_MARKS) if typed else None,
            columns=None if only is None else [only],
        )

    def _reread(self, name: str) -> pl.Series:
        return self._parse(typed=False, only=self.layout.names.index(name)).to_series()

    def _regular_frame(self, typed: bool) -> pl.DataFrame | None:
        if self.layout.delimiter == " " or self._has_lone_return() or self._has_odd_quotes():
            return None
        try:
            frame = self._parse(typed)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            return None
        tail = self.text[-4096:]
        n_final_line_ends = tail.count(b"\n", len(tail.rstrip(b"\r\n")))
        frame = frame.head(max(frame.height - max(n_final_line_ends - 1, 0), 0))
        if self._has_blank_row(frame) or self._has_short_row(frame):
            return None
        frame.columns = self.layout.names
        return frame

    def _has_lone_return(self) -> bool:
        return b"\r" in self.text and self.text.count(b"\r") != self.text.count(b"\r\n")

    def _has_odd_quotes(self) -> bool:
        """Polars misreads a quote that is not closed, and keeps those of `a, "b"` in the cell."""
        if b'"' not in self.text:
            return False
        spaced = (f'{before} "'.encode() for before in (self.layout.delimiter, "\n"))
        return self.text.count(b'"') % 2 == 1 or any(start in self.text for start in spaced)

    def _has_blank_row(self, frame: pl.DataFrame) -> bool:
        blank = None
        for cells in sorted(frame.get_columns(), key=lambda cells: cells.dtype == pl.String):
            empty = cells.is_null()
            if cells.dtype == pl.String:
                empty = (cells.str.strip_chars() == "").fill_null(True)
            blank = empty if blank is None else blank & empty
            if not blank.any():
                return False
        return True

    def _has_short_row(self, frame: pl.DataFrame) -> bool:
        """A padded row ends in a null, and leaves the text short of delimiters."""
        if not frame.to_series(-1).has_nulls():
            return False
        delimiter = self.layout.delimiter
        start = 0
        for _ in range(self.skipped_lines):
            start = self.text.find(b"\n", start) + 1
        found = self.text.count(delimiter.encode(), start)
        if b'"' in self.text:
            quoted = frame.select(
                pl.col(pl.String).str.count_matches(delimiter, literal=True).sum()
            )
            found -= sum(quoted.row(0)) if quoted.width else 0
        return found != frame.height * (frame.width - 1)

    def _careful_frame(self) -> tuple[pl.DataFrame, int]:
        """All cells as text, and the number of blank rows that stood between the others."""
        names = self.layout.names
        rows = self._rows()
        batches, n_blank = [pl.DataFrame(schema=dict.fromkeys(names, pl.String))], 0
        while batch := list(islice(rows, _CELLS_AT_ONCE // len(names))):
            n_blank = batch[-1][1]
            columns = zip(*(row for _, _, row in batch), strict=True)
            batches.append(pl.DataFrame(dict(zip(names, columns, strict=True))))
        return pl.concat(batches), n_blank

    def _rows(self) -> Iterator[tuple[int, int, Row]]:
        """Each row of data, after its first line and the number of blank rows so far."""
        width, last_line, n_blank = len(self.layout.names), 0, 0
        try:
            for end, row in records(self.text, self.layout.delimiter):
                line, last_line = last_line + 1, end
                if end <= self.skipped_lines:
                    continue
                if is_blank(row):
                    n_blank += 1
                elif len(row) == width:
                    yield line, n_blank, row
                else:
                    raise Invalid(
                        f"The row at line {self.lines_before() + line} has "
                        f"{counted(len(row), 'cell')} but the header has {width:,}. Correct the "
                        "row, quote any cell that holds the delimiter, or set `delimiter`."
                    )
        except csv.Error:
            raise Unparsable(
                f"The row at line {self.lines_before() + last_line + 1} has a quote that is not "
                'closed at the end of its cell. Close it, and double any quote inside it: "".'
            ) from None

    def _place(self, row: int) -> str:
        line, _, _ = next(islice(self._rows(), row - 1, None))
        return (
            f"row {row} (line {line})"
            if self.skipped_lines
            else f"line {self.lines_before() + line}"
        )
