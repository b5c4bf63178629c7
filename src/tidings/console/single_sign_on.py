"""Signing in by OpenID Connect: to the provider, and back.

What the way back must match is sealed in a cookie, so any node can finish a sign-in, and only in the browser that
began it. Each attempt has a cookie of its own, since several tabs may ask at once.
"""

import secrets
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tidings.api.http.errors import as_problem
from tidings.console import sessions
from tidings.console.page_call import own_page
from tidings.console.routing import OIDC_PATH, sign_in_page
from tidings.model.problems import NotFound, Unauthorized
from tidings.model.time import MINUTE, SECOND, Instant
from tidings.operations import operators, staff
from tidings.runtime.runtime import Runtime

if TYPE_CHECKING:
    from tidings.console.openid import OpenIdProvider

CALLBACK = f"{OIDC_PATH}/callback"
PATIENCE = 15 * MINUTE
LONGEST_NEXT = 1000  # A cookie holds 4 KB.

Step = Callable[[Runtime, "OpenIdProvider", Request], Awaitable[Response]]


class Attempt(Struct, array_like=True):
    state: str
    nonce: str
    verifier: str  # For PKCE.
    next: str
    expires_at: Instant


def open_routes(runtime: Runtime) -> list[Route]:
    return [Route(OIDC_PATH, partial(_serve, runtime, _leave)), Route(CALLBACK, partial(_serve, runtime, _return))]


async def _serve(runtime: Runtime, step: Step, request: Request) -> Response:
    try:
        if (settings := runtime.settings.sign_in) is None:
            raise NotFound("Single sign-on is not set up. Sign in with a key, or add `[sign_in]` to the configuration.")
        from tidings.console.openid import discover  # Only with the extra.

        return await step(runtime, await discover(settings, runtime.settings.console_url + CALLBACK), request)
    except Exception as error:
        problem = as_problem(error)
        return sign_in_page(runtime, problem.status, problem.detail)


async def _leave(runtime: Runtime, provider: "OpenIdProvider", request: Request) -> Response:
    state, nonce, verifier = (secrets.token_urlsafe(32) for _ in range(3))
    next = own_page(request.query_params.get("next", ""))
    attempt = Attempt(state, nonce, verifier, next if len(next) <= LONGEST_NEXT else "", runtime.clock.now() + PATIENCE)
    response = RedirectResponse(await provider.authorization_url(state, nonce, verifier), 303)
    sealed, secure = runtime.keyring.seal(b"sign-in", attempt), runtime.settings.console_url.startswith("https:")
    response.set_cookie(_cookie(state), sealed, PATIENCE // SECOND, path=CALLBACK, httponly=True, secure=secure)
    return response


async def _return(runtime: Runtime, provider: "OpenIdProvider", request: Request) -> Response:
    query, state = request.query_params, request.query_params.get("state", "")
    attempt = runtime.keyring.unseal(b"sign-in", request.cookies.get(_cookie(state), ""), Attempt)
    if attempt is None or attempt.state != state or attempt.expires_at <= runtime.clock.now():
        raise Unauthorized("This sign-in was not begun in this browser, is over, or took too long. Sign in again.")
    if "code" not in query:
        why = query.get("error_description") or query.get("error") or "it gave no reason"
        raise Unauthorized(f"The provider did not sign you in: {why[:200]}")
    claims = await provider.claims(query["code"], attempt.nonce, attempt.verifier)
    key = await staff.admit(runtime, provider.settings, claims)
    response = RedirectResponse(attempt.next or "/", 303)
    await sessions.begin_for_staff(runtime, response, key.id)
    response.delete_cookie(_cookie(state), path=CALLBACK)
    await operators.record(runtime, key, "console", "sign_in")
    return response


def _cookie(state: str) -> str:
    return f"tidings_sign_in_{state[:8]}"
