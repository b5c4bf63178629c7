"""Signing in and out, and what may be fetched without doing so."""

from functools import partial

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tidings import web
from tidings.api.http.routing import MB
from tidings.console import forms, sessions
from tidings.console.page_call import Flash, PageCall, own_page, with_flash
from tidings.console.routing import Pages, sign_in_page
from tidings.model.keys import ApiKey
from tidings.model.parsing import decode
from tidings.model.problems import Problem, Unauthorized
from tidings.operations import operators
from tidings.runtime.runtime import Runtime
from tidings.store.queries import forms as stored_forms
from tidings.store.queries import keys
from tidings.store.queries.forms import Form

pages = Pages()


def open_routes(runtime: Runtime) -> list[Route]:
    return [
        Route("/console/sign-in", partial(_show_form, runtime)),
        Route("/console/sign-in", partial(_sign_in, runtime), methods=["POST"]),
        Route("/console/static/{name}", _static),
    ]


@pages("POST /console/sign-out")
async def sign_out(call: PageCall) -> Response:
    response = RedirectResponse("/console/sign-in", 303)
    await sessions.end(call.runtime, response, call.session)
    return response


async def _show_form(runtime: Runtime, request: Request) -> Response:
    query, error = request.query_params, None
    if ticket := query.get("ticket"):
        try:
            return await _begin_by_ticket(runtime, request, ticket)
        except Problem as problem:
            error = problem.detail
    elif query.get("late"):
        error = "Your session had ended, so nothing was done. Sign in, and try again."
    return sign_in_page(runtime, 200, error, query.get("next", ""))


async def _begin_by_ticket(runtime: Runtime, request: Request, ticket: str) -> Response:
    if not (key_id := sessions.key_of_ticket(runtime, ticket)):
        raise Unauthorized("This link has expired. Sign in with a key.")
    response = RedirectResponse("/", 303)
    await sessions.begin(runtime, request, response, key_id)
    return response


async def _sign_in(runtime: Runtime, request: Request) -> Response:
    form, draft = dict[str, str](), forms.issued_id(runtime, request) or ""
    try:
        sessions.check_same_site(request)
        form = await forms.read(request, forms.MAX_FORM if draft else MB)
        # A provider cannot carry what was typed. So its writer signs in from another tab, and then posts no key.
        is_signed_in = bool(draft) and "key" not in form
        key = await (_key_of_session(runtime, request) if is_signed_in else _key_of(runtime, form.get("key", "")))
        response = RedirectResponse(own_page(form.get("next", "")) or "/", 303)
        if draft:
            typed = Form(key_id=key.id, id=draft, fields=decode(form.get("typed", "").encode(), dict[str, str]))
            await runtime.db.write(lambda tx: stored_forms.keep(tx, typed))
            with_flash(runtime, response, Flash("warn", "Here is what you typed. Nothing has been saved or sent yet."))
        if is_signed_in:
            return response
        await sessions.begin(runtime, request, response, key.id)
    except Problem as problem:
        return sign_in_page(runtime, problem.status, problem.detail, form.get("next", ""), draft, form.get("typed", ""))
    await operators.record(runtime, key, "console", "sign_in")
    return response


async def _key_of(runtime: Runtime, typed: str) -> ApiKey:
    if key := await runtime.db.read(lambda tx: keys.find(tx, typed.strip())):
        return key
    raise Unauthorized("This key is unknown or revoked. Check that you copied all of it.")


async def _key_of_session(runtime: Runtime, request: Request) -> ApiKey:
    if session := await sessions.find(runtime, request):
        return session.key
    raise Unauthorized("You are not signed in yet. Do that first, and then continue here.")


async def _static(request: Request) -> Response:
    return web.static_file(request, request.path_params["name"])
