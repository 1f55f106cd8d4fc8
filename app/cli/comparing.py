"""`ridged evaluate` and `drift`: how versions do on new rows, and whether the rows have changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import Field

from app.cli.client import AsJson, ModelRef, Url, connected
from app.cli.options import SchemaOptions
from app.cli.progress import TABLE_FILE, CountedFile, progress_bar
from app.cli.terminal import ExitCode, print_json, print_table, say, warn
from app.tables.options import TrainingReadOptions
from ridged.connection import DEFAULT_URL

LOSSES = {"squared_error": "mean squared error", "log_loss": "log loss"}
MOST_COLUMNS = 30


class RowOptions(TrainingReadOptions):
    sample_weight: str | None = Field(None, description="The column that holds each row's weight.")


class LabelledRowOptions(RowOptions):
    target: list[str] | None = Field(
        None, description="The column of true values, if not the one that the models name."
    )


drift_options, evaluate_options = SchemaOptions(RowOptions), SchemaOptions(LabelledRowOptions)


@evaluate_options
def evaluate(
    models: Annotated[list[str], typer.Argument(help="Such as houses@prod houses:4.")],
    file: Annotated[Path, TABLE_FILE],
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    **options: Any,
) -> None:
    """Score models on a table with true values, and say whether each beats the first."""
    with connected(url) as client, uploading(file) as table:
        reply = client.evaluate(models, table, **evaluate_options.fields(options))
    if as_json:
        print_json(reply)
    else:
        print_comparison(reply)


@drift_options
def drift(
    model: ModelRef,
    file: Annotated[Path, TABLE_FILE],
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    **options: Any,
) -> None:
    """Say whether a table's rows are unlike the training rows. Exits with 8 if they are."""
    with connected(url) as client, uploading(file) as table:
        reply = client.drift(model, table, **drift_options.fields(options))
    if as_json:
        print_json(reply)
    else:
        _print_drift(reply)
    if reply["drifted"]:
        raise typer.Exit(ExitCode.CHECK_FAILED)


@contextmanager
def uploading(file: Path) -> Iterator[CountedFile]:
    with progress_bar() as bar, bar.upload(file, then="checking") as table:
        yield table


def print_comparison(reply: dict[str, Any]) -> None:
    results = reply["results"]
    rows = [
        [each["model"], _estimate(each), _estimate(each["difference"], "+"), each["verdict"] or ""]
        for each in results
    ]
    width = 4 if len(results) > 1 else 2
    print_table(["Model", "Risk", "Difference", "Verdict"][:width], [row[:width] for row in rows])
    say(f"Risk is the {LOSSES[reply['loss']]} on {_rows(reply)}, ± its standard error.", "dim")
    warn(each["message"] for each in reply["warnings"])
    warn(f"{each['model']}: {its['message']}" for each in results for its in each["warnings"])


def _estimate(estimate: dict[str, Any] | None, plus: str = "") -> str:
    from app.model.describe import number  # which loads NumPy, as a plain `promote` need not

    if estimate is None:
        return ""
    text, error = plus * (estimate["risk"] > 0) + number(estimate["risk"]), estimate["std_error"]
    return text if error is None else f"{text} ± {number(error)}"


def _rows(reply: dict[str, Any]) -> str:
    return "1 row" if reply["n_samples"] == 1 else f"{reply['n_samples']:,} rows"


def _drift_row(found: dict[str, Any]) -> list[str]:
    shares = (f"{found[key]:.1%}" if key in found else "" for key in ("outside", "missing"))
    return [found["name"], f"{found['psi']:.2f}", *shares, "drifted" * found["drifted"]]


def _print_drift(reply: dict[str, Any]) -> None:
    subject = f"{_rows(reply)}, against the training rows of {reply['model']}"
    if reply["drifted"]:
        say(f"Drift in {subject}.\n", "bold red")
    else:
        say(f"No drift shows in {subject}.\n", "bold green")
    columns = sorted(reply["columns"], key=lambda each: (not each["drifted"], -each["psi"]))
    shown = [*columns[:MOST_COLUMNS], {"name": "(predictions)", **reply["predictions"]}]
    rows = (_drift_row(each) for each in shown if each["psi"] is not None)
    print_table(["Column", "PSI", "Outside", "Empty", ""], rows)
    if n_more := len(columns[MOST_COLUMNS:]):
        say(f"… and {n_more:,} more. Use --json to get them all.", "dim")
    warn(each["message"] for each in reply["warnings"])
