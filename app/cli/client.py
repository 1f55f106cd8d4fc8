"""The running service, as the commands see it. A failure ends the command with its exit code."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from app.cli.terminal import ExitCode, fail
from ridged import Cancelled, Client, ServiceError

EXIT_CODE_OF_STATUS = {
    **dict.fromkeys((400, 408, 413, 415, 422), ExitCode.REFUSED),
    **dict.fromkeys((401, 403), ExitCode.DENIED),
    404: ExitCode.NOT_FOUND,
    409: ExitCode.CONFLICT,
    **dict.fromkeys((502, 503, 504), ExitCode.UNAVAILABLE),
}

Url = Annotated[
    str, typer.Option(envvar="RIDGED_URL", metavar="URL", help="Where the service runs.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the service's reply as JSON.")]
ModelRef = Annotated[str, typer.Argument(help="Such as houses, houses:3 or houses@prod.")]


@contextmanager
def connected(url: str) -> Iterator[Client]:
    """There is no flag for the key, which would show in `ps` and in the shell's history."""
    try:
        client = Client(url)
    except ValueError as error:
        fail(str(error), ExitCode.USAGE)
    try:
        with client:
            yield client
    except UnicodeEncodeError:
        fail("An argument is not text in this terminal's encoding.", ExitCode.USAGE)
    except Cancelled as error:
        fail(error.detail, ExitCode.CANCELLED)
    except ServiceError as error:
        fail(error.detail, EXIT_CODE_OF_STATUS.get(error.status, ExitCode.FAILED))
