"""Declares the console's pages. Every one needs a session, and every POST its CSRF token."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar
from urllib.parse import urlencode

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tidings.api.errors import as_problem
from tidings.api.forms import read_form
from tidings.api.routing import MB
from tidings.console import display, sessions
from tidings.console.visit import Visit
from tidings.model.parsing import holds_nul
from tidings.service import Service

Handler = Callable[..., Awaitable[Response]]
H = TypeVar("H", bound=Handler)

MAX_FORM = 16 * MB  # The largest template, percent-encoded.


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
    visit = None
    try:
        if (session := await sessions.find(service.core, request)) is None:
            return _to_sign_in(request)
        visit = Visit(request, service, service.core, session.key, session, FormData())
        if any("\0" in value for value in (*request.path_params.values(), *request.query_params.values())):
            raise holds_nul("address")
        if request.method == "POST":
            await _read_post(visit)
        return await handler(visit, **request.path_params)
    except Exception as error:
        problem = as_problem(error)
        if visit:
            return visit.page("problem", problem.status, problem=problem.document())
        return display.render("sign_in", problem.status, error=problem.detail, next="")


async def _read_post(visit: Visit) -> None:
    """An upload is streamed by its handler, and so carries its token in a header."""
    sessions.check_same_site(visit.request)
    if (token := visit.request.headers.get("x-csrf-token")) is None:
        visit.form = await read_form(visit.request, MAX_FORM)
    sessions.check_csrf(visit.session, token or visit.field("csrf"))


def _to_sign_in(request: Request) -> Response:
    here = request.scope["raw_path"].decode("latin-1") + (f"?{request.url.query}" if request.url.query else "")
    query = f"?{urlencode({'next': here})}" if request.method == "GET" and here != "/" else ""
    return RedirectResponse(f"/console/sign-in{query}", 303)
