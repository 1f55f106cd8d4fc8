"""Writing to the terminal: results go to standard output, everything else to standard error."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, NoReturn

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

# Control characters but tab and newline, and the ones that reorder text.
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

results = Console(markup=False, emoji=False, highlight=False)
remarks = Console(markup=False, emoji=False, highlight=False, stderr=True)


class ExitCode(IntEnum):
    FAILED = 1
    USAGE = 2
    REFUSED = 3
    NOT_FOUND = 4
    CONFLICT = 5
    DENIED = 6
    UNAVAILABLE = 7
    CHECK_FAILED = 8
    CANCELLED = 130


def printable(text: str) -> str:
    """Column names and labels are users' text, which must not drive the terminal."""
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str = "", style: str = "", console: Console = results) -> None:
    console.print(Text(printable(text), style), soft_wrap=not console.is_terminal)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        say(f"warning: {message}", "yellow", remarks)


def fail(message: str, code: ExitCode) -> NoReturn:
    say(f"error: {message}", "red", remarks)
    raise typer.Exit(code)


def save(chunks: Iterable[bytes], output: Path) -> None:
    """Written aside and renamed, so that a broken transfer leaves an earlier file whole."""
    partial = output.parent / f".{output.name}.partial"
    try:
        with partial.open("wb") as file:
            file.writelines(chunks)
        partial.replace(output)
    except OSError as error:
        fail(f"Cannot write {output}: {error.strerror}.", ExitCode.FAILED)
    finally:
        with suppress(OSError):
            partial.unlink()


def print_json(reply: Any) -> None:
    print(json.dumps(reply))


def print_table(headers: list[str], rows: Iterable[Iterable[str]]) -> None:
    table = Table(box=None, pad_edge=False, show_header=any(headers))
    for header in headers:
        table.add_column(printable(header), overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    results.print(table)
