"""Saving, trying and describing a tenant's own providers. Every node finds them in the store as it claims work."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

from msgspec import Meta, Struct
from msgspec.structs import replace

from tidings.config import ProviderSettings, Settings
from tidings.config.loading import NAME, split_options
from tidings.config.settings import INBOX
from tidings.features.tenants import authoring
from tidings.model.messages import Message
from tidings.model.parsing import check_depth, convert
from tidings.model.problems import Conflict, Invalid, NotFound, suggest
from tidings.model.templates import Content
from tidings.model.tenants import MAX_PROVIDERS, Pool, ProviderTrial, TenantProvider, TenantProviderView, TrialResult
from tidings.model.time import SECOND, Instant, to_datetime
from tidings.model.users import PLATFORMS, NewDevice
from tidings.model.views import Failure
from tidings.providers import Provider, untrusted
from tidings.providers.tenants import settings_of
from tidings.providers.trial import MEANINGS, send_test
from tidings.recipients import profiles
from tidings.runtime.events import end_alert, provider_subject
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import controls, tenants
from tidings.store.queries.controls import Health


class _Channels(Struct):
    channels: Annotated[list[str], Meta(min_length=1)]


async def save(runtime: Runtime, id: str, name: str, table: dict[str, Any]) -> TenantProviderView:
    """`table` is as it would be under `[providers.NAME]`, with `channels` added."""
    if not NAME.fullmatch(name):
        raise Invalid("`name` may have up to 64 letters, digits, `_`, `-` and `.`.")
    check_depth(table, "body")
    channels = convert(table, _Channels).channels
    common = split_options({"concurrency": untrusted.CONCURRENCY} | {k: v for k, v in table.items() if k != "channels"})
    untrusted.check(convert(common, ProviderSettings), runtime.settings.server.allow_private)
    sealed = runtime.tenant_providers.seal(common.pop("options"))
    new = TenantProvider(id, name, [], common, sealed, runtime.clock.now())
    async with runtime.tenant_providers.using(new) as provider:
        new.pools = [pool for each in dict.fromkeys(channels) for pool in _pools(runtime.settings, provider, each)]

    def work(tx: Transaction) -> TenantProviderView:
        if authoring.get(tx, id, to_change=True).deleting:
            raise authoring.being_deleted(id)
        own = {each.name: each for each in tenants.providers_of(tx, [id])[id]}
        if name not in own and len(own) >= MAX_PROVIDERS:
            raise Invalid(f"A tenant may have {MAX_PROVIDERS} providers. Delete one first.")
        latest = max([tx.now, *(each.created_at + 1 for each in own.values())])  # They are preferred in this order.
        tenants.save_provider(tx, saved := replace(new, created_at=own[name].created_at if name in own else latest))
        _follow(tx, saved)
        return describe(tx, runtime, [saved])[0]

    return await runtime.db.write(work)


def of_tenant(tx: Transaction, id: str) -> list[TenantProvider]:
    return tenants.providers_of(tx, [authoring.get(tx, id).id])[id]


def get(tx: Transaction, id: str, name: str) -> TenantProvider:
    own = {each.name: each for each in of_tenant(tx, id)}
    if name not in own:
        raise NotFound(f"The tenant {id!r} has no provider {name[:100]!r}. {suggest(name, own)}")
    return own[name]


def delete(tx: Transaction, id: str, name: str) -> None:
    """What is pending then goes by its other providers, or else by the configured ones."""
    authoring.get(tx, id, to_change=True)
    tenants.delete_provider(tx, old := get(tx, id, name))
    _follow(tx, old)


async def try_out(runtime: Runtime, id: str, name: str, trial: ProviderTrial) -> TrialResult:
    stored = await runtime.db.read(lambda tx: get(tx, id, name))
    [(channel, address)] = trial.to.items()
    if channel not in stored.channels:
        raise Invalid(f"`to`: this provider does not carry {channel[:100]!r}. {suggest(channel, stored.channels)}")
    if channel == "push":
        if trial.platform is None or (channel, trial.platform) not in stored.pools:
            raise Invalid(f"Give the `platform` of the token: {', '.join(each for _, each in stored.pools if each)}.")
        profiles.parse_device(runtime.settings, NewDevice(token=address, platform=trial.platform, keys=trial.keys))
    else:
        address = profiles.parse_address(runtime.settings, channel, address, f"to.{channel}")
    if runtime.settings.is_sandbox:
        raise Conflict("A sandbox calls no provider. Try this one on a real service.", code="sandbox")
    message = Message(
        id="",
        notification="",
        channel=channel,
        to=address,
        content=Content(),
        tenant=id,
        platform=trial.platform,
        keys=trial.keys,
    )
    async with runtime.tenant_providers.using(stored) as provider:
        outcome = await send_test(provider, message)
    meaning = f"The provider {MEANINGS[outcome.verdict].format(table='its settings')}"
    return TrialResult(outcome.verdict == "accepted", outcome.verdict, meaning, outcome.detail)


def describe(tx: Transaction, runtime: Runtime, found: Sequence[TenantProvider]) -> list[TenantProviderView]:
    reported = controls.health(tx, [each.full_name for each in found])
    return [_view(runtime, each, reported.get(each.full_name) or Health(each.full_name)) for each in found]


async def reencrypt(runtime: Runtime) -> int:
    """With the first `server.encryption_key`, so that the others can be dropped. Returns how many providers."""

    def work(tx: Transaction, id: str) -> dict[str, bool]:
        tx.lock("tenants", [id])
        return {each.full_name: _seal_again(tx, runtime, each) for each in tenants.providers_of(tx, [id])[id]}

    opened: dict[str, bool] = {}
    for id in await runtime.db.read(tenants.with_providers):
        opened |= await runtime.db.write(partial(work, id=id))
    if left := [name for name, was_opened in opened.items() if not was_opened]:
        raise Conflict(
            f"No `server.encryption_key` opens {len(left)} of {len(opened)} providers: {', '.join(left[:20])}. "
            "Add their key to the list, or save them again. Any others have been encrypted with the first key.",
            code="wrong_encryption_key",
        )
    return len(opened)


def _seal_again(tx: Transaction, runtime: Runtime, stored: TenantProvider) -> bool:
    try:
        options = runtime.tenant_providers.unseal(stored)
    except Conflict:
        return False
    tenants.save_provider(tx, replace(stored, sealed=runtime.tenant_providers.seal(options)))
    return True


class IdleProviders(Loop):
    poll = 10 * SECOND

    async def step(self) -> Instant | None:
        await self.runtime.tenant_providers.close_idle()
        return None


def _pools(settings: Settings, provider: Provider[Any], channel: str) -> list[Pool]:
    profiles.check_channel(settings, channel, "channels", configured=True)
    if channel == INBOX or (provider.channels is not None and channel not in provider.channels):
        raise Invalid(f"`channels`: a provider of this type cannot carry {channel}. Remove it.")
    return (
        [(channel, each) for each in PLATFORMS if each in provider.platforms] if channel == "push" else [(channel, "")]
    )


def _follow(tx: Transaction, changed: TenantProvider) -> None:
    """Its health starts afresh, and its tenant's row says what is served now."""
    controls.forget_provider(tx, changed.full_name)
    end_alert(tx, provider_subject(changed.full_name))
    pools = sorted({pool for each in of_tenant(tx, changed.tenant) for pool in each.pools})
    tenants.save(tx, replace(authoring.get(tx, changed.tenant), pools=pools))


def _view(runtime: Runtime, stored: TenantProvider, health: Health) -> TenantProviderView:
    settings, failed_at = settings_of(stored), to_datetime(health.last_failure_at or 0)
    return TenantProviderView(
        name=stored.name,
        type=settings.type,
        channels=stored.channels,
        rate=settings.rate and float(settings.rate),
        concurrency=settings.concurrency,
        breaker_open=health.breaker_open,
        last_error=health.last_error,
        last_failure=Failure(health.last_failure, failed_at) if health.last_failure else None,
        receipt_url=f"{runtime.settings.public_url}/v1/receipts/{quote(stored.full_name)}",
        created_at=to_datetime(stored.created_at),
    )
