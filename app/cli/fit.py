"""`ridged fit` and `ridged update`: upload a table, follow the job, and summarise the model."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.client import AsJson, ModelRef, Url, connected
from app.cli.models import print_model
from app.cli.options import Fields, SchemaOptions
from app.cli.progress import TABLE_FILE, progress_bar
from app.training.options import FitOptions, UpdateOptions
from ridged.connection import DEFAULT_URL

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
    _train(url, None, file, fit_options.fields(options), as_json)


@update_options
def update(
    model: ModelRef,
    file: Annotated[Path | None, TABLE_FILE] = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    **options: Any,
) -> None:
    """Add a table's rows to a ridge model, as a new version."""
    _train(url, model, file, update_options.fields(options), as_json)


def _train(url: str, parent: str | None, file: Path | None, fields: Fields, as_json: bool) -> None:
    if (file is not None) == ("source" in fields):
        raise typer.BadParameter("Give either a FILE or --source.")
    with connected(url) as client:
        with progress_bar() as bar:
            with bar.upload(file, then="starting") if file else nullcontext() as table:
                job = client.submit(table, update=parent, **fields)
            try:
                record = client.wait(job, bar.show)
            except KeyboardInterrupt:
                client.cancel(job)
                # The job may have finished first; if so, its model is reported as usual.
                record = client.wait(job, bar.show)
        print_model(client, record, as_json)
