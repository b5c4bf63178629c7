"""Talks to an OpenID provider, through Authlib: the authorization code flow, with PKCE."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
import msgspec
import structlog
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import StarletteIntegration, StarletteOAuth2App
from cachetools import TTLCache

from tidings.config.settings import SignIn
from tidings.model.problems import Unauthorized, Unavailable

log = structlog.get_logger()

TIMEOUT_SECONDS = 10
REMEMBERED_SECONDS = 600  # A provider's addresses and keys. A token with a new key makes Authlib ask sooner.

_discovered: "TTLCache[bytes, OpenIdProvider]" = TTLCache(maxsize=4, ttl=REMEMBERED_SECONDS)


class OpenIdProvider:
    def __init__(self, settings: SignIn, callback: str, app: StarletteOAuth2App) -> None:
        self.settings, self._callback, self._app = settings, callback, app

    async def authorization_url(self, state: str, nonce: str, verifier: str) -> str:
        scopes = self.settings.scopes
        if scopes is None:  # Some providers name no groups unless asked, and others refuse a scope that they lack.
            scopes = ["profile", "email", *{"groups"} & set(self._app.server_metadata.get("scopes_supported", ()))]
        scope = " ".join(dict.fromkeys(["openid", *scopes]))
        asked = await self._app.create_authorization_url(
            self._callback, scope=scope, state=state, nonce=nonce, code_verifier=verifier
        )
        return str(asked["url"])

    async def claims(self, code: str, nonce: str, verifier: str) -> dict[str, Any]:
        """What the provider says of the person, once its token's signature, issuer, audience, time and nonce hold."""
        app = self._app
        with _explained(self.settings):
            token = await app.fetch_access_token(self._callback, code=code, code_verifier=verifier)
            if (claims := await app.parse_id_token(token, nonce)) is None:
                raise Unauthorized("The provider gave no ID token. Allow this client the scope `openid` there.")
            if {"name", self.settings.groups_claim} <= claims.keys() or "userinfo_endpoint" not in app.server_metadata:
                return dict(claims)
            # Given the token's claims, Authlib checks that the answer is about the same person.
            return {**await app.userinfo(token={**token, "userinfo": claims}), **claims}


async def discover(settings: SignIn, callback: str) -> OpenIdProvider:
    key = msgspec.json.encode((settings, callback))
    if known := _discovered.get(key):
        return known
    issuer, trust = settings.issuer.rstrip("/"), await asyncio.to_thread(httpx2.create_ssl_context)
    app = StarletteOAuth2App(
        StarletteIntegration("tidings"),
        client_id=settings.client_id,
        client_secret=settings.client_secret,
        server_metadata_url=f"{issuer}/.well-known/openid-configuration",
        client_kwargs={"code_challenge_method": "S256", "timeout": TIMEOUT_SECONDS, "verify": trust},
    )
    with _explained(settings):
        stated = str((await app.load_server_metadata()).get("issuer"))
    if stated.rstrip("/") != issuer:
        raise Unavailable(f"The provider calls itself {stated[:200]}. If that is right, put it in `sign_in.issuer`.")
    _discovered[key] = provider = OpenIdProvider(settings, callback, app)
    return provider


@contextmanager
def _explained(settings: SignIn) -> Iterator[None]:
    try:
        yield
    except AuthlibBaseError as error:
        cause = str(error)[:300].rstrip(":. ")
        log.warning("sign_in_refused", cause=cause)
        fix = "Check `sign_in.client_id` and `client_secret`." if error.error == "invalid_client" else "Sign in again."
        raise Unauthorized(f"The sign-in could not be verified ({cause}). {fix}") from None
    except (httpx2.HTTPError, ValueError) as error:  # A reply that is not JSON is a ValueError.
        log.warning("sign_in_provider_unavailable", cause=type(error).__name__)
        raise Unavailable(
            f"{settings.issuer} did not answer as an OpenID provider does ({type(error).__name__}). "
            "Try again, or check `sign_in.issuer`. A key still signs in."
        ) from None
