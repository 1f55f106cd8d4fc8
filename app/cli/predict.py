"""`ridged predict`: a table of rows in, a table of predictions out."""

import csv
import json
import sys
from contextlib import suppress
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import httpx
import typer

from app.cli.client import AsJson, ModelRef, Url, connected
from app.cli.options import SchemaOptions
from app.cli.progress import TABLE_FILE, progress_bar
from app.cli.terminal import print_table, remarks, results, save, say, warn
from app.model.outputs import OutputOptions
from app.tables.options import ReadOptions
from ridged.connection import DEFAULT_URL

MEDIA_TYPE_OF_SUFFIX = {
    ".csv": "text/csv",
    ".json": "application/json",
    ".arrow": "application/vnd.apache.arrow.file",
}
ROWS_ON_A_TERMINAL = 30

Keep = Annotated[
    list[str] | None, typer.Option(help="An input column to copy. Repeat it for several.")
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="A .csv, .json or .arrow file to write.")
]


class Options(OutputOptions, ReadOptions):
    """Those of `/predict` that the command passes on as they are."""


predict_options = SchemaOptions(Options)


@predict_options
def predict(
    model: ModelRef,
    file: Annotated[Path, TABLE_FILE],
    keep: Keep = None,
    output: Output = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    **options: Any,
) -> None:
    """Predict each row of a table. Prints CSV, or on a terminal the first rows."""
    suffix = ".json" if as_json else output.suffix.lower() if output else ".csv"
    if suffix not in MEDIA_TYPE_OF_SUFFIX:
        raise typer.BadParameter("End it in .csv, .json or .arrow.", param_hint="--output")
    if keep and suffix == ".json":
        raise typer.BadParameter("Only CSV and Arrow output have columns.", param_hint="--keep")
    media_type, fields = MEDIA_TYPE_OF_SUFFIX[suffix], predict_options.fields(options)
    with (
        connected(url) as client,
        progress_bar() as bar,
        bar.upload(file, then="predicting") as table,
        client.predict_stream(model, table, media_type, keep=keep, **fields) as response,
    ):
        bar.close()
        if output:
            save(response.iter_bytes(), output)
        elif results.is_terminal:
            _preview(response, n_kept=len(keep or []))
        else:
            sys.stdout.buffer.writelines(response.iter_bytes())
    # A JSON reply holds these itself.
    if risk := response.headers.get("ridged-empirical-risk"):
        say(f"Risk on the rows with true values: {float(risk):.6g}", console=remarks)
    warn(each["message"] for each in json.loads(response.headers.get("ridged-warnings", "[]")))


def _preview(response: httpx.Response, n_kept: int) -> None:
    text = response.read().decode()
    if response.headers["content-type"] == "application/json":
        say(text)
        return
    csv.field_size_limit(len(text))
    rows = csv.reader(StringIO(text, newline=""))
    header, shown = next(rows), islice(rows, ROWS_ON_A_TERMINAL)
    print_table(header, ([*row[:n_kept], *map(_rounded, row[n_kept:])] for row in shown))
    if n_more := sum(1 for _ in rows):
        say(f"… and {n_more:,} more. Use --output FILE or a pipe to get them all.", "dim")


def _rounded(cell: str) -> str:
    with suppress(ValueError):
        if "." in cell:
            return f"{float(cell):.7g}"
    return cell
