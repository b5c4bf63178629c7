"""Signing in and out, and what may be fetched without doing so."""

from functools import partial

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tidings import web
from tidings.api.forms import read_form
from tidings.api.routing import MB
from tidings.console import display, sessions
from tidings.console.routing import Pages
from tidings.console.visit import Visit
from tidings.model.problems import Problem, Unauthorized
from tidings.pipeline.core import Core
from tidings.pipeline.operating import operators
from tidings.store import keys

pages = Pages()


def open_routes(core: Core) -> list[Route]:
    return [
        Route("/console/sign-in", partial(_show_form, core)),
        Route("/console/sign-in", partial(_sign_in, core), methods=["POST"]),
        Route("/console/static/{name}", _static),
    ]


@pages("POST /console/sign-out")
async def sign_out(visit: Visit) -> Response:
    response = RedirectResponse("/console/sign-in", 303)
    await sessions.end(visit.core, response, visit.session)
    return response


async def _show_form(core: Core, request: Request) -> Response:
    ticket = request.query_params.get("ticket")
    if ticket and (key_id := sessions.key_of_ticket(core, ticket)):
        response = RedirectResponse("/", 303)
        await sessions.begin(core, request, response, key_id)
        return response
    error = ticket and "This link has expired. Sign in with a key."
    return display.render("sign_in", error=error, next=request.query_params.get("next", ""))


async def _sign_in(core: Core, request: Request) -> Response:
    wanted = ""
    try:
        sessions.check_same_site(request)
        form = await read_form(request, MB)
        wanted, token = str(form.get("next", "")), str(form.get("key", "")).strip()
        if (key := await core.db.read(lambda tx: keys.find(tx, token))) is None:
            raise Unauthorized("This key is unknown or revoked. Check that you copied all of it.")
        response = RedirectResponse(wanted if wanted.startswith("/console/") else "/", 303)
        await sessions.begin(core, request, response, key.id)
    except Problem as problem:
        return display.render("sign_in", problem.status, error=problem.detail, next=wanted)
    await operators.record(core, key, "console", "sign_in", "")
    return response


async def _static(request: Request) -> Response:
    return web.static_file(request, request.path_params["name"])
