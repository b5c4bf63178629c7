"""A shop that signs people in with a mailed code, tells them of their orders, and shows the bell."""

import os
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from html import escape

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from tidings import AsyncClient
from tidings.client import Invalid

CODE_SECONDS = 300

# A real shop keeps these in its database.
codes: dict[str, tuple[str, float]] = {}  # By email address: the code, and when it runs out.
customers: dict[str, str] = {}  # From email address to user id.
sessions: dict[str, str] = {}  # From cookie to user id.


async def home(request: Request) -> Response:
    if request.cookies.get("session") not in sessions:
        return page(form("/login", '<label>Email <input name="email" type="email" required></label>', "Mail me a code"))
    return page(
        f'<script type="module" src="{escape(os.environ["TIDINGS_URL"])}/tidings-inbox.js"></script>'
        '<tidings-inbox token-url="/inbox-token" style="float: right"></tidings-inbox>'
        + form("/orders", "<p>One teapot, in blue.</p>", "Buy it")
    )


async def mail_code(request: Request) -> Response:
    email, code = str((await request.form()).get("email", "")).lower(), f"{secrets.randbelow(10**6):06}"
    try:  # `to` needs no user, and nobody is one until they have shown that the address is theirs.
        await request.state.tidings.send(to={"email": email}, template="login-code", data={"code": code})
    except Invalid as problem:
        raise HTTPException(422, problem.detail) from None
    codes[email] = code, time.monotonic() + CODE_SECONDS
    fields = f'<input type="hidden" name="email" value="{escape(email)}"><label>Code <input name="code"></label>'
    return page(form("/session", fields, "Sign in"))


async def sign_in(request: Request) -> Response:
    given = await request.form()
    email = str(given.get("email"))
    code, good_until = codes.pop(email, ("", 0))  # One guess for each code.
    if time.monotonic() > good_until or given.get("code") != code:
        raise HTTPException(403, "That code is wrong or too old. Ask for a new one.")
    user, session = customers.setdefault(email, secrets.token_hex(8)), secrets.token_urlsafe()
    await request.state.tidings.put_user(user, email=email)
    sessions[session] = user
    response = RedirectResponse("/", 303)
    response.set_cookie("session", session, httponly=True)
    return response


async def buy(request: Request) -> Response:
    order = secrets.token_hex(4)
    await request.state.tidings.send(
        user=signed_in(request),
        template="order-shipped",
        data={"order": order, "product": "teapot"},
        idempotency_key=f"order-{order}-shipped",  # However often this runs, they hear of it once.
    )
    return RedirectResponse("/", 303)


async def inbox_token(request: Request) -> Response:
    """The browser gets a token for its own user's inbox, and never the API key."""
    return JSONResponse({"token": await request.state.tidings.create_user_token(signed_in(request))})


def signed_in(request: Request) -> str:
    if user := sessions.get(request.cookies.get("session", "")):
        return user
    raise HTTPException(401, "Sign in first.")


def form(action: str, fields: str, button: str) -> str:
    return f'<form method="post" action="{action}">{fields} <button>{button}</button></form>'


def page(body: str) -> Response:
    style = "max-width: 32rem; margin: 3rem auto; font-family: system-ui"
    return HTMLResponse(f'<!doctype html><title>The Tea Shop</title><body style="{style}"><h1>The Tea Shop</h1>{body}')


@asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[dict[str, AsyncClient]]:
    async with AsyncClient() as tidings:  # From TIDINGS_URL and TIDINGS_API_KEY.
        yield {"tidings": tidings}


app = Starlette(
    lifespan=lifespan,
    routes=[
        Route("/", home),
        Route("/login", mail_code, methods=["POST"]),
        Route("/session", sign_in, methods=["POST"]),
        Route("/orders", buy, methods=["POST"]),
        Route("/inbox-token", inbox_token),
    ],
)
