"""Builds the configured providers, and works out which of them serve each channel and platform."""

from typing import Any

from tidings.config import ConfigError, ProviderSettings, Settings
from tidings.config.settings import INBOX, INBOX_PROVIDER
from tidings.model.messages import Message, Outcome
from tidings.model.parsing import Input
from tidings.model.time import Clock
from tidings.model.users import PLATFORMS
from tidings.providers import Context, Provider, build_provider
from tidings.providers.http.guard import is_local
from tidings.providers.local_links import withhold_links
from tidings.rules.apps import app_platform
from tidings.runtime.runtime import Routes

Providers = dict[str, Provider[Any]]


class _Inbox(Provider[Input]):
    """There is nothing to call: the item is written in the transaction that records this outcome."""

    @property
    def leaves_machine(self) -> bool:
        return False

    async def send(self, message: Message) -> Outcome:
        return Outcome("accepted")


def build_providers(settings: Settings, clock: Clock) -> Providers:
    def context(name: str, provider: ProviderSettings) -> Context:
        allowed = settings.server.allow_private
        return Context(name=name, settings=provider, clock=clock, directory=settings.directory, allow_private=allowed)

    providers = {name: build_provider(context(name, each)) for name, each in settings.providers.items()}
    if INBOX in settings.channels:
        providers[INBOX] = _Inbox(Input(), context(INBOX, INBOX_PROVIDER))
    _check_channels(settings, providers)
    _check_public_url(settings, providers)
    for provider in providers.values():
        if provider.leaves_machine and is_local(settings.public_url):
            _check_no_tracking(settings, provider.context.name)
            withhold_links(provider, settings.public_url)
    return providers


async def close_providers(providers: Providers) -> None:
    """Each is taken out as it is closed, so that this may be called again."""
    while providers:
        await providers.popitem()[1].close()


def find_routes(settings: Settings, providers: Providers) -> Routes:
    routes: Routes = {
        (name, ""): [INBOX] if name == INBOX else channel.providers for name, channel in settings.channels.items()
    }
    if pushers := routes.get(("push", "")):
        general = [name for name in pushers if not settings.providers[name].apps]
        for platform in PLATFORMS:
            serving = [name for name in pushers if platform in providers[name].platforms]
            routes["push", platform] = [name for name in serving if name in general]
            for name in serving:
                for app in dict.fromkeys(settings.providers[name].apps):
                    routes.setdefault(("push", app_platform(platform, app)), []).append(name)
        # A bare token in `to` names no platform, so it needs a provider that serves all of those that Expo leads to.
        routes["push", ""] = [name for name in general if providers[name].platforms >= set(PLATFORMS) - {"expo"}]
    return {key: names for key, names in routes.items() if names}


def _check_channels(settings: Settings, providers: Providers) -> None:
    for channel, configured in settings.channels.items():
        for name in configured.providers:
            served = providers[name].channels
            if settings.providers[name].apps and served is not None and "push" not in served:
                raise ConfigError(f"`providers.{name}.apps` chooses among devices, so it is for push. Remove it.")
            if served is not None and channel not in served:
                raise ConfigError(
                    f"`channels.{channel}.providers` names {name!r}, which carries only "
                    f"{' and '.join(sorted(served))}. Move it to that channel."
                )


def _check_public_url(settings: Settings, providers: Providers) -> None:
    if (settings.server.public_url and not is_local(settings.public_url)) or "email" not in settings.channels:
        return
    outside = [name for name in settings.channels["email"].providers if providers[name].leaves_machine]
    if outside and any(kind.optional and kind.priority != "transactional" for kind in settings.kinds.values()):
        may_be_a_catcher = settings.providers[outside[0]].type in ("smtp", "http")
        raise ConfigError(
            f"Mail through {outside[0]!r} carries unsubscribe links, which need an address that its readers "
            'can reach. Set `server.public_url` to one that is not loopback, like "https://notify.example.com".'
            + (" If this provider only catches mail, give it `relays = false`." if may_be_a_catcher else "")
        )


def _check_no_tracking(settings: Settings, provider: str) -> None:
    for name, kind in settings.kinds.items():
        if kind.track_clicks:
            raise ConfigError(
                f"`kinds.{name}.track_clicks` would send links through `providers.{provider}` that work only on this "
                "machine. Set `server.public_url` to an address that its readers can reach."
            )
