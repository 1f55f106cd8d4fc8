"""The first rows of a sheet or a CSV file as text, and what its data looks like."""

import re
from collections import Counter
from functools import cached_property
from statistics import median

from app.tables.parsing.missing import Marks

Row = list[str]

# A figure is a number, a date or a time, however it is dressed: all that matters here is that it
# is no word.
_FIGURE = re.compile(r"\s*(?:[A-Z]{1,2}\$|(?:USD|EUR|GBP|CHF) ?|\W{0,3})\d|\s*[+-]?inf\s*$")
_NUMERAL = re.compile(r"[-+(]?[.,]?\d[\d.,' ]*(?:e[-+]?\d+)?\)?", re.IGNORECASE)
_LETTERS = re.compile(r"[^\W\d]+")
JUDGED_COLUMNS, _JUDGED_ROWS = 40, 12  # from each side; from the end


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))


def is_figure(cell: str) -> bool:
    return _FIGURE.match(cell) is not None


def usual_width(rows: list[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width), default=0)


class Body:
    """Rows that are mostly data. The last of them are the furthest from any heading."""

    def __init__(self, rows: list[Row], marks: Marks) -> None:
        self.width = usual_width(rows)
        self.rows = [row for row in rows if len(row) == self.width]
        self._marks = marks
        positions = range(self.width)
        judged = dict.fromkeys([*positions[:JUDGED_COLUMNS], *positions[-JUDGED_COLUMNS:]])
        self.figure_columns = list(filter(self._holds_figures, judged))
        self.word_columns = [at for at in judged if at not in self.figure_columns]

    def filled(self, row: Row, columns: list[int]) -> dict[int, str]:
        cells = {at: row[at].strip() for at in columns if at < len(row)}
        return {at: cell for at, cell in cells.items() if not self._marks.is_gap(cell)}

    def n_like(self, at: int, cell: str) -> int:
        """How many figures of the column are written as this one is."""
        return list(map(_shape, self.column(at))).count(_shape(cell)) if is_figure(cell) else 0

    def recurring(self, row: Row) -> list[bool]:
        """For each word of the row, whether another row has it in the same column."""
        # Among figures, a copy of the row may be the header again; among words it is likelier data.
        others = [other for other in self.rows if other != row or not self.figure_columns]
        words = self.filled(row, self.word_columns).items()
        return [any(other[at].strip() == cell for other in others) for at, cell in words]

    def column(self, at: int) -> list[str]:
        return [row[at].strip() for row in self.rows]

    @cached_property
    def starts_with_prose(self) -> bool:
        return bool(self.rows) and median(len(cell.split()) for cell in self.column(0)) >= 3

    def _holds_figures(self, at: int) -> bool:
        cells = [row[at] for row in self.rows[-_JUDGED_ROWS:]]
        n_figures = sum(map(is_figure, cells))
        if n_figures in (0, len(cells)):
            return n_figures > 0
        return 2 * n_figures >= sum(not self._marks.is_gap(cell) for cell in cells)


def _shape(cell: str) -> str:
    return _LETTERS.sub("a", _NUMERAL.sub("9", cell))
