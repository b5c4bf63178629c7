"""Every reply under /u/ is a page in its reader's language, whatever went wrong."""

import re
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256

from markupsafe import Markup
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tidings import web
from tidings.api.routes.wording import Wording
from tidings.config import Settings
from tidings.model.mailboxes import parse_mailbox
from tidings.model.problems import Invalid
from tidings.runtime.runtime import Runtime

MAX_LANGUAGES = 10

# Back may bring a page out of the browser's memory, with choices that have changed since.
_SCRIPT = Markup('addEventListener("pageshow", (event) => event.persisted && location.reload())')
_SCRIPT_ALLOWANCE = f"script-src 'sha256-{b64encode(sha256(_SCRIPT.encode()).digest()).decode()}'"
_LANGUAGE = re.compile(r"\s*([A-Za-z][\w-]{1,34})\s*(?:;\s*q=([01](?:\.\d{0,3})?))?\s*", re.ASCII)
_templates = web.environment()


def link_page(
    request: Request,
    settings: Settings,
    name: str,
    status: int = 200,
    *,
    locale: str | None = None,
    values: Mapping[str, object] | None = None,
) -> Response:
    """`locale` is the user's own. It comes before the browser's languages, as their messages are written in it."""
    words = Wording(settings, [*([locale] if locale else []), *_accepted_languages(request)])
    # The style is inline, so that a proxy need expose nothing but /u/.
    style = web.inline_style("theme.css", "preferences.css")
    common = {"words": words, "say": words.say, "sender": _sender(settings), "css": style.css, "script": _SCRIPT}
    html = _templates.get_template(f"preferences/{name}.html").render({"address": None, **common, **(values or {})})
    return web.page(html, f"{style.allowance}; {_SCRIPT_ALLOWANCE}", status)


class LinkPages:
    """Under /u/, forgives a trailing slash, and shows a page in place of any problem that would leave as JSON."""

    def __init__(self, app: ASGIApp, runtime: Runtime) -> None:
        self._app, self._runtime = app, runtime

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if scope["type"] != "http" or not (path.startswith("/u/") or path == "/u"):
            return await self._app(scope, receive, send)
        page: Response | None = None

        async def send_unless_problem(message: Message) -> None:
            nonlocal page
            headers = Headers(raw=message.get("headers", []))
            if headers.get("content-type") == "application/problem+json":
                page = self._page(Request(scope), message["status"], headers)
            if page is None:
                await send(message)

        await self._app({**scope, "path": path.rstrip("/")}, receive, send_unless_problem)
        if page is not None:
            await page(scope, receive, send)
        return None

    def _page(self, request: Request, status: int, headers: Headers) -> Response:
        name = "bad_link" if status == 404 else "unavailable" if status == 429 or status >= 500 else "bad_form"
        page = link_page(request, self._runtime.settings, name, status)
        page.headers.update({key: value for key, value in headers.items() if not key.startswith("content-")})
        return page


def _accepted_languages(request: Request) -> list[str]:
    """Best first."""
    parts = request.headers.get("accept-language", "").split(",", MAX_LANGUAGES)[:MAX_LANGUAGES]
    weighted = [(match[1], float(match[2] or 1)) for part in parts if (match := _LANGUAGE.fullmatch(part))]
    return [tag for tag, weight in sorted(weighted, key=lambda each: -each[1]) if weight]


def _sender(settings: Settings) -> str | None:
    """Unless the operator names one, it is whom the mail is from."""
    if settings.preference_page.sender is not None:
        return settings.preference_page.sender
    for name in settings.channels["email"].providers if "email" in settings.channels else ():
        with suppress(Invalid):
            mailbox = parse_mailbox(str(settings.providers[name].options.get("from", "")), "from")
            return mailbox.name or mailbox.address
    return None
