"""`ridged promote`, `rollback`, `history` and `unalias`: releasing versions through aliases."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.client import AsJson, ModelRef, Url, connected
from app.cli.comparing import evaluate_options, print_comparison, uploading
from app.cli.terminal import ExitCode, fail, print_json, print_table, say
from ridged import Worse
from ridged.connection import DEFAULT_URL

AliasRef = Annotated[str, typer.Argument(help="Such as houses@prod.", metavar="NAME@ALIAS")]
Check = Annotated[
    Path | None,
    typer.Option(
        help="A table with true values. Refuse a version that does worse on it than the alias's.",
        metavar="FILE",
        exists=True,
        dir_okay=False,
        allow_dash=True,
    ),
]


@evaluate_options
def promote(
    model: ModelRef,
    alias: Annotated[str, typer.Argument(help="The alias to point at it.")] = "prod",
    check: Check = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    **options: Any,
) -> None:
    """Point an alias at a version, at once in every process."""
    if (fields := evaluate_options.fields(options)) and check is None:
        raise typer.BadParameter("The options for reading a file need --check FILE.")
    with connected(url) as client:
        try:
            with uploading(check) if check else nullcontext() as table:
                move = client.promote(model, alias, check=table, **fields)
        except Worse as refusal:
            (print_json if as_json else print_comparison)(refusal.comparison)
            fail(refusal.detail, ExitCode.CHECK_FAILED)
    if check and not as_json:
        print_comparison(move["comparison"])
    _print_move(move, as_json)


def rollback(ref: AliasRef, as_json: AsJson = False, url: Url = DEFAULT_URL) -> None:
    """Point an alias back at the version that it had before."""
    with connected(url) as client:
        _print_move(client.rollback(*_split(ref)), as_json)


def history(ref: AliasRef, as_json: AsJson = False, url: Url = DEFAULT_URL) -> None:
    """List the versions that an alias has pointed at, the present one last."""
    with connected(url) as client:
        reply = client.alias(*_split(ref))
    if as_json:
        print_json(reply)
    else:
        moves = ([str(move["version"]), move["at"] or "unknown"] for move in reply["history"])
        print_table(["Version", "Since"], moves)


def unalias(ref: AliasRef, url: Url = DEFAULT_URL) -> None:
    """Remove an alias. Its version stays."""
    with connected(url) as client:
        client.unalias(*_split(ref))
    say(f"Removed {ref}.")


def _print_move(move: dict[str, Any], as_json: bool) -> None:
    ref = f"{move['name']}@{move['alias']}"
    message = f"{ref} is now version {move['version']}."
    if move["previous"] not in (None, move["version"]):
        message += f" To return to version {move['previous']}: ridged rollback {ref}"
    if as_json:
        print_json(move)
    else:
        say(message)


def _split(ref: str) -> tuple[str, str]:
    name, _, alias = ref.partition("@")
    if not (name and alias):
        raise typer.BadParameter("Give a name and an alias, such as houses@prod.")
    return name, alias
