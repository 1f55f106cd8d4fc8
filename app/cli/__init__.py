"""The `ridged` command: `serve` runs the service, the rest are its HTTP clients."""

import sys
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated

import typer

from app import __version__

MODULE_OF_COMMAND = {
    "serve": "serve",
    "fit": "fit",
    "update": "fit",
    "predict": "predict",
    "evaluate": "comparing",
    "drift": "comparing",
    "models": "models",
    "show": "models",
    "effects": "inspecting",
    "coefficients": "inspecting",
    "onnx": "inspecting",
    "delete": "models",
    "promote": "aliases",
    "rollback": "aliases",
    "history": "aliases",
    "unalias": "aliases",
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ridged {__version__}")
        raise typer.Exit


def root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Fit, store and serve ridge and kernel-ridge models.

    Every command but serve talks to a running service, at RIDGED_URL with RIDGED_API_KEY.
    """


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # Its encoding may lack a column name's letters.
        sys.stdout.reconfigure(errors="replace")
    cli = typer.Typer(
        callback=root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    # Only the command that runs is imported, so the server and its clients each start fast.
    called = [name for name in sys.argv[1:2] if name in MODULE_OF_COMMAND]
    for name in called or MODULE_OF_COMMAND:
        cli.command()(getattr(import_module(f"app.cli.{MODULE_OF_COMMAND[name]}"), name))
    cli(prog_name="ridged")
