"""The same rows in every format, written by libraries other than the ones that read them."""

import csv
import io
import json
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter
from hypothesis import HealthCheck, Phase, settings

from app.tables.encoding.encoder import Encoder, infer_schema, survey
from app.tables.io.formats import read_table, with_rows
from app.tables.io.json_body import read_json
from app.tables.options import ReadOptions
from tests.support.fitting import records


def as_json(value):
    return json.dumps(value, default=lambda moment: moment.isoformat()).encode()


def as_csv(columns, delimiter=",", **dialect):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, **dialect)
    writer.writerows([list(columns), *zip(*columns.values(), strict=True)])
    return text.getvalue().encode()


def as_parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def as_arrow(columns, new_writer=pa.ipc.new_stream, compression=None):
    file, table = io.BytesIO(), pa.table(columns)
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with new_writer(file, table.schema, options=options) as writer:
        writer.write_table(table)
    return file.getvalue()


def as_workbook(**sheets):
    """Each sheet is a list of rows, or a map of address to cell."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "strings_to_formulas": False}) as book:
        dated = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for address, cell in rows.items() if isinstance(rows, dict) else ():
                sheet.write(address, cell)
            for i, row in enumerate(rows if isinstance(rows, list) else ()):
                for j, cell in enumerate(row):
                    sheet.write(i, j, cell, dated if isinstance(cell, date | datetime) else None)
    return file.getvalue()


# Name: format, media type, writer.
FILES = {
    "csv": ("csv", "text/csv", as_csv),
    "tsv": ("tsv", "text/tab-separated-values", lambda columns: as_csv(columns, "\t")),
    "ndjson": (
        "ndjson",
        "application/x-ndjson",
        lambda columns: b"\n".join(map(as_json, records(columns))),
    ),
    "parquet": ("parquet", "application/vnd.apache.parquet", as_parquet),
    "arrows": ("arrow", "application/vnd.apache.arrow.stream", as_arrow),
    "arrow": (
        "arrow",
        "application/vnd.apache.arrow.file",
        lambda columns: as_arrow(columns, pa.ipc.new_file, "lz4"),
    ),
    "xlsx": (
        "xlsx",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        lambda columns: as_workbook(data=[list(columns), *zip(*columns.values(), strict=True)]),
    ),
}


def read_file(content, format, options):
    return with_rows(read_table(content, format, options))


def from_json(X):
    return read_json(as_json({"X": X}))[0].X


def from_csv(text, **options):
    content = text if isinstance(text, bytes) else text.encode()
    return read_file(content, "csv", ReadOptions(**options))


def in_every_format(columns):
    yield "records", from_json(records(columns))
    yield "columns", from_json(columns)
    for name, (format, _, write) in FILES.items():
        yield name, read_file(write(columns), format, ReadOptions())


def fit(table, weights=None, names=None, **types):
    weights = None if weights is None else np.array(weights)
    schema = infer_schema(table, names or table.names, types)
    return Encoder.from_survey(survey(schema, table, weights))


def features(encoder, table):
    encoded = encoder.encode(table, shortcut=True)
    if encoded.sparse is None:
        return encoded.dense
    return np.hstack([encoded.dense, encoded.sparse.toarray()])


def codes(notices):
    return [notice.code for notice in notices]


def houses(n=60, seed=0):
    """Columns of every type, with gaps."""
    rng = np.random.default_rng(seed)
    columns = {
        "area": rng.uniform(20, 2000, n).round(2).tolist(),
        "rooms": rng.integers(1, 6, n).tolist(),
        "city": rng.choice(["Zürich", "New York", "Oslo, Norway"], n).tolist(),
        "garden": (rng.random(n) < 0.5).tolist(),
        "sold": [date.fromordinal(738_000 + day) for day in rng.integers(0, 800, n).tolist()],
        "price": rng.integers(100_000, 2_000_000, n).tolist(),
    }
    for row, name in enumerate(["area", "city", "garden", "sold"], start=1):
        columns[name][row] = None
    return columns


def seeded(n_examples):
    """The same examples on every run. Shrinking is off: through nine formats it takes minutes."""
    return settings(
        max_examples=n_examples,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def written(write, *arguments, **options):
    write(output := io.BytesIO(), *arguments, **options)
    return output.getvalue()
