"""Keeps links that work only on this machine out of messages that leave it."""

import re
from typing import Any
from urllib.parse import urlsplit

import msgspec

from tidings.model.messages import Message, Outcome
from tidings.providers.base import Provider

# Deferred, so that it holds up no other message and can be replayed once the setting is there.
_HELD = Outcome(
    "deferred",
    "It was not sent, since it prints an `unsubscribe_url` that works only on this machine. "
    "Set `server.public_url` to an address that its readers can reach.",
)


def withhold_links(provider: Provider[Any], local_url: str) -> None:
    """The links beside a message are left out. One that a template has printed stops the message."""
    pack, send, url = provider.pack, provider.send, urlsplit(local_url)
    # With any port, since a port of 0 is replaced only later.
    link = re.compile(rf"(?i)//\[?{re.escape(url.hostname or '')}\]?(:\d+)?{re.escape(url.path)}/u/".encode())

    def without_links(message: Message) -> Message:
        message.unsubscribe_url = message.receipt_url = None
        return message

    async def checked_send(message: Message) -> Outcome:
        return _HELD if link.search(msgspec.json.encode(message.content)) else await send(without_links(message))

    provider.pack = lambda message: pack(without_links(message))  # type: ignore[method-assign]
    provider.send = checked_send  # type: ignore[method-assign]
