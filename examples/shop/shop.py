"""A shop that signs people in with a mailed code, tells them of their orders, and shows the bell."""

import logging
import os
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from html import escape

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from tidings import AsyncClient
from tidings.client import Invalid, Problem

CODE_SECONDS = 300
GUESSES = 3

BACK = '<p><a href="/">Back to the shop</a></p>'
HEAD = """<!doctype html><html lang="en"><title>The Tea Shop</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
  :root { color-scheme: light dark; }
  body { max-width: 32rem; margin: 3rem auto; padding: 0 1rem; font-family: system-ui; background: Canvas; }
  form { margin: 1rem 0; }
  input, button { margin: .25rem 0; padding: .5rem; font: inherit; }
</style>"""


@dataclass
class Code:
    digits: str
    good_until: float
    guesses_left: int = GUESSES


# A real shop keeps these in its database, and limits how often one visitor may ask for a code.
codes: dict[str, Code] = {}  # By email address.
waiting: dict[str, str] = {}  # From cookie to the email address that it has asked a code for.
customers: dict[str, str] = {}  # From email address to user id.
sessions: dict[str, str] = {}  # From cookie to user id.


async def home(request: Request) -> Response:
    """Each form that succeeds leads back here, so that Reload and Back send nothing twice."""
    if cookie(request) in sessions:
        return page(shop_window())
    if email := waiting.get(cookie(request)):
        return page(code_form(email))
    return page(email_form())


async def mail_code(request: Request) -> Response:
    email = str((await request.form()).get("email", "")).strip().lower()
    # Asking twice mails the same code, so it does not matter which mail is opened.
    code = codes[email] = live_code(email) or Code(f"{secrets.randbelow(10**6):06}", 0)
    code.good_until = time.monotonic() + CODE_SECONDS
    try:  # `to` needs no user, and nobody is one until they have shown that the address is theirs.
        await request.state.tidings.send(to={"email": email}, template="login-code", data={"code": code.digits})
    except Invalid:
        codes.pop(email, None)
        return page(alert("We cannot send mail to that address. Please check it.") + email_form(email), 422)
    session = secrets.token_urlsafe()
    waiting[session] = email
    response = RedirectResponse("/", 303)
    response.set_cookie("session", session, httponly=True)
    return response


async def sign_in(request: Request) -> Response:
    typed = "".join(str((await request.form()).get("code", "")).split())  # Codes are often pasted with spaces.
    email = waiting.get(cookie(request), "")
    if (code := live_code(email)) and typed == code.digits:
        user = customers.setdefault(email, secrets.token_hex(8))
        await request.state.tidings.put_user(user, email=email)  # First, so that a failure does not use the code up.
        sessions[cookie(request)] = user
        codes.pop(email, None)
    elif code:
        code.guesses_left -= 1
    return RedirectResponse("/", 303)


async def sign_out(request: Request) -> Response:
    waiting.pop(cookie(request), None)
    if user := sessions.pop(cookie(request), None):
        with suppress(Problem):  # They are signed out anyway, and the tokens expire within the hour.
            await request.state.tidings.revoke_user_tokens(user)  # This empties the bell in their other tabs.
    return RedirectResponse("/", 303)


async def buy(request: Request) -> Response:
    order = str((await request.form()).get("order", ""))  # From the form, so that a double click is one order.
    user = signed_in(request)
    await request.state.tidings.send(
        user=user,
        workflow="order-shipped",  # The bell at once, and a mail only if they do not look.
        data={"order": order, "product": "teapot"},
        idempotency_key=f"{user}-order-{order}-shipped",  # However often this runs, they hear of it once.
    )
    return RedirectResponse("/", 303)


async def inbox_token(request: Request) -> Response:
    """The browser gets a token for its own user's inbox, and never the API key."""
    return JSONResponse({"token": await request.state.tidings.create_user_token(signed_in(request))})


async def refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return page(alert(error.detail) + BACK, error.status_code)


async def tidings_failed(request: Request, error: Exception) -> Response:
    """The cause is for the shop's owner, and not for the customer."""
    logging.getLogger("shop").error("Tidings failed: %s", error)
    return page(alert("We could not finish that. Please try again in a minute.") + BACK, 503)


def cookie(request: Request) -> str:
    return request.cookies.get("session", "")


def signed_in(request: Request) -> str:
    if user := sessions.get(cookie(request)):
        return user
    raise HTTPException(401, "Sign in first.")


def live_code(email: str) -> Code | None:
    code = codes.get(email)
    return code if code and code.guesses_left and time.monotonic() < code.good_until else None


def shop_window() -> str:
    return (
        f'<script type="module" src="{escape(os.environ["TIDINGS_URL"])}/tidings-inbox.js"></script>'
        '<tidings-inbox token-url="/inbox-token" style="float: right"></tidings-inbox>'
        + form("/orders", "<p>One teapot, in blue.</p>" + hidden("order", secrets.token_hex(4)), "Buy it")
        + form("/logout", "", "Sign out")
    )


def email_form(email: str = "") -> str:
    field = f'<label>Email <input name="email" type="email" value="{escape(email)}" required></label>'
    return form("/login", field, "Mail me a code")


def code_form(email: str) -> str:
    ways_on = form("/login", hidden("email", email), "Mail it again") + form("/logout", "", "Use another address")
    if not (code := live_code(email)):
        return alert("That code no longer works. Ask for a new one.") + email_form(email)
    wrong = alert(f"That code was wrong. Tries left: {code.guesses_left}.") if code.guesses_left < GUESSES else ""
    field = '<label>Code <input name="code" inputmode="numeric" autocomplete="one-time-code" required></label>'
    return f"<p>We are mailing a code to {escape(email)}.</p>" + wrong + form("/session", field, "Sign in") + ways_on


def form(action: str, fields: str, button: str) -> str:
    return f'<form method="post" action="{action}">{fields} <button>{button}</button></form>'


def hidden(name: str, value: str) -> str:
    return f'<input type="hidden" name="{name}" value="{escape(value)}">'


def alert(text: str) -> str:
    return f'<p role="alert"><strong>{escape(text)}</strong></p>'


def page(body: str, status: int = 200) -> Response:
    return HTMLResponse(f"{HEAD}<main><h1>The Tea Shop</h1>{body}</main>", status, {"Cache-Control": "no-store"})


@asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[dict[str, AsyncClient]]:
    async with AsyncClient() as tidings:  # From TIDINGS_URL and TIDINGS_API_KEY.
        yield {"tidings": tidings}


app = Starlette(
    lifespan=lifespan,
    exception_handlers={HTTPException: refused, Problem: tidings_failed},
    routes=[
        Route("/", home),
        Route("/login", mail_code, methods=["POST"]),
        Route("/session", sign_in, methods=["POST"]),
        Route("/logout", sign_out, methods=["POST"]),
        Route("/orders", buy, methods=["POST"]),
        Route("/inbox-token", inbox_token),
    ],
)
