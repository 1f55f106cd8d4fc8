"""`ridged effects`, `coefficients` and `onnx`: what a model has learned."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.client import AsJson, ModelRef, Url, connected
from app.cli.terminal import ExitCode, fail, print_json, print_table, save, say, warn
from ridged.connection import DEFAULT_URL

Columns = Annotated[
    list[str] | None, typer.Argument(help="Only these.", metavar="[COLUMN]...", show_default=False)
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="By default NAME-VERSION.onnx, here.")
]


def effects(
    model: ModelRef, columns: Columns = None, as_json: AsJson = False, url: Url = DEFAULT_URL
) -> None:
    """Show the mean prediction when a column is set to each of some values."""
    with connected(url) as client:
        reply = client.effects(model)
    by_name = {column["name"]: column for column in reply["columns"]}
    for name in columns or ():
        if name not in by_name:
            fail(f"There is no effect of {name!r}. Leave it out to see the others.", ExitCode.USAGE)
    reply["columns"] = [by_name[name] for name in columns or by_name]
    if as_json:
        print_json(reply)
        return
    outputs = [f"P({label})" for label in reply["classes"] or ()] or reply["targets"]
    for column in reply["columns"]:
        pairs = [*zip(column["values"], column["predictions"], strict=True)]
        pairs += [(None, column["empty"])] * (column["empty"] is not None)
        rows = [[_cell(value), *map(_cell, _listed(means))] for value, means in pairs]
        print_table([column["name"], *outputs], rows)
        say()
    warn(each["message"] for each in reply["warnings"])


def coefficients(model: ModelRef, as_json: AsJson = False, url: Url = DEFAULT_URL) -> None:
    """List a ridge model's coefficients, with their standard errors where it has them."""
    with connected(url) as client:
        reply = client.coefficients(model)
    if as_json:
        print_json(reply)
        return
    if reply.get("coefficients") is None:
        fail(
            "A kernel model has no coefficient for each column. Try `ridged effects`, or --json "
            "for its centres and their weights.",
            ExitCode.REFUSED,
        )
    for output, values, errors in _by_output(reply):
        headers = [str(output), "Coefficient", *["Standard error"] * (errors is not None)]
        names = ["(intercept)", *reply["feature_names"]]
        rows = zip(names, values, *[errors] * (errors is not None), strict=True)
        print_table(headers, ([name, *(_cell(v, "") for v in rest)] for name, *rest in rows))
        say()


def onnx(model: ModelRef, output: Output = None, url: Url = DEFAULT_URL) -> None:
    """Save a model as an ONNX file."""
    with connected(url) as client:
        record = client.record(model)
        content = client.onnx(record["model"])
    output = output or Path(f"{record['name']}-{record['version']}.onnx")
    save([content], output)
    say(f"Saved {record['model']} as {typer.format_filename(output)}.")


def _by_output(reply: dict[str, Any]) -> Iterator[tuple[Any, list[float], list[float] | None]]:
    """For each target or score: its name, the intercept and coefficients, and their errors."""
    outputs = reply["classes"] or reply["targets"]
    keys = "intercept", "coefficients", "intercept_std_error", "std_errors"
    parts = [reply.get(key) for key in keys]
    if not isinstance(reply["intercept"], list):  # Of two classes, the score is the second's.
        outputs, parts = outputs[-1:], [[part] for part in parts]
    columns = (part or [None] * len(outputs) for part in parts)
    for output, intercept, values, its_error, errors in zip(outputs, *columns, strict=True):
        yield output, [intercept, *values], None if errors is None else [its_error, *errors]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _cell(value: Any, empty: str = "(empty)") -> str:
    if isinstance(value, float):
        return f"{value:.7g}"
    return empty if value is None else str(value)
