"""One sheet of a workbook: xlsx, xls or ods, whatever its name says."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import ParseError

import fastexcel
import numpy as np
import polars as pl

from app.errors import Invalid, Notice, Unsupported
from app.tables.column import Origin
from app.tables.io.columnar import parsing
from app.tables.io.footnotes import MOST_NOTES, DataShape, find_footnotes
from app.tables.io.header import find_header
from app.tables.io.names import column_names, named_table
from app.tables.io.notices import blank_notices
from app.tables.io.packed import XLS_MARK
from app.tables.io.rows import Body, Row, is_blank
from app.tables.io.sheets.ods import survey_ods
from app.tables.io.sheets.styles import SheetStyles
from app.tables.io.sheets.xlsx import survey_xlsx
from app.tables.io.sizes.declared import opened_archive
from app.tables.options import ReadOptions
from app.tables.parsing.cells import Indices, quote, quote_list
from app.tables.parsing.missing import marks_of
from app.tables.parsing.numbers import marks_shown_by
from app.tables.table import Table

_HEAD_ROWS, _HEAD_CELLS = 100, 100_000
# A time of day or a duration is a date in the first days of the calendar.
_CLOCK_TEXT = r"^(1899-12-3|190[0-3]-)"


def read_workbook(content: bytes, format_name: str, options: ReadOptions) -> Table:
    with parsing(format_name, (fastexcel.FastExcelError, ParseError, LookupError)):
        styles = _survey(content, format_name)
        workbook = fastexcel.read_excel(content)
        sheet = _choose_sheet(workbook, options.sheet)
        table = _read_sheet(workbook, sheet, styles.get(sheet.name, SheetStyles()), options)
    if options.sheet is None and len(workbook.sheet_names) > 1:
        message = (
            f"Read only {quote(sheet.name)} of {quote_list(workbook.sheet_names)}; `sheet` chooses."
        )
        table.notices.append(Notice("one_sheet", message))
    return table


def _survey(content: bytes, format_name: str) -> dict[str, SheetStyles]:
    if content.startswith(XLS_MARK):
        from app.tables.io.sheets.xls import survey_xls

        return survey_xls(content)
    with opened_archive(io.BytesIO(content), format_name) as archive:
        names = {name.lower() for name in archive.namelist()}
        if "xl/workbook.bin" in names:
            raise Unsupported("A binary xlsb workbook is not read here. Save it as .xlsx.")
        return (survey_ods(archive) if "content.xml" in names else {}) | survey_xlsx(archive)


def _choose_sheet(workbook: fastexcel.ExcelReader, wanted: str | None) -> fastexcel.ExcelSheet:
    """With its cells as text. Unasked, covers and notes are passed over."""
    names = workbook.sheet_names
    if wanted is not None:
        known = {str(position): name for position, name in enumerate(names, start=1)}
        known |= {name.casefold(): name for name in names}
        if wanted.casefold() not in known:
            raise Invalid(
                f"`sheet` is {quote(wanted)}, but the workbook has only {quote_list(names)}."
            )
        names = [known[wanted.casefold()]]
    passed_over = []
    for name in names:
        sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if sheet.visible == "visible" and sheet.width > 1 and sheet.height > 1:
            return sheet
        if sheet.width:
            passed_over.append(sheet)
    if not passed_over:
        raise Invalid(
            f"There are no cells in {quote_list(names)}. Send a header and at least one row."
        )
    return passed_over[0]


def _read_sheet(
    workbook: fastexcel.ExcelReader,
    sheet: fastexcel.ExcelSheet,
    styles: SheetStyles,
    options: ReadOptions,
) -> Table:
    text, left = sheet.to_polars(), sheet.available_columns()[0].absolute_index
    for column, texts in styles.texts.items():
        given = text.to_series(column - left).scatter(list(texts), list(texts.values()))
        text.replace_column(column - left, given)
    filled = text.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    used = filled.arg_true().to_numpy()
    if not len(used):
        raise Invalid(f"Sheet {quote(sheet.name)} is empty. Choose another with `sheet`.")
    n_seen = max(min(_HEAD_ROWS, _HEAD_CELLS // text.width), 10)
    top, end = int(used[0]), int(used[-1]) + 1
    head = _rows(text[top : max(top, options.header or 0) + n_seen])
    header = find_header(head, options, top)
    start = top + header.end
    body = Body([row for row in head[header.end :] if not is_blank(row)], marks_of(options.missing))
    tail = _rows(text[max(start, end - min(MOST_NOTES, n_seen)) : end])
    n_notes, footnotes = find_footnotes(tail, DataShape.of(body, text.width))
    end -= n_notes
    rows = used[(start <= used) & (used < end)]

    names = column_names(header.cells)
    cells = _Cells(workbook, sheet.name, start, max(end - start, 0))
    columns = cells.typed(text)
    percent = [at for at in range(len(names)) if styles.shows_percent(left + at)]
    with_comma = cells.with_decimal_comma(columns, options.decimal)
    for at, each in enumerate(columns):
        if at in percent:
            columns[at] = _as_percent(each, options.decimal or ("," if with_comma else "."))
        else:
            columns[at] = with_comma.get(at, each)
    merged = _fill_merged(columns, styles, start, left)
    frame = pl.DataFrame({str(at): each for at, each in enumerate(columns)})[rows - start]
    origin = Origin(
        options,
        lambda row: f"row {rows[row - 1] + 1}",
        all_text=True,
        decimal_marks=(",",) if with_comma else (),
        percent_cells=frozenset(names[at] for at in percent),
    )
    table = named_table(frame, names, origin)
    n_blank = int(rows[-1]) + 1 - start - len(rows) if len(rows) else 0
    table.notices = [*header.notices, *blank_notices(n_blank), *footnotes]
    if merged:
        shown = quote_list([names[at] for at in merged])
        message = f"A merged cell counts for each of its rows in {shown}."
        table.notices.append(Notice("merged_cells", message))
    return table


def _rows(text: pl.DataFrame) -> list[Row]:
    return [[cell or "" for cell in row] for row in text.rows()]


@dataclass(frozen=True)
class _Cells:
    """The rows of a sheet that hold data."""

    workbook: fastexcel.ExcelReader
    sheet: str
    start: int
    n_rows: int

    def typed(self, text: pl.DataFrame) -> list[pl.Series]:
        """Text keeps only nine decimals of a number, so numbers are read again as such."""
        columns = text.slice(self.start, self.n_rows).get_columns()
        rounded = [cells.cast(pl.Float64, strict=False) for cells in columns]
        some = [at for at, numbers in enumerate(rounded) if numbers.count()]
        throughout = [at for at in some if rounded[at].count() == columns[at].count()]
        for at, cells in self._load(throughout, schema_sample_rows=None).items():
            if cells.dtype.is_numeric():
                columns[at] = cells
        texts = [at for at, cells in enumerate(columns) if cells.dtype == pl.String]
        for at, exact in self._load(sorted({*some} & {*texts}), dtypes="float").items():
            differs = (rounded[at] != exact).fill_null(False)
            columns[at] = exact.cast(pl.String).zip_with(differs, columns[at])
        clocks = [at for at in texts if self._holds_clock_times(at, columns[at])]
        for at, spans in self._load(clocks, dtypes="duration").items():
            columns[at] = _as_clock_time(spans).fill_null(columns[at])
        return columns

    def with_decimal_comma(
        self, columns: list[pl.Series], decimal: str | None
    ) -> dict[int, pl.Series]:
        """The text columns with their true numbers written so, if those typed as text are."""
        texts = [at for at, cells in enumerate(columns) if cells.dtype == pl.String]

        def shown(heads: Iterable[pl.Series]) -> tuple[str, ...]:
            return marks_shown_by([cell for head in heads for cell in head.drop_nulls()])

        n_seen = min(_HEAD_ROWS, _HEAD_CELLS // max(len(texts), 1))
        if "," not in (decimal or shown(columns[at][:n_seen] for at in texts)):
            return {}
        # Read as booleans, only text is null.
        is_text = {at: its.is_null() for at, its in self._load(texts, dtypes="boolean").items()}
        typed = (columns[at][:n_seen].filter(is_text[at][:n_seen]) for at in texts)
        if not decimal and shown(typed) != (",",):
            return {}
        commas = {at: columns[at].str.replace(r"^(-?\d+)\.(\d+)$", "${1},${2}") for at in texts}
        return {at: columns[at].zip_with(is_text[at], commas[at]) for at in texts}

    def _holds_clock_times(self, at: int, text: pl.Series) -> bool:
        moments = text.filter(text.str.contains(r"^\d{4}-\d\d-\d\d "))
        if moments.is_empty() or not moments.str.contains(_CLOCK_TEXT).all():
            return False
        if not moments.str.starts_with("190").all():
            return True
        return self._load([at], schema_sample_rows=None)[at].dtype == pl.Duration

    def _load(self, positions: list[int], **how: Any) -> dict[int, pl.Series]:
        if not positions:
            return {}
        wanted = set(positions)
        loaded = self.workbook.load_sheet(
            self.sheet,
            header_row=None,
            skip_rows=self.start,
            n_rows=self.n_rows,
            use_columns=lambda column: column.index in wanted,
            **how,
        )
        return dict(zip(positions, loaded.to_polars().get_columns(), strict=True))


def _as_clock_time(spans: pl.Series) -> pl.Series:
    """H:MM:SS, as the sheet shows it and would save it in a CSV file."""
    length = spans.dt.total_milliseconds()
    hours = (length.abs() // 3_600_000).cast(pl.String).str.zfill(2)
    rest = (length.abs() % 3_600_000 * 1_000_000).cast(pl.Time).dt.to_string(":%M:%S%.f")
    return ("-" + hours + rest).zip_with(length < 0, hours + rest)


def _as_percent(cells: pl.Series, decimal: str) -> pl.Series:
    """0.2 as 20%, for the same reason."""
    numbers = (100 * cells.cast(pl.Float64, strict=False)).cast(pl.String)
    shown = {
        text: f"{float(text):.15g}%".replace(".", decimal) for text in numbers.drop_nulls().unique()
    }
    return numbers.replace(shown).fill_null(cells.cast(pl.String))


def _fill_merged(columns: list[pl.Series], styles: SheetStyles, start: int, left: int) -> list[int]:
    """Copies each merged cell down its range, and returns the columns that had any."""
    sources: dict[int, Indices] = {}
    for column, rows in styles.merged:
        at, first = column - left, rows.start - start
        if len(rows) > 1 and 0 <= at < len(columns) and 0 <= first < len(columns[at]):
            if at not in sources:
                sources[at] = np.arange(len(columns[at]))
            sources[at][first : first + len(rows)] = first
    for at, source in sources.items():
        columns[at] = columns[at].gather(source)
    return sorted(sources)
