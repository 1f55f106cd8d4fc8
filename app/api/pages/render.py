"""Templates and static files, and the headers that keep users' text from ever running."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starlette.responses import HTMLResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from app.model import describe

if TYPE_CHECKING:
    from jinja2 import Environment

HERE = Path(__file__).parent

_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; style-src 'self'"
)
# Swagger UI styles its elements inline.
SWAGGER_POLICY = f"{_POLICY} 'unsafe-inline'"

_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "private, no-cache"}


def page(template: str, policy: str = _POLICY, **values: Any) -> Response:
    html = _templates().get_template(template).render(values)
    return HTMLResponse(html, headers={**_HEADERS, "Content-Security-Policy": policy})


async def static_file(name: str, scope: Scope) -> Response:
    response = await _static_files().get_response(name, scope)
    response.headers.update(_HEADERS)
    return response


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": describe.number, "count": describe.count}
    # Links are relative, so that they hold under a proxy's prefix. A deeper page sets its own.
    environment.globals["root"] = "./"
    return environment


@cache
def _static_files() -> StaticFiles:
    """Ours, and Swagger UI from the package that ships it."""
    return StaticFiles(directory=HERE / "static", packages=[("fastapi_offline", "static")])
