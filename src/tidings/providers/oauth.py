"""OAuth 2 access tokens: fetched once for all callers, and renewed ahead of time."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Annotated, NamedTuple
from urllib.parse import urlencode

import msgspec

from tidings.model.messages import Outcome
from tidings.model.time import HOUR, MINUTE, SECOND, Clock, Instant
from tidings.providers.http.replies import sort_status
from tidings.providers.http.transport import Transport

_FORM = {"content-type": "application/x-www-form-urlencoded"}
_RENEW_AHEAD = 5 * MINUTE
_SPENT_AHEAD = 30 * SECOND  # It has to outlast the call that carries it.


class Grant(NamedTuple):
    """How to ask for a token."""

    issuer: str  # Its name, for messages.
    url: str
    form: Callable[[Instant], dict[str, str]]
    if_refused: str  # What was refused, and the fix.


class _Issued(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(min_length=1)]
    expires_in: int = HOUR // SECOND
    refresh_token: str | None = None


class AccessTokens:
    def __init__(self, grant: Grant, transport: Transport, clock: Clock) -> None:
        self._grant, self._transport, self._clock = grant, transport, clock
        self._expires_at: Instant = 0
        self._fetching: asyncio.Task[str | Outcome] | None = None
        self._replaced: dict[str, str] = {}  # An issuer may hand out a new refresh token with each access token.
        self._recent: deque[str] = deque(maxlen=3)  # Newest last. Calls in flight may carry an older one.

    @property
    def secrets(self) -> list[str]:
        return [*self._recent, *self._replaced.values()]

    @property
    def good_until(self) -> Instant:
        """Of the newest token."""
        return self._expires_at - _SPENT_AHEAD

    async def get(self) -> str | Outcome:
        """A token, or why a message cannot be sent for want of one."""
        left = self._expires_at - self._clock.now()
        if left > _RENEW_AHEAD:
            return self._recent[-1]
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch())
        return self._recent[-1] if left > _SPENT_AHEAD else await asyncio.shield(self._fetching)

    def refused(self, token: str) -> None:
        if token == self._recent[-1]:
            self._expires_at = 0

    async def close(self) -> None:
        if self._fetching:
            self._fetching.cancel()
            await asyncio.wait([self._fetching])

    async def _fetch(self) -> str | Outcome:
        grant, now = self._grant, self._clock.now()
        reply = await self._transport.post(grant.url, _FORM, urlencode(grant.form(now) | self._replaced).encode())
        if isinstance(reply, Outcome):
            return Outcome("unreachable", f"{grant.issuer} gave no access token. {reply.detail}")
        if reply.ok and (issued := reply.json(_Issued)):
            self._recent.append(issued.access_token)
            self._expires_at = now + issued.expires_in * SECOND
            if issued.refresh_token:
                self._replaced = {"refresh_token": issued.refresh_token}
            return issued.access_token
        if sort_status(reply.status) in ("rejected", "misconfigured"):
            return reply.outcome(now, "misconfigured", f"{grant.issuer} refused {grant.if_refused} {reply.text}")
        # The body is not quoted: one that we failed to read may still hold a token.
        return reply.outcome(now, "unreachable", f"{grant.issuer} gave no access token.")
