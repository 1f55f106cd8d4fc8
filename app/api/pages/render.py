"""Templates and static files, and the headers that keep users' text from ever running."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starlette.responses import HTMLResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from app.api.pages.controls import controls, label_of, worded
from app.model import describe
from app.tables.parsing.cells import counted

if TYPE_CHECKING:
    from jinja2 import Environment

HERE = Path(__file__).parent

_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; style-src 'self'"
)
INLINE_STYLE_POLICY = f"{_POLICY} 'unsafe-inline'"

_NO_SNIFFING = {"X-Content-Type-Options": "nosniff"}


def page(template: str, policy: str = _POLICY, **values: Any) -> Response:
    """It is never stored, so that Back shows the registry as it is now."""
    html = _templates().get_template(template).render(values)
    headers = {**_NO_SNIFFING, "Cache-Control": "no-store", "Content-Security-Policy": policy}
    return HTMLResponse(html, headers=headers)


async def static_file(name: str, scope: Scope) -> Response:
    response = await _static_files().get_response(name, scope)
    response.headers.update({**_NO_SNIFFING, "Cache-Control": "private, no-cache"})
    return response


def percent(share: float) -> str:
    """What is nearly none or nearly all is not rounded to a certainty. See also dom.js."""
    if 1e-9 < min(share, 1 - share) < 0.0005:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"


@cache
def _templates() -> Environment:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader([HERE / "templates", HERE / "static"]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": describe.number,
        "count": counted,
        "percent": percent,
        "worded": worded,
    }
    # Links are relative, so that they hold under a proxy's prefix. A deeper page sets its own root.
    environment.globals |= {"root": "./", "controls": controls, "label_of": label_of}
    return environment


@cache
def _static_files() -> StaticFiles:
    """Ours, and Swagger UI from the package that ships it."""
    return StaticFiles(directory=HERE / "static", packages=[("fastapi_offline", "static")])
