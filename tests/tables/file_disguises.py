"""What people put around a table, and the containers that they save it in."""

import csv
import io
import zipfile
from dataclasses import dataclass, field
from itertools import cycle, islice

import xlsxwriter
import xlwt
from odf import opendocument, table, text


@dataclass
class Sheet:
    """The first column of a table holds the names of its groups."""

    header: list[list]
    body: list[list]
    above: list[list] = field(default_factory=list)
    below: list[list] = field(default_factory=list)
    merges_groups: bool = False

    @classmethod
    def of(cls, columns):
        return cls([list(columns)], list(map(list, zip(*columns.values(), strict=True))))

    @property
    def rows(self):
        return [*self.above, *self.header, *self.body, *self.below]

    @property
    def data(self):
        return [row for row in self.body if type(row) is list and row]

    @property
    def merged(self):
        """The first and last rows of each run of one group."""
        runs, start = [], len(self.above) + len(self.header)
        for at, row in enumerate(self.body if self.merges_groups else [], start):
            if runs and row and runs[-1][1] == at - 1 and row[0] == self.rows[at - 1][0]:
                runs[-1][1] = at
            elif row:
                runs.append([at, at])
        return [run for run in runs if run[0] < run[1]]


def summary(label, rows, combine=sum):
    """A tuple, so that it is not taken for data."""
    _, *columns = (
        [cell for cell in cells if cell is not None] for cells in zip(*rows, strict=True)
    )
    return label, *(combine(c) if {*map(type, c)} <= {int, float} else "" for c in columns)


def titled(sheet):
    sheet.above[:0] = [["Quarterly report"], []]


def noted(sheet):
    sheet.above += [["Prepared by", *(f"Team {name}" for name in sheet.header[0][1:])]]


def with_units(sheet):
    sheet.header.append(["", *islice(cycle(["kg", "[years]", "EUR"]), len(sheet.header[0]) - 1)])


def with_subtotals(sheet):
    groups = {}
    for row in sheet.data:
        groups.setdefault(row[0], []).append(row)
    sheet.body = [row for k, rows in groups.items() for row in (*rows, summary(f"{k} total", rows))]


def with_total_first(sheet):
    sheet.body.insert(0, summary("All", sheet.data))


def with_total_and_mean(sheet):
    mean = summary("Average", sheet.data, lambda cells: sum(cells) / len(cells))
    sheet.body += [summary("Grand Total", sheet.data), mean]


def with_blank_rows(sheet):
    sheet.body.insert(len(sheet.body) // 2, [])


def with_footnotes(sheet):
    sheet.below += [[], ["Source: our own books"], ["* provisional figures"]]


def with_merged_groups(sheet):
    sheet.merges_groups = True


LAYOUTS = [
    *(titled, noted, with_units, with_subtotals, with_total_first, with_total_and_mean),
    *(with_blank_rows, with_footnotes, with_merged_groups),
]


def as_text(sheet, delimiter=",", padded=False, encoding="utf-8", **dialect):
    width, file = len(sheet.header[0]) if padded else 0, io.StringIO()
    rows = [[*row, *[""] * (width - len(row))] for row in sheet.rows]
    csv.writer(file, delimiter=delimiter, **dialect).writerows(rows)
    return file.getvalue().encode(encoding)


def _cells(sheet):
    """Row, column and value of each cell that is written, and the last row that it spans."""
    spans = dict(map(tuple, sheet.merged))
    covered = {at for first, last in spans.items() for at in range(first + 1, last + 1)}
    for i, row in enumerate(sheet.rows):
        for j, cell in enumerate(row):
            if cell not in ("", None) and not (j == 0 and i in covered):
                yield i, j, cell, spans.get(i, i) if j == 0 else i


def as_xlsx(sheet, formats=()):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "strings_to_formulas": False}) as book:
        page = book.add_worksheet()
        styles = {j: book.add_format({"num_format": code}) for j, code in dict(formats).items()}
        for i, j, cell, last in _cells(sheet):
            if last > i:
                page.merge_range(i, j, last, j, "")
            page.write(i, j, cell, styles.get(j))
    return file.getvalue()


def as_xls(sheet, formats=()):
    file, book = io.BytesIO(), xlwt.Workbook()
    page = book.add_sheet("data")
    for i, j, cell, last in _cells(sheet):
        style = xlwt.easyxf(num_format_str=dict(formats).get(j, "General"))
        if last > i:
            page.write_merge(i, last, j, j, cell, style)
        else:
            page.write(i, j, cell, style)
    book.save(file)
    return file.getvalue()


def as_ods(sheet, formats=()):
    book, page = opendocument.OpenDocumentSpreadsheet(), table.Table(name="data")
    cells = {(i, j): (cell, last) for i, j, cell, last in _cells(sheet)}
    for i, row in enumerate(sheet.rows):
        element = table.TableRow()
        for j in range(max(len(row), 1)):
            cell, last = cells.get((i, j), (None, i))
            element.addElement(_ods_cell(cell, dict(formats).get(j, ""), last - i + 1))
        page.addElement(element)
    book.spreadsheet.addElement(page)
    file = io.BytesIO()
    book.write(file)
    return file.getvalue()


def _ods_cell(cell, code, n_rows):
    if cell is None:
        return table.TableCell()
    if isinstance(cell, str):
        value = {"valuetype": "string"}
    elif ":" in code:
        minutes, seconds = divmod(round(cell * 86_400), 60)
        span = f"PT{minutes // 60:02}H{minutes % 60:02}M{seconds:02}S"
        value = {"valuetype": "time", "timevalue": span}
    else:
        value = {"valuetype": "percentage" if code.endswith("%") else "float", "value": cell}
    element = table.TableCell(numberrowsspanned=n_rows, **value)
    element.addElement(text.P(text=str(cell)))
    return element


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


WORKBOOKS = {"xlsx": as_xlsx, "xls": as_xls, "ods": as_ods}
# By the name of the file.
CONTAINERS = {
    "plain.csv": as_text,
    "padded.csv": lambda sheet: as_text(sheet, padded=True, encoding="utf-8-sig"),
    "quoted.data": lambda sheet: as_text(sheet, quoting=csv.QUOTE_ALL, lineterminator="\n"),
    "unicode.txt": lambda sheet: as_text(sheet, "\t", padded=True, encoding="utf-16"),
    "export.xls": lambda sheet: as_text(sheet, "\t"),
    "text.zip": lambda sheet: zipped({"a/b.csv": as_text(sheet, "|"), "README.txt": "Our data"}),
    "book.zip": lambda sheet: zipped({"b.xlsx": as_xlsx(sheet), "__MACOSX/._b.xlsx": "\0"}),
    **{f"book.{name}": write for name, write in WORKBOOKS.items()},
}
