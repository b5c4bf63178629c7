"""Turns templates and packaged files into responses."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from tidings.model.problems import NotFound

_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_POLICY = "default-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # Addresses hold unsubscribe tokens and user ids.
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


class InlineStyle(NamedTuple):
    css: Markup
    allowance: str  # For the content security policy.


def environment() -> Environment:
    return Environment(
        loader=PackageLoader("tidings.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def page(html: str, allow: str, status: int = 200) -> HTMLResponse:
    """A page may load nothing but what `allow` adds to its content security policy."""
    return HTMLResponse(html, status, _HEADERS | {"Content-Security-Policy": f"{_POLICY}; {allow}"})


@cache
def inline_style(*names: str) -> InlineStyle:
    css = b"".join(_static_files()[name][0] for name in names)
    return InlineStyle(Markup(css.decode()), f"style-src 'sha256-{b64encode(sha256(css).digest()).decode()}'")


def static_file(request: Request, name: str) -> Response:
    """Browsers check on each use, so that an upgrade never leaves them with a stale file."""
    if name not in _static_files():
        raise NotFound(f"There is no file {name[:100]!r}.")
    content, tag = _static_files()[name]
    headers = {"ETag": tag, "Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"}
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[name.rpartition(".")[2]])


@cache
def _static_files() -> dict[str, tuple[bytes, str]]:
    contents = {file.name: file.read_bytes() for file in (files("tidings.web") / "static").iterdir()}
    return {name: (content, f'"{sha256(content).hexdigest()[:20]}"') for name, content in contents.items()}
