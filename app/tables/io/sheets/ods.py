"""The sizes and styles of an OpenDocument workbook, where one element may be many cells."""

import re
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from app.tables.io.sheets.styles import SheetStyles, check_rectangle, check_repeated_text

_TABLE, _OFFICE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "office", "text")
)
_SPAN = re.compile(r"PT(\d+)H(\d+)M([\d.]+)S")
_TIME_BYTES = 200  # as Python holds one


def survey_ods(archive: ZipFile) -> dict[str, SheetStyles]:
    """By the sheet's name. Refuses a sheet that would unpack to far more than it holds."""
    sheets, sheet = {}, _Sheet()
    with archive.open("content.xml") as file:
        for _, element in iterparse(file):
            if element.tag == _TABLE + "table-row":
                sheet.add_row(element)
                element.clear()
            elif element.tag == _TABLE + "table":
                sheets[element.get(_TABLE + "name", "")] = sheet.styles
                sheet.start_next()
    return sheets


class _Sheet:
    """The reader opens all sheets at once, so their sizes add up."""

    def __init__(self) -> None:
        self._n_filled = self._n_text_bytes = self._height = self._width = 0
        self.start_next()

    def start_next(self) -> None:
        self.styles = SheetStyles()
        self._n_filled -= self._height * self._width
        self._row = self._height = self._width = 0

    def add_row(self, row: Element) -> None:
        n_rows, column = _count(row, _TABLE + "number-rows-repeated"), 0
        for cell in row:
            n_columns = _count(cell, _TABLE + "number-columns-repeated")
            if kind := cell.get(_OFFICE + "value-type"):
                self._height, self._width = self._row + n_rows, max(self._width, column + n_columns)
                self._n_filled += 1
                check_rectangle(self._height, self._width, self._n_filled)
                self._note(cell, kind, range(column, column + n_columns), n_rows)
            column += n_columns
        self._row += n_rows

    def _note(self, cell: Element, kind: str, columns: range, n_rows: int) -> None:
        if kind in ("float", "percentage"):
            for column in columns:
                self.styles.count_number(column, kind == "percentage", n_rows)
        elif kind == "time":
            text = _SPAN.sub(r"\1:\2:\3", cell.get(_OFFICE + "time-value", ""))
            self._n_text_bytes += _TIME_BYTES * len(columns) * n_rows
            check_repeated_text(self._n_text_bytes)
            rows = dict.fromkeys(range(self._row, self._row + n_rows), text)
            for column in columns:
                self.styles.texts.setdefault(column, {}).update(rows)
        else:
            length = sum(map(len, cell.itertext())) + len(cell.get(_OFFICE + "string-value", ""))
            length += sum(_count(spaces, _TEXT + "c") for spaces in cell.iter(_TEXT + "s"))
            self._n_text_bytes += length * len(columns) * n_rows
            check_repeated_text(self._n_text_bytes)
        if (span := _count(cell, _TABLE + "number-rows-spanned")) > 1:
            self.styles.merged.append((columns.start, range(self._row, self._row + span)))


def _count(element: Element, attribute: str) -> int:
    return abs(int(element.get(attribute, 1)))
