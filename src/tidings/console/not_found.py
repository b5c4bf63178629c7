"""A page, and not the API's JSON, for a person who has mistyped an address. These routes come after all others."""

from urllib.parse import quote

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Match, Route
from starlette.types import Scope

from tidings.console import display
from tidings.console.page_call import PageCall
from tidings.console.routing import Pages
from tidings.model.problems import NotFound

pages = Pages()


@pages("GET /console/{rest:path}")
@pages("POST /console/{rest:path}")
async def unknown(call: PageCall, rest: str) -> Response:
    request = call.request
    if request.method != "POST" and (not rest or rest.endswith("/")):
        path = f"/console/{quote(rest.rstrip('/'))}" if rest.strip("/") else "/"
        return RedirectResponse(f"{path}?{request.url.query}".removesuffix("?"), 303)
    raise NotFound("There is no such page. Check its address.")


class Elsewhere(Route):
    """Any other address that a browser opens. It shows nothing of the console, which a proxy may be hiding."""

    def __init__(self) -> None:
        super().__init__("/{rest:path}", _elsewhere)

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        is_browser = scope.get("method") == "GET" and "text/html" in Headers(scope=scope).get("accept", "")
        return super().matches(scope) if is_browser and not scope["path"].startswith("/v1/") else (Match.NONE, {})


async def _elsewhere(request: Request) -> Response:
    return RedirectResponse("/", 303) if request.url.path == "/console" else display.render("not_found", 404)
