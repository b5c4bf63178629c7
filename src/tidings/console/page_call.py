"""One request to the console. It acts through the API's own handlers, so their rules and scopes hold here too."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar
from urllib.parse import urlencode

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from tidings.api.app import ENDPOINTS
from tidings.api.http.access import check_access
from tidings.api.http.paging import Paging
from tidings.api.http.routing import Call
from tidings.console import display
from tidings.console.sessions import Session
from tidings.providers.capture import Capture
from tidings.runtime.runtime import Runtime

P = ParamSpec("P")
T = TypeVar("T")

Tone = Literal["good", "warn", "bad"]  # It was done; there was nothing to do, or only part of it; it failed.

FLASH_COOKIE = "tidings_flash"

_ENDPOINTS = {endpoint.handler.__name__: endpoint for endpoint in ENDPOINTS}


class Flash(Struct, array_like=True):
    """What the next page says of the action that led to it."""

    tone: Tone
    text: str


@dataclass(slots=True)
class PageCall(Call):
    session: Session
    form: dict[str, str]

    def header(self, name: str) -> bytes:
        """A form with a `once` field has an idempotency key, so posting it again from the same page does nothing."""
        if name != "idempotency-key" or "once" not in self.form:
            return b""
        return b"console/%x" % self.runtime.keyring.hash(msgspec.json.encode(self.form))

    @staticmethod
    def once() -> str:
        return secrets.token_urlsafe(12)

    async def ask(
        self, handler: Callable[Concatenate[Call, P], Awaitable[T]], /, *args: P.args, **named: P.kwargs
    ) -> T:
        check_access(self.session.key, _ENDPOINTS[handler.__name__].access)
        return await handler(self, *args, **named)

    async def do(self, handler: Callable[Concatenate[Call, P], Awaitable[T]], /, *args: P.args, **named: P.kwargs) -> T:
        """Like `ask`, for what changes something and so is recorded. Give the arguments by name.

        Afterwards `changed` says whether there was anything to do.
        """
        self.changed, self.detail = True, ""
        result = await self.ask(handler, *args, **named)
        await _ENDPOINTS[handler.__name__].record(self, self.session.key, "console", named, result)
        return result

    def may(self, handler_name: str) -> bool:
        return self.session.key.scope in _ENDPOINTS[handler_name].access

    def field(self, name: str) -> str:
        return self.form.get(name, "")

    def param(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these parameters that have a value."""
        return {name: value for name in names if (value := self.param(name))}

    def paging(self) -> Paging:
        return Paging(cursor=self.param("cursor") or None)

    def link(self, **changes: object) -> str:
        """This page with other parameters, from the start of its list unless a cursor is among them."""
        params = {**self.request.query_params, "cursor": None, **changes}
        return "?" + urlencode({name: value for name, value in params.items() if value})

    @property
    def captures(self) -> list[Capture]:
        return [provider for provider in self.runtime.providers.values() if isinstance(provider, Capture)]

    def page(self, template: str, /, status: int = 200, **values: Any) -> Response:
        sealed = "" if is_from_script(self.request) else self.request.cookies.get(FLASH_COOKIE, "")
        flash = self.runtime.keyring.unseal(b"flash", sealed, Flash)
        response = display.render(template, status, **{"call": self, "flash": flash, **values})
        if sealed:
            response.delete_cookie(FLASH_COOKIE)
        return response

    def done(self, path: str, text: str, tone: Tone = "good") -> Response:
        """Every action ends in a redirect, so that reloading and going back never repeat it."""
        return with_flash(self.runtime, RedirectResponse(path, 303), Flash(tone, text))


def with_flash(runtime: Runtime, response: Response, flash: Flash) -> Response:
    sealed = runtime.keyring.seal(b"flash", Flash(flash.tone, flash.text[:700]))  # A cookie holds 4 KB.
    response.set_cookie(FLASH_COOKIE, sealed, 60, httponly=True)
    return response


def is_from_script(request: Request) -> bool:
    """A refresh, a preview or an upload. Nobody sees the page that it gets."""
    return "x-requested-with" in request.headers


def came_from(request: Request) -> str:
    """The console's page that held the form or the link, or "" if that is not known."""
    _, slash, path = request.headers.get("referer", "").partition("://")[2].partition("/")
    return own_page(slash + path)


def own_page(path: str) -> str:
    return path if path == "/" or path.startswith("/console/") else ""
