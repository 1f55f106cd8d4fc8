"""The service's addresses as a caller sees them, through a proxy that ends TLS or cuts a prefix."""

import re

from starlette.requests import Request

# Anything else, such as `//elsewhere`, could lead a caller to another host.
PREFIX = re.compile(r"(/[\w.~%@:+-]+)+", re.ASCII)


def public_path(request: Request, path: str = "") -> str:
    prefix = request.headers.get("x-forwarded-prefix", "").rstrip("/")
    return prefix + path if PREFIX.fullmatch(prefix) else path


def public_url(request: Request) -> str:
    """Each proxy of a chain may add its own scheme; the caller's is the first."""
    secure = request.headers.get("x-forwarded-proto", "").startswith("https")
    return f"{'https' if secure else 'http'}://{request.url.netloc}{public_path(request)}"
