"""CSV and TSV.

Polars reads a regular file, numbers typed as it goes. It pads short rows and cannot say where a
fault is, so anything irregular goes to the standard library's reader, which can.
"""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from app.errors import Invalid, Unparsable
from app.tables.column import Origin
from app.tables.io.csv_dialect import Layout, records
from app.tables.io.header_footer import Row, blank_notices, is_blank
from app.tables.options import ReadOptions
from app.tables.parsing.cells import counted
from app.tables.table import Table

_CELLS_AT_ONCE = 500_000
_BYTES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class DelimitedText:
    """A whole file, or one partition of it.

    The table does not hold on to the text, which is seldom needed again: for the place in a
    message, or for numbers as they were written.
    """

    load: Callable[[], bytes]  # gives the text in UTF-8
    layout: Layout
    lines_before: Callable[[], int] = int
    at_end: bool = True  # of the file

    def read(self, text: bytes, options: ReadOptions) -> Table:
        layout, n_blank = self.layout, 0
        frame, typed = None, any(layout.numeric)
        if _is_standard(text, layout.delimiter):
            frame = self._regular_frame(text, typed)
            if frame is None and typed:
                frame, typed = self._regular_frame(text, False), False
        if frame is not None and not self.at_end:
            n_blank = _final_blanks(text)
        if frame is None:
            (frame, n_blank), typed = self._careful_frame(text), False
        reread = self._reread if typed else None
        table = Table.from_frame(
            frame,
            Origin(options, self._place, True, layout.decimal_marks, reread, layout.delimiter),
        )
        table.notices = layout.notices + blank_notices(n_blank)
        return table

    def _parse(self, text: bytes, typed: bool, only: int | None = None) -> pl.DataFrame:
        types = [pl.Float64 if typed and is_so else pl.String for is_so in self.layout.numeric]
        # A mark such as NA stays as it is in a column of text, where it may be a level.
        marks = ["" if dtype == pl.String else self.layout.empty_mark for dtype in types]
        if text.endswith(self.layout.delimiter.encode()):
            text += b"\n"  # or Polars would overlook a delimiter too many
        return pl.read_csv(
            text,
            has_header=False,
            separator=self.layout.delimiter,
            skip_lines=self.layout.header_lines,
            schema={f"column_{i}": dtype for i, dtype in enumerate(types)},
            null_values={f"column_{i}": mark for i, mark in enumerate(marks)} if typed else None,
            columns=None if only is None else [only],
        )

    def _reread(self, name: str) -> pl.Series:
        return self._parse(self.load(), False, self.layout.names.index(name)).to_series()

    def _regular_frame(self, text: bytes, typed: bool) -> pl.DataFrame | None:
        try:
            frame = self._parse(text, typed)
        except (pl.exceptions.PolarsError, OSError):
            return None
        frame = frame.head(max(frame.height - _final_blanks(text), 0))
        if _has_blank_row(frame) or self._has_short_row(text, frame):
            return None
        frame.columns = self.layout.names
        return frame

    def _has_short_row(self, text: bytes, frame: pl.DataFrame) -> bool:
        """A padded row ends in a null, and leaves the text short of delimiters."""
        if not frame.to_series(-1).has_nulls():
            return False
        delimiter, start = self.layout.delimiter, 0
        for _ in range(self.layout.header_lines):
            start = text.find(b"\n", start) + 1
        found = text.count(delimiter.encode(), start)
        if b'"' in text:
            in_cells = frame.select(pl.col(pl.String).str.count_matches(delimiter, literal=True))
            found -= sum(int(counts.sum()) for counts in in_cells)
        return found != frame.height * (frame.width - 1)

    def _careful_frame(self, text: bytes) -> tuple[pl.DataFrame, int]:
        """All cells as text, and the number of blank rows that stood between the others."""
        names, rows = self.layout.names, self._rows(text)
        batches, n_blank = [pl.DataFrame(schema=dict.fromkeys(names, pl.String))], 0
        while batch := list(islice(rows, _CELLS_AT_ONCE // len(names))):
            n_blank = batch[-1][1]
            columns = zip(*(row for _, _, row in batch), strict=True)
            batches.append(pl.DataFrame(dict(zip(names, columns, strict=True))))
        return pl.concat(batches), n_blank

    def _rows(self, text: bytes) -> Iterator[tuple[int, int, Row]]:
        """For each row of data: its first line, the blank rows so far, and its cells."""
        width, last_line, n_blank = len(self.layout.names), 0, 0
        try:
            for end, row in records(text, self.layout.delimiter):
                line, last_line = last_line + 1, end
                if end <= self.layout.header_lines:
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
        line, _, _ = next(islice(self._rows(self.load()), row - 1, None))
        if self.layout.header_lines:  # from the top of the file, so the row's number is known
            return f"row {row} (line {line})"
        return f"line {self.lines_before() + line}"


def _final_blanks(text: bytes) -> int:
    tail = text[-4096:]
    return max(tail.count(b"\n", len(tail.rstrip(b"\r\n"))) - 1, 0)


def _has_blank_row(frame: pl.DataFrame) -> bool:
    blank = None
    for cells in sorted(frame.get_columns(), key=lambda cells: cells.dtype == pl.String):
        empty = cells.is_null()
        if cells.dtype == pl.String:
            empty = (cells.str.strip_chars() == "").fill_null(True)
        blank = empty if blank is None else blank & empty
        if not blank.any():
            return False
    return True


def _is_standard(text: bytes, delimiter: str) -> bool:
    """Whether line ends and quotes follow RFC 4180. Polars guesses silently at other ones."""
    if delimiter == " " or (b"\r" in text and text.count(b"\r") != text.count(b"\r\n")):
        return False
    if b'"' not in text:
        return True
    codes, inside = np.frombuffer(text, np.uint8), 0
    is_edge = np.isin(np.arange(256), list(f'{delimiter}"\r\n'.encode()))
    for start in range(0, len(codes), _BYTES_AT_ONCE):
        quotes = start + np.flatnonzero(codes[start : start + _BYTES_AT_ONCE] == ord('"'))
        # Quotes open and close in turn, at a cell's edge or next to another quote.
        outer = np.concatenate([quotes[inside::2] - 1, quotes[1 - inside :: 2] + 1])
        if not is_edge[codes.take(outer, mode="clip")].all():
            return False
        inside = (inside + len(quotes)) % 2
    return not inside
