"""`ridged promote`, `rollback` and `unalias`: releasing versions through aliases.

The service keeps no history of an alias, so these commands keep one step of it in a second alias.
That one also protects the version to roll back to from being deleted.
"""

from typing import Annotated

import typer

from app.cli.client import DEFAULT_URL, AsJson, Client, ModelRef, Url, model_path
from app.cli.terminal import print_json, say

PREVIOUS = ".previous"
LONGEST_ALIAS = 64 - len(PREVIOUS)

AliasRef = Annotated[str, typer.Argument(help="Such as houses@prod.", metavar="NAME@ALIAS")]


def promote(
    model: ModelRef,
    alias: Annotated[str, typer.Argument(help="The alias to point at it.")] = "prod",
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Point an alias at a version, at once in every process."""
    if len(alias) > LONGEST_ALIAS:
        raise typer.BadParameter(f"Use at most {LONGEST_ALIAS} characters.", param_hint="ALIAS")
    client = Client(url)
    record = client.call("GET", model_path(model))
    name, version = record["name"], record["version"]
    reply = client.call("PUT", model_path(name, "aliases", alias), json={"version": version})
    message = f"{name}@{alias} is now version {version}."
    if (previous := reply["previous"]) not in (None, version):
        path = model_path(name, "aliases", alias + PREVIOUS)
        client.call("PUT", path, json={"version": previous})
        message += f" To return to version {previous}: ridged rollback {name}@{alias}"
    if as_json:
        print_json(reply)
    else:
        say(message)


def rollback(ref: AliasRef, as_json: AsJson = False, url: Url = DEFAULT_URL) -> None:
    """Point an alias back at the version that it had before."""
    name, alias = _split(ref)
    no_history = f"{ref} has nothing to roll back to. Choose a version with `ridged promote`."
    record = Client(url, {404: no_history}).call("GET", model_path(f"{name}@{alias}{PREVIOUS}"))
    promote(record["model"], alias, as_json, url)


def unalias(ref: AliasRef, url: Url = DEFAULT_URL) -> None:
    """Remove an alias. Its version stays."""
    name, alias = _split(ref)
    Client(url).call("DELETE", model_path(name, "aliases", alias))
    say(f"Removed {ref}.")


def _split(ref: str) -> tuple[str, str]:
    name, _, alias = ref.partition("@")
    if not (name and alias):
        raise typer.BadParameter("Give a name and an alias, such as houses@prod.")
    return name, alias
