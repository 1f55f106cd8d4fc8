"""`ridged fit` and `ridged update`: upload a table, follow the job, and summarise the model."""

import time
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.client import DEFAULT_URL, AsJson, Client, ModelRef, Url, fail_with, model_path
from app.cli.models import print_model
from app.cli.options import Fields, SchemaOptions
from app.cli.progress import TABLE_FILE, Bar, progress_bar
from app.cli.terminal import ExitCode, fail
from app.training.options import FitOptions, UpdateOptions

UNFINISHED = ("queued", "running")

fit_options = SchemaOptions(FitOptions)
update_options = SchemaOptions(UpdateOptions, without={"target"})


@fit_options
def fit(
    file: Annotated[Path | None, TABLE_FILE] = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    **options: Any,
) -> None:
    """Fit a model to a table and store it. Whatever you leave out is tuned."""
    if not options["target"]:
        raise typer.BadParameter("Name the column to predict.", param_hint="--target")
    client = Client(url)
    print_model(client, _train(client, "/fit", file, fit_options.fields(options)), as_json)


@update_options
def update(
    model: ModelRef,
    file: Annotated[Path | None, TABLE_FILE] = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    **options: Any,
) -> None:
    """Add a table's rows to a ridge model, as a new version."""
    client, fields = Client(url), update_options.fields(options)
    print_model(client, _train(client, model_path(model, "update"), file, fields), as_json)


def _train(client: Client, route: str, file: Path | None, fields: Fields) -> str:
    """Runs the job to its end, and returns the ref of the new version."""
    if (file is not None) == ("source" in fields):
        raise typer.BadParameter("Give either a FILE or --source.")
    with progress_bar() as bar:
        with bar.upload(file, then="starting") if file else nullcontext() as files:
            job = client.call(
                "POST", route, params=fields, files=files, headers={"Prefer": "respond-async"}
            )
        try:
            job = _follow(client, job, bar)
        except KeyboardInterrupt:
            client.call("DELETE", f"/jobs/{job['id']}")
            # The job may have finished first; if so, its model is reported as usual.
            job = _follow(client, job, bar)
    if job["status"] == "failed":
        fail_with(job["error"])
    if job["status"] == "cancelled":
        fail("The job was cancelled, and nothing was stored.", ExitCode.CANCELLED)
    return str(job["model"])


def _follow(client: Client, job: dict[str, Any], bar: Bar) -> dict[str, Any]:
    pause = 0.005
    while job["status"] in UNFINISHED:
        bar.show(job["stage"] or job["status"], job["progress"])
        time.sleep(pause)
        pause = min(1.25 * pause, 0.25)  # Quick for a quick fit, and light on a long one.
        job = client.call("GET", f"/jobs/{job['id']}")
    return job
