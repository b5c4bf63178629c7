"""Who is signed in. Sessions live in the store, so they work on every node and end with their key."""

import hmac
import secrets

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from tidings.model.keys import ApiKey
from tidings.model.problems import Forbidden
from tidings.model.time import HOUR, SECOND, Instant
from tidings.runtime.runtime import Runtime
from tidings.store.queries import operators

COOKIE = "tidings_session"
LIFETIME = 12 * HOUR

_OF_STAFF = "oidc."  # Begins the cookie of one who signed in by OpenID Connect.


class Session(Struct):
    token: str
    key: ApiKey
    csrf: str


class Ticket(Struct, array_like=True):
    key_id: int
    expires_at: Instant


def sign_in_url(runtime: Runtime, key: ApiKey) -> str:
    """A link that opens the console signed in, for whoever started this process."""
    ticket = runtime.keyring.seal(b"console", Ticket(key.id, runtime.clock.now() + LIFETIME))
    return f"{runtime.settings.public_url}/console/sign-in?ticket={ticket}"


def key_of_ticket(runtime: Runtime, text: str) -> int | None:
    ticket = runtime.keyring.unseal(b"console", text, Ticket)
    return ticket.key_id if ticket and ticket.expires_at > runtime.clock.now() else None


async def find(runtime: Runtime, request: Request) -> Session | None:
    token = _token(runtime, request.cookies.get(COOKIE, ""))
    if token and (key := await runtime.db.read(lambda tx: operators.key_of_session(tx, token))):
        return Session(token, key, f"{runtime.keyring.hash(f'csrf {token}'):x}")
    return None


async def begin(runtime: Runtime, request: Request, response: Response, key_id: int) -> None:
    # TLS ends at a proxy, so only the browser's Origin tells which scheme it used.
    await _open(runtime, response, key_id, "", secure=request.headers.get("origin", "").startswith("https:"))


async def begin_for_staff(runtime: Runtime, response: Response, key_id: int) -> None:
    await _open(runtime, response, key_id, _OF_STAFF, secure=runtime.settings.console_url.startswith("https:"))


async def _open(runtime: Runtime, response: Response, key_id: int, prefix: str, *, secure: bool) -> None:
    cookie = prefix + secrets.token_urlsafe(32)
    token = _token(runtime, cookie)
    await runtime.db.write(lambda tx: operators.open_session(tx, token, key_id, tx.now + LIFETIME))
    response.set_cookie(COOKIE, cookie, LIFETIME // SECOND, httponly=True, secure=secure, samesite="lax")


def _token(runtime: Runtime, cookie: str) -> str:
    """For staff it takes in the settings that let them in, so that a change to those ends their sessions."""
    if not cookie.startswith(_OF_STAFF):
        return cookie
    sign_in = runtime.settings.sign_in
    terms = sign_in and (sign_in.issuer, sign_in.client_id, sign_in.groups_claim, sign_in.groups)
    return cookie + msgspec.json.encode(terms, order="sorted").decode()


async def end(runtime: Runtime, response: Response, session: Session) -> None:
    await runtime.db.write(lambda tx: operators.close_session(tx, session.token))
    response.delete_cookie(COOKIE)


def check_same_site(request: Request) -> None:
    """Also covers signing in, where there is no session to tie a token to."""
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise Forbidden("This form was sent from another site. Open the console and try again there.")


def is_own_token(session: Session, given: str) -> bool:
    return hmac.compare_digest(session.csrf.encode(), given.encode())
