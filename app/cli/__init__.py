"""The `ridged` command: `serve` runs the service, the rest are its HTTP clients."""

import typer

from app.cli.serve import serve

cli = typer.Typer(help="Fit, store and serve ridge and kernel-ridge models.", no_args_is_help=True)
cli.command()(serve)


@cli.callback()
def root() -> None:
    """Fit, store and serve ridge and kernel-ridge models."""


def main() -> None:
    cli(prog_name="ridged")
