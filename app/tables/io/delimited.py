"""CSV and TSV.

Polars reads a regular file, numbers typed as it goes. It pads short rows and cannot say where a
fault is, so anything irregular goes to the standard library's reader, which can.
"""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from app.errors import Invalid, Notice, Unparsable
from app.tables.column import Origin
from app.tables.io.csv_dialect import GAPS, SPACES, Layout, records
from app.tables.io.footnotes import MOST_NOTES, find_footnotes
from app.tables.io.names import named_table
from app.tables.io.notices import MOST_EXAMPLES, Skipped, blank_notices, listed, merge_notices
from app.tables.io.rows import Row, is_blank, is_figure
from app.tables.options import ReadOptions, TrainingReadOptions
from app.tables.parsing.cells import counted
from app.tables.table import Table

_CELLS_AT_ONCE = 500_000
_BYTES_AT_ONCE = 1 << 20
_TAIL_BYTES = 1 << 15


@dataclass
class _LeftOut:
    n_blank: int = 0
    n_headers: int = 0
    n_ragged: int = 0
    ragged: list[tuple[int, int]] = field(default_factory=list)  # the first lines, and their widths


@dataclass(frozen=True)
class DelimitedText:
    """A whole file, or one partition of it.

    The table does not hold on to the text, which is seldom needed again: for the place in a
    message, or for numbers as they were written.
    """

    load: Callable[[], bytes]  # gives the text in UTF-8
    layout: Layout
    lines_before: Callable[[], int] = int
    at_start: bool = True  # of the file
    at_end: bool = True

    def read(self, text: bytes, options: ReadOptions) -> Table:
        layout, left_out = self.layout, _LeftOut()
        text, footnotes = self._without_footnotes(text)
        frame, typed = None, any(layout.numeric)
        if _is_standard(text, layout.delimiter):
            frame = self._regular_frame(text, typed)
            if frame is None and typed:
                frame, typed = self._regular_frame(text, False), False
        if frame is None:
            frame, typed = self._careful_frame(text, left_out), False
        elif not self.at_end:
            left_out.n_blank = _final_blanks(text)
        origin = Origin(
            options,
            self._place,
            all_text=True,
            decimal_marks=layout.decimal_marks,
            reread=self._reread if typed else None,
            delimiter=layout.delimiter,
        )
        table = named_table(frame, layout.names, origin)
        wording = "Skipped {rows} where the header came again."
        table.notices = merge_notices(
            [
                *layout.notices,
                *Skipped("header_repeated", wording, left_out.n_headers).notices(),
                *blank_notices(left_out.n_blank),
                *self._ragged_notices(left_out, options),
                *footnotes,
            ]
        )
        return table

    def _without_footnotes(self, text: bytes) -> tuple[bytes, list[Notice]]:
        """Cut off before parsing, so that a file with notes is still a regular one."""
        if not self.at_end:
            return text, []
        is_whole = len(text) <= _TAIL_BYTES
        lines = text[-_TAIL_BYTES:].splitlines(keepends=True)
        lines = lines[self.layout.header_lines if is_whole else 1 :][-MOST_NOTES:]
        rows: list[Row] = []
        for line in reversed(lines):
            is_in_cell = line.count(b'"') % 2  # then it stands for the row of data that it ends
            parsed = records(line, self.layout.delimiter, strict=False)
            rows.insert(0, ["0"] if is_in_cell else next(parsed)[1])
            if not self.layout.shape.could_be_note(rows[0]):
                break
        n_lines, notices = find_footnotes(rows, self.layout.shape)
        return (text[: -sum(map(len, lines[-n_lines:]))] if n_lines else text), notices

    def _parse(self, text: bytes, typed: bool, only: int | None = None) -> pl.DataFrame:
        types = [pl.Float64 if typed and is_so else pl.String for is_so in self.layout.numeric]
        # A mark such as NA stays as it is in a column of text, where it may be a level.
        mark, names = self.layout.empty_mark, [f"column_{at}" for at in range(len(types))]
        marks: Any = mark if typed else None
        if typed and pl.String in types:
            marks = {
                n: "" if its == pl.String else mark for n, its in zip(names, types, strict=True)
            }
        if text.endswith(self.layout.delimiter.encode()):
            text += b"\n"  # or Polars would overlook a delimiter too many
        return pl.read_csv(
            text,
            has_header=False,
            separator=self.layout.delimiter,
            skip_lines=self.layout.header_lines,
            schema=dict(zip(names, types, strict=True)),
            null_values=marks,
            columns=None if only is None else [only],
        )

    def _reread(self, name: str) -> pl.Series:
        text, _ = self._without_footnotes(self.load())
        return self._parse(text, False, self.layout.names.index(name)).to_series()

    def _regular_frame(self, text: bytes, typed: bool) -> pl.DataFrame | None:
        try:
            frame = self._parse(text, typed)
        except pl.exceptions.PolarsError, OSError:
            return None
        frame = frame.head(max(frame.height - _final_blanks(text), 0))
        if _has_blank_row(frame) or self._has_short_row(text, frame):
            return None
        # Among typed numbers, a name would have failed already.
        return None if not typed and self._may_repeat_header(frame) else frame

    def _may_repeat_header(self, frame: pl.DataFrame) -> bool:
        return bool(self._tells_header and (frame.to_series(-1) == self.layout.names[-1]).any())

    @property
    def _tells_header(self) -> bool:
        """Whether no row of data could read as the header does, as when files were concatenated."""
        names = self.layout.names
        return len(names) > 1 and not all(
            is_figure(names[at]) for at in self.layout.shape.figure_columns
        )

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

    def _careful_frame(self, text: bytes, left_out: _LeftOut) -> pl.DataFrame:
        """All cells as text."""
        names = [f"column_{at}" for at in range(len(self.layout.names))]
        rows = (row for _, row in self._rows(text, left_out))
        batches = [pl.DataFrame(schema=dict.fromkeys(names, pl.String))]
        while batch := list(islice(rows, _CELLS_AT_ONCE // len(names))):
            batches.append(pl.DataFrame(dict(zip(names, zip(*batch, strict=True), strict=True))))
        return pl.concat(batches)

    def _rows(self, text: bytes, left_out: _LeftOut) -> Iterator[tuple[int, Row]]:
        """Each row of data, with its first line. Blank rows after a file's last are not counted."""
        names, last_line, n_blank = self.layout.names, 0, 0
        header = names[1:] if self._tells_header else None  # its first cell may be blank or marked
        try:
            for end, row in records(text, self.layout.delimiter):
                line, last_line = last_line + 1, end
                if end <= self.layout.header_lines:
                    continue
                if is_blank(row):
                    n_blank += 1
                    continue
                left_out.n_blank = n_blank
                if len(row) != len(names):
                    left_out.n_ragged += 1
                    if left_out.n_ragged <= MOST_EXAMPLES:
                        left_out.ragged.append((line, len(row)))
                elif row[-1] == names[-1] and row[1:] == header:
                    left_out.n_headers += 1
                else:
                    yield line, row
        except csv.Error:
            raise Unparsable(
                f"The row at line {self.lines_before() + last_line + 1} has a quote that is not "
                'closed at the end of its cell. Close it, and double any quote inside it: "". '
                "If another character stands between the cells, set `delimiter`."
            ) from None
        if not self.at_end:
            left_out.n_blank = n_blank

    def _ragged_notices(self, left_out: _LeftOut, options: ReadOptions) -> list[Notice]:
        """Raises, unless such rows may be skipped."""
        if not left_out.n_ragged:
            return []
        before, n_ragged = self.lines_before(), left_out.n_ragged
        width, may_skip = len(self.layout.names), isinstance(options, TrainingReadOptions)
        if isinstance(options, TrainingReadOptions) and options.skip_bad_rows:
            lines = [f"line {before + line}" for line, _ in left_out.ragged]
            wording = "Skipped {rows} with more or fewer cells than the header: {examples}."
            return Skipped("bad_rows_skipped", wording, n_ragged, lines, by_line=True).notices()
        faults = [f"line {before + line} has {counted(n, 'cell')}" for line, n in left_out.ragged]
        problem = f"The row at {faults[0]} but the header has {width:,}."
        if n_ragged > 1:
            problem = f"The header has {counted(width, 'cell')}, but {listed(faults, n_ragged)}."
        raise Invalid(
            f"{problem} Correct the {'row' if n_ragged == 1 else 'rows'}, quote any cell that "
            "holds the delimiter, or set `delimiter` or `header`."
            + " `skip_bad_rows` leaves such rows out."
            * may_skip
        )

    def _place(self, row: int) -> str:
        line, _ = next(islice(self._rows(self.load(), _LeftOut()), row - 1, None))
        if self.at_start:  # from the top of the file, so the row's number is known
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
    if delimiter in (SPACES, GAPS) or (b"\r" in text and text.count(b"\r") != text.count(b"\r\n")):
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
