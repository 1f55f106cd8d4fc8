"""The running service, as the commands see it. A failure ends the command with its exit code."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, NoReturn
from urllib.parse import quote

import httpx
import typer

from app.cli.terminal import ExitCode, fail

DEFAULT_URL = "http://127.0.0.1:8000"
NEEDS_KEY = "The service needs its key. Put the right one in RIDGED_API_KEY."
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


class Client:
    """`wording` replaces the service's own message for a status, which speaks in HTTP's terms."""

    def __init__(self, url: str, wording: dict[int, str] | None = None) -> None:
        self._wording = {401: NEEDS_KEY, **(wording or {})}
        self._url = url.rstrip("/") if "://" in url else f"http://{url.rstrip('/')}"
        # There is no flag for the key, which would show in `ps` and in the shell's history.
        key = os.environ.get("RIDGED_API_KEY") or os.environ.get("RIDGED_PREDICT_KEY")
        if key and not key.isprintable():
            fail("The API key holds a line break or another control character.", ExitCode.USAGE)
        self._http = httpx.Client(
            headers={b"Authorization": f"Bearer {key.strip()}".encode()} if key else None,
            timeout=httpx.Timeout(None, connect=10),
            # Loading the certificates is slow, and plain HTTP has no use for them.
            verify=not self._url.startswith("http://"),
        )

    def link(self, path: str) -> str:
        """The address of `path`, without any password that the URL holds."""
        return str(httpx.URL(self._url + path).copy_with(userinfo=b""))

    def call(self, method: str, path: str, **request: Any) -> Any:
        """The JSON reply, or None for an empty one."""
        with self.stream(method, path, **request) as response:
            if not response.read():
                return None
            if response.headers.get("content-type") != "application/json":
                fail(f"{self.link('')} is not a ridged service. Check --url.", ExitCode.UNAVAILABLE)
            return response.json()

    @contextmanager
    def stream(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, self._url + path, **request) as response:
                if not response.is_success:
                    fail_with(self._problem(response))
                yield response
        except UnicodeEncodeError:
            fail("An argument is not text in this terminal's encoding.", ExitCode.USAGE)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
            fail(f"--url is not an HTTP address: {error}", ExitCode.USAGE)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            fail(
                f"Cannot reach {self.link('')} ({error}). Start the service with `ridged serve`, "
                "or name it with --url or RIDGED_URL.",
                ExitCode.UNAVAILABLE,
            )
        except httpx.TransportError as error:
            fail(f"The connection to {self.link('')} broke ({error}).", ExitCode.UNAVAILABLE)

    def _problem(self, response: httpx.Response) -> dict[str, Any]:
        status = response.status_code
        if status in self._wording:
            detail = self._wording[status]
        elif response.headers.get("content-type") == "application/problem+json":
            response.read()
            detail = response.json()["detail"]
        else:
            detail = f"{self.link('')} answered {status} {response.reason_phrase}. Check --url."
        return {"status": status, "detail": detail}


def model_path(ref: str, *rest: str) -> str:
    path = "/".join(["/models", *(quote(part, ":@", errors="replace") for part in (ref, *rest))])
    return path.replace("/.", "/%2E")  # Or `..` would climb to another route.


def fail_with(problem: dict[str, Any]) -> NoReturn:
    fail(problem["detail"], EXIT_CODE_OF_STATUS.get(problem["status"], ExitCode.FAILED))
