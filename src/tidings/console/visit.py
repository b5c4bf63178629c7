"""One request to the console. It acts through the API's own handlers, so their rules and scopes hold here too."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar
from urllib.parse import urlencode

from msgspec import Struct
from starlette.datastructures import FormData
from starlette.responses import RedirectResponse, Response

from tidings.api.access import check_access
from tidings.api.app import ENDPOINTS
from tidings.api.paging import Paging
from tidings.api.routing import Call
from tidings.console import display
from tidings.console.sessions import Session
from tidings.pipeline.operating import operators
from tidings.providers.capture import Capture

P = ParamSpec("P")
T = TypeVar("T")

FLASH_COOKIE = "tidings_flash"

_ENDPOINTS = {endpoint.handler.__name__: endpoint for endpoint in ENDPOINTS}


class Flash(Struct, array_like=True):
    """What the next page says of the action that led to it."""

    tone: Literal["good", "bad"]
    text: str


@dataclass(slots=True)
class Visit(Call):
    session: Session
    form: FormData

    async def ask(
        self, handler: Callable[Concatenate[Call, P], Awaitable[T]], /, *args: P.args, **named: P.kwargs
    ) -> T:
        check_access(self.session.key, _ENDPOINTS[handler.__name__].access)
        return await handler(self, *args, **named)

    async def do(self, handler: Callable[Concatenate[Call, P], Awaitable[T]], /, *args: P.args, **named: P.kwargs) -> T:
        """Like `ask`, for what changes something and so is recorded. Give the arguments by name."""
        result = await self.ask(handler, *args, **named)
        name = handler.__name__
        await operators.record_call(self.core, self.session.key, "console", name, _ENDPOINTS[name].path, named, result)
        return result

    def may(self, handler_name: str) -> bool:
        return self.session.key.scope in _ENDPOINTS[handler_name].access

    def field(self, name: str) -> str:
        """Browsers send each line break as CRLF."""
        return str(self.form.get(name, "")).replace("\r\n", "\n")

    def param(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()

    def paging(self) -> Paging:
        return Paging(cursor=self.param("cursor") or None)

    def link(self, **changes: object) -> str:
        """This page with other parameters, from the start of its list unless a cursor is among them."""
        params = {**self.request.query_params, "cursor": None, **changes}
        return "?" + urlencode({name: value for name, value in params.items() if value})

    @property
    def captures(self) -> list[Capture]:
        return [provider for provider in self.core.providers.values() if isinstance(provider, Capture)]

    def page(self, template: str, /, status: int = 200, **values: Any) -> Response:
        sealed = self.request.cookies.get(FLASH_COOKIE, "")
        flash = self.core.keyring.unseal(b"flash", sealed, Flash)
        response = display.render(template, status, **{"visit": self, "flash": flash, **values})
        if sealed:
            response.delete_cookie(FLASH_COOKIE)
        return response

    def done(self, path: str, text: str, tone: Literal["good", "bad"] = "good") -> Response:
        response = RedirectResponse(path, 303)
        response.set_cookie(FLASH_COOKIE, self.core.keyring.seal(b"flash", Flash(tone, text[:500])), 60, httponly=True)
        return response
