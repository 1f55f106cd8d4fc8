"""Who may do what: the two keys, the keyless rules, and the refusal of cross-site writes."""

import base64
import hmac
import ipaddress
import re
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from pydantic import SecretStr
from starlette.types import Scope

from app.errors import Forbidden, Unauthorized
from app.settings import Settings

Headers = dict[bytes, bytes]

OPEN_PATHS = frozenset({"/health", "/v2/health/live", "/v2/health/ready"})
READ_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})
# No route here shows coefficients, centres or residuals, which hold training rows.
PREDICTING_PATHS = re.compile(r"/predict|/v2(/.*)?")
PREDICTS_ONLY = "predicts_only"  # in the scope: an option in the body may still need the API key
FORWARDING_HEADERS = frozenset(
    b"forwarded via x-forwarded-for x-forwarded-host x-forwarded-proto x-forwarded-port "
    b"x-forwarded-server x-forwarded-prefix x-forwarded-scheme x-original-forwarded-for x-real-ip "
    b"x-client-ip true-client-ip cf-connecting-ip x-envoy-external-address".split()
)


class Access:
    def __init__(self, settings: Settings) -> None:
        self._api_key = _as_bytes(settings.api_key)
        self._predict_key = _as_bytes(settings.predict_key)

    def check(self, scope: Scope, headers: Headers) -> None:
        """Raise unless the request may go on."""
        if scope["method"] not in READ_METHODS and _is_cross_site(headers):
            raise Forbidden(
                "A page on another site sent this request, and cross-site writes are refused. "
                "Call the API from a server, or from this service's own pages."
            )
        key = _presented_key(headers.get(b"authorization", b""))
        if self._api_key and hmac.compare_digest(key, self._api_key):
            return
        if scope["path"] in OPEN_PATHS:
            return
        if self._predict_key and hmac.compare_digest(key, self._predict_key):
            if PREDICTING_PATHS.fullmatch(scope["path"]):
                scope[PREDICTS_ONLY] = True
                return
            raise Forbidden("This key can only predict, at /predict and /v2. Use the API key.")
        if self._api_key:
            raise Unauthorized(
                "The API key is missing or wrong. Send `Authorization: Bearer <key>`; in a "
                "browser, give the key as the password."
            )
        if not _is_local(scope, headers):
            raise Forbidden(
                "Without an API key, only direct requests from this machine to localhost are "
                "served. Set RIDGED_API_KEY on the server to allow others."
            )


def predicts_only(scope: Scope) -> bool:
    """Whether the request was let in by the key that can only predict."""
    return PREDICTS_ONLY in scope


def _as_bytes(key: SecretStr | None) -> bytes:
    return key.get_secret_value().strip().encode() if key else b""


def _presented_key(authorization: bytes) -> bytes:
    scheme, _, credentials = authorization.partition(b" ")
    match scheme.lower():
        case b"bearer":
            return credentials.strip()
        case b"basic":
            with suppress(ValueError):
                return base64.b64decode(credentials).partition(b":")[2]
    return b""


def _is_cross_site(headers: Headers) -> bool:
    """Browsers say so in Sec-Fetch-Site or, when older or on plain HTTP, in Origin."""
    site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
    if site is not None and site not in (b"same-origin", b"none"):
        return True
    # A proxy may have rewritten Host, so the browser's own word that it is the same origin holds.
    if origin is None or site == b"same-origin":
        return False
    return origin.partition(b"://")[2].lower() != headers.get(b"host", b"").lower()


def _is_local(scope: Scope, headers: Headers) -> bool:
    """The Host must be loopback too, or a page could reach us by rebinding its own DNS name."""
    return (
        scope["client"] is not None
        and _is_loopback(scope["client"][0])
        and _names_loopback(headers.get(b"host", b""))
        and FORWARDING_HEADERS.isdisjoint(headers)
    )


@lru_cache(maxsize=64)
def _names_loopback(host: bytes) -> bool:
    try:
        url = urlsplit(f"//{host.decode()}")
    except ValueError:
        return False
    return url.username is None and (url.hostname == "localhost" or _is_loopback(url.hostname))


@lru_cache(maxsize=64)
def _is_loopback(address: str | None) -> bool:
    try:
        return ipaddress.ip_address((address or "").removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False
