"""A tenant and its own providers: as they are asked for, as they are kept, and as callers see them."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from tidings.model.notifications import Key
from tidings.model.parsing import Input
from tidings.model.time import Instant, Timestamp
from tidings.model.users import Platform, Preference, Short, WebPushKeys
from tidings.model.views import Failure

MAX_TENANT_DATA = 16 * 1024
MAX_PROVIDERS = 10  # Of one tenant.
TENANTS_OWN = "(tenants)"  # No configured provider can have this name.

Pool = tuple[str, str]  # A channel, and for push a platform.


class Default(Input, omit_defaults=True):
    """What holds for a user who has made no choice."""

    kind: Key
    channel: Key
    enabled: bool
    digest: Short | None = None


class TenantRequest(Input):
    name: Short | None = None
    data: dict[str, Any] = {}
    sender: Annotated[str, Meta(max_length=500)] | None = field(default=None, name="from")
    preferences: Annotated[list[Default], Meta(max_length=200)] = []
    daily_limit: Annotated[int, Meta(ge=0, le=10**12)] | None = None


class Branding(Struct, array_like=True, gc=False):
    """As much of a tenant as its messages are made from."""

    id: str
    name: str | None
    data: dict[str, Any]
    sender: str | None

    @property
    def variables(self) -> dict[str, Any]:
        return {"id": self.id, "name": self.name or self.id, "data": self.data}


class Tenant(Branding):
    preferences: list[Preference]  # Its defaults.
    daily_limit: int | None
    pools: list[Pool]  # Those that its own providers serve.
    deleting: bool
    created_at: Instant

    def serves(self, channel: str, platform: str | None = None) -> bool:
        """Whether it has a provider of its own for this. With no platform, for any."""
        return any(pool[0] == channel and platform in (None, pool[1]) for pool in self.pools)


class TenantProvider(Struct, array_like=True, gc=False):
    tenant: str
    name: str
    pools: list[Pool]
    common: dict[str, Any]  # The keys that any provider takes, as they were given.
    sealed: str  # All the others, encrypted.
    created_at: Instant

    @property
    def full_name(self) -> str:
        """By which attempts, health and alerts know it. Neither a tenant's id nor a provider's name has a slash."""
        return f"{self.tenant}/{self.name}"

    @property
    def channels(self) -> list[str]:
        return list(dict.fromkeys(channel for channel, _ in self.pools))


class TenantView(Struct):
    id: str
    name: str | None
    data: dict[str, Any]
    sender: str | None = field(name="from")
    preferences: list[Default]
    daily_limit: int | None
    sent_today: int | None  # Counted only while it has a limit.
    created_at: Timestamp


class TenantProviderView(Struct):
    name: str
    type: str
    channels: list[str]
    rate: float | None  # Messages a second.
    concurrency: int
    breaker_open: bool
    last_error: str | None  # Null again once it has taken a message.
    last_failure: Failure | None  # Stays.
    receipt_url: str
    created_at: Timestamp


class ProviderTrial(Input):
    to: Annotated[dict[str, str], Meta(min_length=1, max_length=1)]  # One address, after its channel.
    platform: Platform | None = None  # These two for push.
    keys: WebPushKeys | None = None


class TrialResult(Struct):
    ok: bool
    outcome: str
    meaning: str
    detail: str | None


def owner_of(provider: str | None) -> str:
    """The tenant whose own provider has this full name. Empty for a configured one."""
    return (provider or "").rpartition("/")[0]


def label_of(provider: str) -> str:
    """Where tenants are not told apart, as in metrics."""
    return TENANTS_OWN if "/" in provider else provider


def tenant_id(given: str | int | None) -> str:
    return "" if given is None else str(given)
