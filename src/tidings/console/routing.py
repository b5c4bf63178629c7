"""Declares the console's pages. Every one needs a session, and every POST its CSRF token."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar
from urllib.parse import urlencode

import msgspec
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tidings.api.http.errors import as_problem
from tidings.console import display, forms, sessions
from tidings.console.page_call import PageCall, came_from, is_from_script
from tidings.model.parsing import holds_nul
from tidings.model.problems import Forbidden, Problem
from tidings.runtime.runtime import Runtime
from tidings.service import Service

Handler = Callable[..., Awaitable[Response]]
H = TypeVar("H", bound=Handler)

OIDC_PATH = "/console/sign-in/oidc"


class Pages:
    def __init__(self) -> None:
        self._handlers: list[tuple[str, str, Handler]] = []

    def __call__(self, route: str) -> Callable[[H], H]:
        method, path = route.split()

        def register(handler: H) -> H:
            self._handlers.append((method, path, handler))
            return handler

        return register

    def routes(self, service: Service) -> list[Route]:
        return [Route(path, partial(_serve, service, each), methods=[method]) for method, path, each in self._handlers]


async def _serve(service: Service, handler: Handler, request: Request) -> Response:
    call = None
    try:
        if (session := await sessions.find(service.runtime, request)) is None:
            return await _without_session(service.runtime, request)
        call = PageCall(request, service, service.runtime, session.key, session, {})
        if any("\0" in value for value in (*request.path_params.values(), *request.query_params.values())):
            raise holds_nul("address")
        if request.method == "POST" and not await _read_post(call):
            return _from_earlier_session(call)
        return await handler(call, **request.path_params)
    except Exception as error:
        problem = as_problem(error)
        return _refusal(call, problem) if call else sign_in_page(service.runtime, problem.status, problem.detail)


def sign_in_page(
    runtime: Runtime, status: int, error: str | None, next: str = "", draft: str = "", typed: str = ""
) -> Response:
    """`typed` is a form that was posted too late, as JSON. Signing in keeps it under the id `draft`."""
    settings = runtime.settings
    oidc_url = settings.sign_in and f"{settings.console_url}{OIDC_PATH}?{urlencode({'next': '' if draft else next})}"
    return display.render("sign_in", status, error=error, next=next, draft=draft, typed=typed, oidc_url=oidc_url)


async def _read_post(call: PageCall) -> bool:
    """Whether it has this session's token. An upload is streamed by its handler, and so carries that in a header."""
    sessions.check_same_site(call.request)
    if (token := call.request.headers.get("x-csrf-token")) is None:
        call.form = await forms.read(call.request)
    return sessions.is_own_token(call.session, token or call.field("csrf"))


def _refusal(call: PageCall, problem: Problem) -> Response:
    request, back = call.request, came_from(call.request)
    if request.method == "POST" and back and not is_from_script(request):
        return call.done(back, problem.detail, "bad")
    return call.page("problem", problem.status, problem=problem.document(), back=back)


async def _without_session(runtime: Runtime, request: Request) -> Response:
    if is_from_script(request):
        return sign_in_page(runtime, 401, "Your session has ended. Reload the page, sign in and try again.")
    if request.method != "POST":
        here = request.scope["raw_path"].decode("latin-1") + (f"?{request.url.query}" if request.url.query else "")
        return _to_sign_in(next=here) if here != "/" else _to_sign_in()
    if draft := forms.issued_id(runtime, request):
        return _carrying(runtime, request, 401, draft, await forms.read(request))
    if request.url.path == "/console/sign-out":
        return _to_sign_in()
    return _to_sign_in(next=came_from(request), late="yes")


def _from_earlier_session(call: PageCall) -> Response:
    if draft := forms.issued_id(call.runtime, call.request):
        return _carrying(call.runtime, call.request, 403, draft, call.form)
    raise Forbidden("That page was from an earlier session, so nothing was done. Try again.")


def _carrying(runtime: Runtime, request: Request, status: int, draft: str, fields: dict[str, str]) -> Response:
    error = "Your session had ended, so nothing was done. Sign in to get back what you typed."
    typed = msgspec.json.encode(forms.typed(fields)).decode()
    return sign_in_page(runtime, status, error, f"{request.url.path}?draft={draft}", draft, typed)


def _to_sign_in(**query: str) -> Response:
    return RedirectResponse(f"/console/sign-in?{urlencode(query)}".removesuffix("?"), 303)
