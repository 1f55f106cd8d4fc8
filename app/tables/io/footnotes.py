"""What stands below the data in a sheet or a CSV file."""

import re
from dataclasses import dataclass

from app.errors import Notice
from app.tables.io.notices import Skipped
from app.tables.io.rows import Body, Row, is_blank, is_figure
from app.tables.parsing.cells import quote

MOST_NOTES = 100
_MARKED = re.compile(
    r"(data )?(sources?|(foot)?notes?|nb|legend|key|quelle|hinweis|fuente|fonte)\s*(:|$)"
    r"|([*†‡©¹²³]+ ?|#+ )\w|[(\[]?(\d\d?|[a-z])[)\].] +[^\W\d]+ \w"
    r"|\(?[\d,]+ (rows?|records?)\b|copyright\b|(end|eof|```|[-=_*]{4,})$|[^\W\d]+( [^\W\d]+)?: "
    r"|(generated|exported|printed|downloaded|created|prepared|last updated)( (on|at|by|from)\b|:)",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d]{3,}")


@dataclass(frozen=True)
class DataShape:
    """What tells a row of data from a note."""

    width: int
    figure_columns: list[int]
    starts_with_prose: bool

    @classmethod
    def of(cls, body: Body, width: int) -> DataShape:
        return cls(width, [at for at in body.figure_columns if at < width], body.starts_with_prose)

    def could_be_note(self, row: Row) -> bool:
        """Text in the first cell alone, or a sentence that its commas have cut up."""
        if is_blank(row):
            return True
        if self.width == 1 and not self.figure_columns:
            return False
        text = row[0].strip()
        is_data = not _WORD.search(text) or (is_figure(text) and 0 in self.figure_columns)
        if is_data and not _MARKED.match(text):
            return False
        if is_blank(row[1:]) or len(row) != self.width:
            return True
        cells = [row[at] for at in self.figure_columns if row[at].strip()]
        return bool(_MARKED.match(text) and cells) and not any(map(is_figure, cells))

    def is_note(self, row: Row, set_apart: bool) -> bool:
        """The same for certain. It could also be a row of data that is ragged or nearly empty."""
        text, is_ragged = row[0].strip(), len(row) != self.width
        is_marked = _MARKED.match(text) is not None
        if set_apart:
            return is_marked or len(row) <= self.width or not any(map(is_figure, row))
        is_alone = is_blank(row[1:])
        if self.starts_with_prose and 0 not in self.figure_columns:
            return is_ragged and (is_marked or is_alone)
        stands_out = is_alone and (is_ragged or 0 in self.figure_columns)
        return is_marked or len(_WORD.findall(text)) >= (2 if stands_out else 4)


def find_footnotes(last_rows: list[Row], shape: DataShape) -> tuple[int, list[Notice]]:
    """How many of a table's last rows are notes, with the blank rows among and after them."""
    start = len(last_rows)
    while start and shape.could_be_note(last_rows[start - 1]):
        start -= 1
    # If no row of data comes before them, they are the data.
    for at in range(start, len(last_rows)) if start else ():
        row = last_rows[at]
        if not is_blank(row) and shape.is_note(row, set_apart=is_blank(last_rows[at - 1])):
            notes = [quote(note[0].strip()) for note in last_rows[at:] if not is_blank(note)]
            wording = "Skipped {rows} of notes below the table, from {first}."
            return len(last_rows) - at, Skipped(
                "footnote_skipped", wording, len(notes), notes
            ).notices()
    return 0, []
