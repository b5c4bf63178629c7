"""Sends a test message straight through each provider of a channel, and says what its answer means."""

import asyncio

from tidings.cli.arguments import channel_and_address, subscription
from tidings.cli.remote import plain, say
from tidings.config import Settings
from tidings.model.addresses import parse_address
from tidings.model.messages import Message, Outcome
from tidings.model.problems import Invalid, suggest
from tidings.model.templates import Content
from tidings.model.time import Clock
from tidings.model.users import Platform
from tidings.pipeline.send.providers import build_providers, find_routes
from tidings.providers.trial import MEANINGS, send_test
from tidings.rules.apps import lane_platform


def try_providers(settings: Settings, recipient: str, platform: Platform | None, app: str | None) -> bool:
    """Whether every one of them took its message."""
    channel, address = channel_and_address(recipient)
    if channel not in settings.channels:
        raise Invalid(
            f"--send-to: the configuration has no [channels.{channel}]. {suggest(channel, settings.channels)}"
        )
    if not settings.channels[channel].providers:
        raise Invalid(f"--send-to: {channel} has no provider to try. Name an address on another channel.")
    if (channel == "push") != (platform is not None):
        raise Invalid("--platform goes with a push token, like: --send-to push=TOKEN --platform fcm")
    address, keys = subscription(address, "--send-to") if platform == "web" else (address, None)
    to = parse_address(channel, address, settings.defaults.phone_region, "--send-to")
    message = Message(id="", notification="", channel=channel, to=to, content=Content(), platform=platform, keys=keys)
    message.app = app
    return asyncio.run(_try_each(settings, message))


async def _try_each(settings: Settings, message: Message) -> bool:
    providers = build_providers(settings, Clock())
    try:
        routes = find_routes(settings, providers)
        names = routes.get((message.channel, lane_platform(routes, message.platform or "", message.app)))
        if not names:
            hint = " One that has `apps` needs --app." if any(each.apps for each in settings.providers.values()) else ""
            raise Invalid(f"No provider of [channels.push] serves {message.platform}. Add one.{hint}")
        say(f"\nSending a test message to {message.to}")
        return all([_report(name, await send_test(providers[name], message)) for name in names])
    finally:
        for provider in providers.values():
            await provider.close()


def _report(name: str, outcome: Outcome) -> bool:
    took = outcome.verdict == "accepted"
    say(f"{'ok    ' if took else 'FAILED'}  {name} {MEANINGS[outcome.verdict].format(table=f'[providers.{name}]')}")
    if outcome.detail and not took:
        say(f"        {plain(outcome.detail)}")
    return took
