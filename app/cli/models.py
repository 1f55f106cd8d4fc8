"""`ridged models`, `show` and `delete`: what the registry holds."""

from typing import Annotated, Any

import typer

from app.cli.client import AsJson, ModelRef, Url, connected
from app.cli.terminal import ExitCode, fail, print_json, print_table, say, warn
from ridged import Client
from ridged.connection import DEFAULT_URL, model_path

MAX_EFFECTS = 8
BAR_WIDTH = 20
STYLES = {"good": "bold green", "fair": "bold yellow", "poor": "bold red", "unknown": "bold"}


def models(as_json: AsJson = False, url: Url = DEFAULT_URL) -> None:
    """List the models, with their versions and aliases."""
    with connected(url) as client:
        entries = client.models()
    if as_json:
        print_json({"models": entries})
    elif entries:
        print_table(["Name", "Newest", "Versions", "Aliases"], map(_row, entries))
        warn(entry["error"] for entry in entries if "error" in entry)
    else:
        say("There are no models yet. Fit one with: ridged fit FILE --target COLUMN")


def show(model: ModelRef, as_json: AsJson = False, url: Url = DEFAULT_URL) -> None:
    """Say how good a model is, and which columns matter."""
    with connected(url) as client:
        print_model(client, client.record(model), as_json)


def delete(
    model: ModelRef,
    every_version: Annotated[bool, typer.Option("--all", help="Delete every version.")] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Delete one version, or with --all a name and all its versions."""
    if every_version == (":" in model or "@" in model):
        fail("Give one version, such as houses:3, or a bare name with --all.", ExitCode.USAGE)
    with connected(url) as client:
        client.delete(model, all_versions=every_version)
    say(f"Deleted {model}.")


def print_model(client: Client, reply: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(reply)
    else:
        _print_summary(reply, client.link(model_path(reply["model"], "report")))


def _print_summary(reply: dict[str, Any], report: str) -> None:
    from app.model import describe
    from app.model.record import FitRecord
    from app.model.verdict import verdict

    record = FitRecord.model_validate(reply)
    judged = verdict(record)
    say(reply["model"], "bold")
    say(f"{describe.description(record)}.")
    if record.tags:
        say(", ".join(f"{name}={value}" for name, value in record.tags.items()), "dim")
    say()
    say(f"{judged.headline}.", STYLES[judged.grade])
    say(judged.explanation)
    if risks := describe.risks(record):
        say()
        print_table(["", ""], [(name, describe.number(risk)) for name, risk in risks.items()])
        say(describe.meaning_of_risk(record), "dim")
    if figures := describe.class_figures(record):
        say()
        print_table(["", ""], figures.items())
    if effects := describe.effects(record, MAX_EFFECTS):
        say()
        print_table(
            ["Largest effects", "", "", ""],
            [
                (e.column, f"{e.share:4.0%}", "■" * round(BAR_WIDTH * e.share), e.slope)
                for e in effects
            ],
        )
    say(f"\nReport: {report}")
    warn(notice.message for notice in record.warnings)


def _row(entry: dict[str, Any]) -> list[str]:
    aliases = ", ".join(f"{alias}={version}" for alias, version in entry["aliases"].items())
    if "error" in entry:
        aliases = "damaged on disk"
    return [entry["name"], str(entry["latest"]), str(len(entry["versions"])), aliases]
