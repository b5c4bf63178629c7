"""Who is calling, and whether they may."""

from typing import Literal

from msgspec import Struct

from tidings.model.keys import ApiKey, Scope
from tidings.model.problems import Forbidden, Unauthorized, Unavailable
from tidings.model.time import SECOND, Instant
from tidings.pipeline.core import Core
from tidings.store import keys

Access = frozenset[Scope | Literal["user"]]

ANYONE: Access = frozenset()
SEND: Access = frozenset({"send", "admin"})
READ: Access = frozenset({"read", "admin"})
ANY_KEY: Access = SEND | READ
ADMIN: Access = frozenset({"admin"})
USER: Access = frozenset({"user"})

KEY_MEMORY = SECOND  # So a key that another process revokes works for at most this much longer.
USER_PREFIX = "tiu_"


class UserToken(Struct, array_like=True):
    user_id: str
    expires_at: Instant


Caller = ApiKey | UserToken


def issue_user_token(core: Core, token: UserToken) -> str:
    return USER_PREFIX + core.keyring.seal(b"user", token)


class Gate:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._known: dict[str, tuple[ApiKey, Instant]] = {}

    async def admit(self, authorization: str, access: Access) -> Caller | None:
        if not access:
            return None
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise Unauthorized("Send `Authorization: Bearer KEY`. `tidings keys create` makes a key.")
        caller = self._user(token) if token.startswith(USER_PREFIX) else await self.key(token)
        check_access(caller, access)
        return caller

    def is_known(self, authorization: str, access: Access) -> bool:
        """Whether `admit` would let this key in without asking the store."""
        known = self._known.get(authorization[7:]) if authorization.startswith("Bearer ") else None
        return known is not None and self._core.clock.now() < known[1] and known[0].scope in access

    async def key(self, token: str) -> ApiKey:
        now = self._core.clock.now()
        if (known := self._known.get(token)) and now < known[1]:
            return known[0]
        key = await self._find(token)
        if key is None:
            self._known.pop(token, None)
            raise Unauthorized("This key is unknown or revoked. `tidings keys create` makes a new one.")
        self._known[token] = key, now + KEY_MEMORY
        return key

    def forget_keys(self) -> None:
        self._known.clear()

    async def _find(self, token: str) -> ApiKey | None:
        try:
            return await self._core.db.read(lambda tx: keys.find(tx, token), "transactional")
        except Unavailable:
            if self._core.spool and (key := await self._core.spool.read(lambda tx: keys.find(tx, token))):
                return key
            raise

    def _user(self, text: str) -> UserToken:
        token = self._core.keyring.unseal(b"user", text.removeprefix(USER_PREFIX), UserToken)
        if token is None or token.expires_at <= self._core.clock.now():
            raise Unauthorized("This user token is unknown or has expired. Ask your backend for a new one.")
        return token


def check_access(caller: Caller, access: Access) -> None:
    held = caller.scope if isinstance(caller, ApiKey) else "user"
    if held not in access:
        needed = "a user token" if access == USER else f"a key with the scope {' or '.join(sorted(access))}"
        raise Forbidden(f"This needs {needed}.")
