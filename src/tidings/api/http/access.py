"""Who is calling, and whether they may."""

import asyncio
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from tidings.model.keys import ApiKey, Scope
from tidings.model.problems import Forbidden, Unauthorized, Unavailable
from tidings.model.time import SECOND, Instant
from tidings.recipients import tokens
from tidings.runtime.runtime import Runtime
from tidings.store.queries import keys
from tidings.store.queries.inbox import Box

Access = frozenset[Scope | Literal["user"]]

ANYONE: Access = frozenset()
SEND: Access = frozenset({"send", "admin"})
READ: Access = frozenset({"read", "support", "admin"})
EXPORT: Access = READ - {"support"}  # All that is held of a user, or a whole list of people.
SUPPORT: Access = frozenset({"support", "admin"})
CANCEL: Access = SEND | SUPPORT
ANY_KEY: Access = SEND | READ
ADMIN: Access = frozenset({"admin"})
USER: Access = frozenset({"user"})

KEY_MEMORY = SECOND  # So a key that another process revokes works for at most this much longer.
RENEW_WITHIN = 200  # Of its end, so that a crowd of single sends does not all go to the store at once.
USER_PREFIX = "tiu_"


class UserToken(Struct, array_like=True):
    user_id: str
    expires_at: Instant
    last_revoked: Instant = 0  # As it stood when this one was issued, so that no clock need be compared.
    tenant: str = ""

    @property
    def box(self) -> Box:
        return Box(self.user_id, self.tenant)


Caller = ApiKey | UserToken


def issue_user_token(runtime: Runtime, token: UserToken) -> str:
    return USER_PREFIX + runtime.keyring.seal(b"user", token)


class Gate:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._known: dict[str, tuple[ApiKey, Instant]] = {}
        self._renewals: dict[str, asyncio.Task[None]] = {}

    async def admit(self, authorization: str, access: Access) -> Caller | None:
        if not access:
            return None
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise Unauthorized("Send `Authorization: Bearer KEY`. `tidings keys create` makes a key.")
        caller = await self._user(token) if token.startswith(USER_PREFIX) else await self.key(token)
        check_access(caller, access)
        return caller

    def is_known(self, authorization: str, access: Access) -> bool:
        """Whether `admit` would let this key in without asking the store. One that is running out is read again."""
        token = authorization[7:]
        if not (known := authorization.startswith("Bearer ") and self._known.get(token)):
            return False
        key, left = known[0], known[1] - self._runtime.clock.now()
        if 0 < left <= RENEW_WITHIN and token not in self._renewals:
            self._renewals[token] = asyncio.create_task(self._renew(token))
        return left > 0 and key.scope in access

    async def key(self, token: str) -> ApiKey:
        if (known := self._known.get(token)) and self._runtime.clock.now() < known[1]:
            return known[0]
        return await self._learn(token)

    def forget_keys(self) -> None:
        self._known = {}  # A new one, so that a reading from before cannot bring a key back.

    async def _renew(self, token: str) -> None:
        with suppress(Unauthorized, Unavailable):  # A request will meet it soon, and be told.
            await self._learn(token)
        del self._renewals[token]

    async def _learn(self, token: str) -> ApiKey:
        known, now = self._known, self._runtime.clock.now()
        key = await self._find(token)
        if key is None:
            known.pop(token, None)
            raise Unauthorized("This key is unknown or revoked. `tidings keys create` makes a new one.")
        known[token] = key, now + KEY_MEMORY
        return key

    async def _find(self, token: str) -> ApiKey | None:
        try:
            return await self._runtime.db.read(lambda tx: keys.find(tx, token), "transactional")
        except Unavailable:
            if self._runtime.spool and (key := await self._runtime.spool.read(lambda tx: keys.find(tx, token))):
                return key
            raise

    async def _user(self, text: str) -> UserToken:
        token = self._runtime.keyring.unseal(b"user", text.removeprefix(USER_PREFIX), UserToken)
        if token is None or token.expires_at <= self._runtime.clock.now():
            raise Unauthorized("This user token is unknown or has expired. Ask your backend for a new one.")
        if (
            await self._runtime.db.read(lambda tx: tokens.last_revoked(tx, self._runtime.keyring, token.box))
            > token.last_revoked
        ):
            raise Unauthorized("This user token has been revoked. Ask your backend for a new one.")
        return token


def check_access(caller: Caller, access: Access) -> None:
    held = caller.scope if isinstance(caller, ApiKey) else "user"
    if held not in access:
        needed = "a user token" if access == USER else f"a key with the scope {' or '.join(sorted(access))}"
        raise Forbidden(f"This needs {needed}.")
