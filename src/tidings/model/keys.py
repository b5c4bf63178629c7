"""An API key, without the key itself."""

from typing import Literal

from msgspec import Struct

from tidings.model.time import Instant

Scope = Literal["send", "read", "support", "admin"]


class ApiKey(Struct):
    id: int
    name: str
    scope: Scope
    hint: str  # Its first characters, to tell it from others.
    created_at: Instant
    revoked_at: Instant | None
