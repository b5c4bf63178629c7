"""Access tokens for a Google service account: fetched once for all callers, and renewed ahead of time."""

import asyncio
from collections import deque
from typing import Annotated
from urllib.parse import urlencode

import jwt
import msgspec
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from tidings.config.settings import Url
from tidings.model.messages import Outcome
from tidings.model.problems import Invalid
from tidings.model.time import HOUR, MINUTE, SECOND, Clock, Instant
from tidings.providers.keys import load_pem
from tidings.providers.replies import sort_status
from tidings.providers.transport import Transport

_GRANT = "urn:ietf:params:oauth:grant-type:jwt-bearer"
_FORM = {"content-type": "application/x-www-form-urlencoded"}
_RENEW_AHEAD = 5 * MINUTE
_SPENT_AHEAD = 30 * SECOND  # It has to outlast the call that carries it.


class ServiceAccount(msgspec.Struct):
    project_id: str
    client_email: str
    private_key: str
    private_key_id: str | None = None
    token_uri: Url = "https://oauth2.googleapis.com/token"


class _Grant(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(min_length=1)]
    expires_in: int = HOUR // SECOND


def parse_service_account(text: str) -> ServiceAccount:
    try:
        return msgspec.json.decode(text, type=ServiceAccount)
    except msgspec.DecodeError as error:
        raise Invalid(
            f"This is not a service account's key ({error}). Use the JSON file from Firebase's "
            "Project settings, Service accounts; not the app's google-services.json."
        ) from None


class AccessTokens:
    def __init__(self, account: ServiceAccount, scope: str, transport: Transport, clock: Clock) -> None:
        key = load_pem(account.private_key)
        if not isinstance(key, RSAPrivateKey):
            raise Invalid("The service account's `private_key` is damaged. Download a new key.")
        self._account, self._key, self._scope = account, key, scope
        self._transport, self._clock = transport, clock
        self._expires_at: Instant = 0
        self._fetching: asyncio.Task[str | Outcome] | None = None
        self.recent: deque[str] = deque(maxlen=3)  # Newest last. Calls in flight may carry an older one.

    async def get(self) -> str | Outcome:
        """A token, or why a message cannot be sent for want of one."""
        left = self._expires_at - self._clock.now()
        if left > _RENEW_AHEAD:
            return self.recent[-1]
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch())
        return self.recent[-1] if left > _SPENT_AHEAD else await asyncio.shield(self._fetching)

    def refused(self, token: str) -> None:
        if token == self.recent[-1]:
            self._expires_at = 0

    async def close(self) -> None:
        if self._fetching:
            self._fetching.cancel()
            await asyncio.wait([self._fetching])

    async def _fetch(self) -> str | Outcome:
        now = self._clock.now()
        form = urlencode({"grant_type": _GRANT, "assertion": self._assertion(now)})
        reply = await self._transport.post(self._account.token_uri, _FORM, form.encode())
        if isinstance(reply, Outcome):
            return Outcome("unreachable", f"Google gave no access token. {reply.detail}")
        if reply.ok and (grant := reply.json(_Grant)):
            self.recent.append(grant.access_token)
            self._expires_at = now + grant.expires_in * SECOND
            return grant.access_token
        if sort_status(reply.status) in ("rejected", "misconfigured"):
            fix = "Google refused the service account. Check its key, and this machine's clock."
            return reply.outcome(now, "misconfigured", f"{fix} {reply.text}")
        # The body is not quoted: one that we failed to read may still hold a token.
        return reply.outcome(now, "unreachable", "Google gave no access token.")

    def _assertion(self, now: Instant) -> str:
        account = self._account
        claims = {
            "iss": account.client_email,
            "aud": account.token_uri,
            "scope": self._scope,
            "iat": now // SECOND,
            "exp": (now + HOUR) // SECOND,
        }
        headers = {"kid": account.private_key_id} if account.private_key_id else None
        return jwt.encode(claims, self._key, "RS256", headers)
