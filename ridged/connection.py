"""HTTP to one service: its address, its key, and its failures as exceptions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self
from urllib.parse import quote

import httpx

from ridged.errors import ServiceError, Unreachable

DEFAULT_URL = "http://127.0.0.1:8000"
CONNECT_SECONDS = 10


class Connection:
    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout: float | None = None
    ) -> None:
        """By default the service at RIDGED_URL, with RIDGED_API_KEY or else RIDGED_PREDICT_KEY.

        `timeout` is the seconds to wait for any one reply; by default there is no limit.
        """
        url = (url or os.environ.get("RIDGED_URL") or DEFAULT_URL).rstrip("/")
        key = key or os.environ.get("RIDGED_API_KEY") or os.environ.get("RIDGED_PREDICT_KEY")
        if key and not key.isprintable():
            raise ValueError("The API key holds a line break or another control character.")
        self._url = url if "://" in url else f"http://{url}"
        try:
            is_http = httpx.URL(self._url).scheme in ("http", "https")
        except httpx.InvalidURL:
            is_http = False
        if not is_http:
            raise ValueError(f"The service's URL must be an HTTP address, such as {DEFAULT_URL}.")
        self._http = httpx.Client(
            headers={b"Authorization": f"Bearer {key.strip()}".encode()} if key else None,
            timeout=httpx.Timeout(timeout, connect=CONNECT_SECONDS),
            # Loading the certificates is slow, and plain HTTP has no use for them.
            verify=not self._url.startswith("http://"),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def link(self, path: str = "") -> str:
        """The address of `path`, without any password that the URL holds."""
        return str(httpx.URL(self._url + path).copy_with(userinfo=b""))

    def call(self, method: str, path: str, **request: Any) -> Any:
        """The JSON reply of any route, or None for an empty one. `request` is as for httpx."""
        with self.stream(method, path, **request) as response:
            if not response.read():
                return None
            if response.headers.get("content-type") != "application/json":
                raise Unreachable(f"{self.link()} is not a ridged service. Check the URL.", 503)
            return response.json()

    @contextmanager
    def stream(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        """The successful reply of any route, before its body has been read."""
        try:
            with self._http.stream(method, self._url + path, **request) as response:
                if not response.is_success:
                    raise ServiceError(self._detail(response), response.status_code)
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise Unreachable(
                f"Cannot reach {self.link()} ({error}). Start the service with `ridged serve`, "
                "or give its URL, as in RIDGED_URL.",
                503,
            ) from error
        except httpx.TransportError as error:
            raise Unreachable(f"The connection to {self.link()} broke ({error}).", 503) from error

    def _detail(self, response: httpx.Response) -> str:
        if response.status_code == 401:  # The service's own words are about headers.
            return "The service needs its key. Put the right one in RIDGED_API_KEY."
        if response.headers.get("content-type") == "application/problem+json":
            response.read()
            return str(response.json()["detail"])
        status = f"{response.status_code} {response.reason_phrase}"
        return f"{self.link()} answered {status}. Check the URL."


def model_path(ref: str, *rest: str) -> str:
    path = "/".join(["/models", *(quote(part, ":@", errors="replace") for part in (ref, *rest))])
    return path.replace("/.", "/%2E")  # Or `..` would climb to another route.
