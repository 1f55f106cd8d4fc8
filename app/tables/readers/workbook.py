"""One sheet of an xlsx workbook."""

import fastexcel
import polars as pl

from app.errors import Invalid, Unparsable
from app.tables.cells import listed, shown
from app.tables.column import Origin
from app.tables.options import ReadOptions
from app.tables.readers.header import blank_notices, column_names, find_header, title_notices
from app.tables.table import Table

_HEAD_ROWS = 50


def read_workbook(content: bytes, options: ReadOptions) -> Table:
    try:
        workbook = fastexcel.read_excel(content)
        return _read_sheet(workbook, _choose_sheet(workbook, options.sheet), options)
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError):
        raise Unparsable(
            "The file cannot be read as xlsx: it is damaged, has a password or is in another "
            "format. Save it again as xlsx or CSV."
        ) from None


def _choose_sheet(workbook: fastexcel.ExcelReader, wanted: str | None) -> str:
    names = workbook.sheet_names
    by_position = {str(position): name for position, name in enumerate(names, start=1)}
    known = by_position | {name.casefold(): name for name in names}
    found = known.get((wanted or "1").casefold())
    if found is None:
        raise Invalid(f"`sheet` is {shown(wanted)}, but the workbook has only {listed(names)}.")
    return found


def _read_sheet(workbook: fastexcel.ExcelReader, sheet: str, options: ReadOptions) -> Table:
    text = workbook.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
    filled = text.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    used = filled.arg_true().to_numpy()
    if not len(used):
        raise Invalid(f"Sheet {shown(sheet)} is empty. Choose another with `sheet`.")
    top = int(used[0])
    head = [[cell or "" for cell in row] for row in text.slice(top, _HEAD_ROWS).rows()]
    at = top + find_header(head)
    rows = used[used > at]
    frame = text[rows]
    frame.columns = column_names(head[at - top], f"row {at + 1}")
    table = Table.from_frame(frame, Origin(options, lambda row: f"row {rows[row - 1] + 1}", True))
    table.notices = title_notices(head[: at - top]) + blank_notices(int(used[-1]) - at - len(rows))
    return table
