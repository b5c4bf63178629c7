"""Tenants' own providers in this process. Each is built when it is needed, and closed again once it is idle.

Those that speak HTTP share one pool of connections, so a thousand of them cost little more than one.
"""

from base64 import urlsafe_b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import msgspec
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from msgspec.structs import replace

from tidings.config import ConfigError, ProviderSettings, Settings
from tidings.model.parsing import convert
from tidings.model.problems import Conflict
from tidings.model.tenants import TenantProvider
from tidings.model.time import SECOND, Clock, Duration, Instant
from tidings.providers.base import Context, Provider
from tidings.providers.http.guard import is_local
from tidings.providers.local_links import withhold_links
from tidings.providers.registry import build_provider

if TYPE_CHECKING:
    from tidings.providers.http.transport import Transport

IDLE = 30 * SECOND
CONNECTIONS = 256  # That are kept between calls.


@dataclass(slots=True)
class _Open:
    provider: Provider[Any]
    shares_connections: bool
    calls: int = 0
    used_at: Instant = 0


class TenantProviders:
    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        self._open: dict[tuple[str, str], _Open] = {}  # By full name and sealed options, which each change makes new.
        self._transport: Transport | None = None

    def seal(self, options: dict[str, Any]) -> str:
        return self._cipher().encrypt(msgspec.json.encode(options)).decode()

    def unseal(self, stored: TenantProvider) -> dict[str, Any]:
        try:
            return msgspec.json.decode(self._cipher().decrypt(stored.sealed), type=dict[str, Any])
        except InvalidToken:
            detail = (
                f"No `server.encryption_key` opens the provider {stored.full_name!r}. Add its key, or save it again."
            )
            raise Conflict(detail, code="wrong_encryption_key") from None

    @asynccontextmanager
    async def using(self, stored: TenantProvider) -> AsyncIterator[Provider[Any]]:
        """Raises a Problem if it cannot be built."""
        if (entry := self._open.get(key := (stored.full_name, stored.sealed))) is None:
            entry = self._open[key] = self._build(stored)
        entry.calls += 1
        try:
            yield entry.provider
        finally:
            entry.calls, entry.used_at = entry.calls - 1, self._clock.now()

    async def close_idle(self, *, at_once: bool = False) -> None:
        now = self._clock.now()
        keys = [
            key for key, each in self._open.items() if not each.calls and (at_once or abs(now - each.used_at) >= IDLE)
        ]
        for entry in [self._open.pop(key) for key in keys]:
            await entry.provider.close()
        if self._transport and not any(each.shares_connections for each in self._open.values()):
            transport, self._transport = self._transport, None
            await transport.close()

    def _build(self, stored: TenantProvider) -> _Open:
        from tidings.providers.http.transport import Transport  # Not every service needs libcurl.

        settings, allowed = self._settings, self._settings.server.allow_private
        self._transport = self._transport or Transport(Duration(0), allow_private=allowed, connections=CONNECTIONS)
        context = Context(
            name=stored.name,
            settings=replace(settings_of(stored), options=self.unseal(stored)),
            clock=self._clock,
            directory=settings.directory,
            allow_private=allowed,
            guarded=self._transport,
        )
        loans = self._transport.loans
        try:
            provider = build_provider(context)
        except ConfigError as problem:
            table = f"providers.{stored.name}"
            detail = problem.detail.removeprefix(f"`{table}`: ").replace(f"{table}.", "")
            raise ConfigError(detail, code="invalid") from None
        if provider.leaves_machine and is_local(settings.public_url):
            withhold_links(provider, settings.public_url)
        return _Open(provider, self._transport.loans > loans)

    def _cipher(self) -> MultiFernet:
        given = self._settings.server.encryption_key
        if not given:
            detail = "Set `server.encryption_key` to 32 or more random characters, which then encrypt tenants' secrets."
            raise Conflict(detail, code="no_encryption_key")
        keys = [given] if isinstance(given, str) else given
        return MultiFernet([Fernet(urlsafe_b64encode(sha256(key.encode()).digest())) for key in keys])


def settings_of(stored: TenantProvider) -> ProviderSettings:
    """Its options stay sealed. They still differ whenever it has been saved again."""
    return convert(stored.common | {"options": {"sealed": stored.sealed}}, ProviderSettings)
