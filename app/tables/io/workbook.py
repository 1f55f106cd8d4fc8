"""One sheet of an xlsx workbook."""

from typing import Any

import fastexcel
import polars as pl

from app.errors import Invalid, Notice
from app.tables.column import Origin
from app.tables.io.columnar import parsing
from app.tables.io.header_footer import blank_notices, column_names, find_header, title_notices
from app.tables.io.sizes.declared import check_workbook
from app.tables.options import ReadOptions
from app.tables.parsing.cells import quote, quote_list
from app.tables.table import Table

_HEAD_ROWS = 50


def read_workbook(content: bytes, options: ReadOptions) -> Table:
    check_workbook(content)
    with parsing("xlsx", fastexcel.FastExcelError):
        workbook = fastexcel.read_excel(content)
        sheet, text = _choose_sheet(workbook, options.sheet)
        table = _read_sheet(workbook, sheet, text, options)
    if options.sheet is None and len(workbook.sheet_names) > 1:
        message = (
            f"Read only {quote(sheet)} of {quote_list(workbook.sheet_names)}; `sheet` chooses."
        )
        table.notices.append(Notice("one_sheet", message))
    return table


def _choose_sheet(workbook: fastexcel.ExcelReader, wanted: str | None) -> tuple[str, pl.DataFrame]:
    """A sheet's name and its cells as text. Unasked, covers and notes are passed over."""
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
            return name, sheet.to_polars()
        if sheet.width:
            passed_over.append((name, sheet.to_polars()))
    if not passed_over:
        raise Invalid(
            f"There are no cells in {quote_list(names)}. Send a header and at least one row."
        )
    return passed_over[0]


def _read_sheet(
    workbook: fastexcel.ExcelReader, sheet: str, text: pl.DataFrame, options: ReadOptions
) -> Table:
    filled = text.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    used = filled.arg_true().to_numpy()
    if not len(used):
        raise Invalid(f"Sheet {quote(sheet)} is empty. Choose another with `sheet`.")
    top = int(used[0])
    head = [[cell or "" for cell in row] for row in text.slice(top, _HEAD_ROWS).rows()]
    at = top + find_header(head)
    rows = used[used > at]
    frame = _typed_cells(workbook, sheet, text.slice(at + 1), at + 1)[rows - at - 1]
    frame.columns = column_names(head[at - top], f"row {at + 1}")
    origin = Origin(options, lambda row: f"row {rows[row - 1] + 1}", all_text=True)
    table = Table.from_frame(frame, origin)
    table.notices = title_notices(head[: at - top]) + blank_notices(int(used[-1]) - at - len(rows))
    return table


def _typed_cells(
    workbook: fastexcel.ExcelReader, sheet: str, text: pl.DataFrame, start: int
) -> pl.DataFrame:
    """Text keeps only nine decimals of a number, so numbers are read again as such."""

    def load(positions: list[int], **how: Any) -> dict[int, pl.Series]:
        if not positions:
            return {}
        wanted = set(positions)
        loaded = workbook.load_sheet(
            sheet, header_row=None, skip_rows=start, use_columns=lambda c: c.index in wanted, **how
        )
        return dict(zip(positions, loaded.to_polars().get_columns(), strict=True))

    columns = dict(enumerate(text.get_columns()))
    rounded = {i: cells.cast(pl.Float64, strict=False) for i, cells in columns.items()}
    some = [i for i in columns if rounded[i].count()]
    throughout = [i for i in some if rounded[i].count() == columns[i].count()]
    inferred = load(throughout, schema_sample_rows=None)
    columns |= {i: cells for i, cells in inferred.items() if cells.dtype.is_numeric()}
    for i, exact in load(
        [i for i in some if columns[i].dtype == pl.String], dtypes="float"
    ).items():
        differs = (rounded[i] != exact).fill_null(False)
        columns[i] = exact.cast(pl.String).zip_with(differs, columns[i])
    return pl.DataFrame({str(i): cells for i, cells in columns.items()})
