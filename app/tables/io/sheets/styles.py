"""What a sheet shows besides its values."""

import re
from collections import Counter
from dataclasses import dataclass, field

from app.errors import TooLarge
from app.tables.limits import MAX_OMITTED_CELLS, MAX_SHARED_TEXT

_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')


@dataclass
class SheetStyles:
    """Rows and columns count from 0, at the sheet's corner."""

    merged: list[tuple[int, range]] = field(default_factory=list)  # a column, and rows of it
    # By column and row, the text of cells that the reader would leave empty.
    texts: dict[int, dict[int, str]] = field(default_factory=dict)
    _percent_votes: Counter[int] = field(default_factory=Counter)

    def count_number(self, column: int, is_percent: bool, times: int = 1) -> None:
        self._percent_votes[column] += times if is_percent else -times

    def shows_percent(self, column: int) -> bool:
        return self._percent_votes[column] > 0


def is_percent_format(code: str) -> bool:
    """In `0"%"` the sign is only a suffix, and the number is not scaled."""
    return "%" in _LITERALS.sub("", code)


def check_rectangle(n_rows: int, width: int, n_written: int) -> None:
    """The reader fills a sheet's whole rectangle."""
    if n_rows * width - n_written > MAX_OMITTED_CELLS:
        letters = ""
        while width > 0:
            width, letter = divmod(width - 1, 26)
            letters = chr(65 + letter) + letters
        raise TooLarge(
            f"A sheet reaches to cell {letters}{n_rows} and leaves more than "
            f"{MAX_OMITTED_CELLS:,} cells empty. Delete the rows and columns beyond the table."
        )


def check_repeated_text(n_bytes: int) -> None:
    """The reader copies a shared text into each cell."""
    if n_bytes > MAX_SHARED_TEXT:
        raise TooLarge(
            f"A sheet repeats more than {MAX_SHARED_TEXT:,} bytes of text. "
            "Remove the long texts, or send the table as Parquet."
        )
