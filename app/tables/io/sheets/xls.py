"""The sizes and styles of a workbook in Excel's format of before 2007."""

import io

import xlrd

from app.tables.io.sheets.styles import (
    SheetStyles,
    check_rectangle,
    check_repeated_text,
    is_percent_format,
)
from app.tables.io.sizes.declared import damaged

_JUDGED_ROWS = 2_000


def survey_xls(content: bytes) -> dict[str, SheetStyles]:
    """By the sheet's name. Refuses a sheet that would unpack to far more than it holds."""
    try:
        book = xlrd.open_workbook(
            file_contents=content, logfile=io.StringIO(), formatting_info=True, ragged_rows=True
        )
    except Exception:  # xlrd meets a damaged file with any error at all
        raise damaged("xls") from None
    formats = {
        key for key, its in book.format_map.items() if is_percent_format(its.format_str or "")
    }
    percent = {number for number, style in enumerate(book.xf_list) if style.format_key in formats}
    # The reader opens all sheets at once, so their sizes add up.
    sheets, n_spare, n_text_bytes = {}, 0, 0
    for sheet in book.sheets():
        styles = SheetStyles([(left, range(top, end)) for top, end, left, _ in sheet.merged_cells])
        for row in range(sheet.nrows):
            n_spare += sheet.row_len(row)
            n_text_bytes += sum(
                len(cell) for cell in sheet.row_values(row) if isinstance(cell, str)
            )
            for column, cell in enumerate(sheet.row(row) if row < _JUDGED_ROWS else ()):
                if cell.ctype == xlrd.XL_CELL_NUMBER:
                    styles.count_number(column, cell.xf_index in percent)
        check_rectangle(sheet.nrows, sheet.ncols, n_spare)
        check_repeated_text(n_text_bytes)
        n_spare -= sheet.nrows * sheet.ncols
        sheets[sheet.name] = styles
    return sheets
