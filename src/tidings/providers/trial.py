"""A test message straight through one provider, and what its answer means."""

import secrets
from typing import Any

import msgspec

from tidings.model.ids import public_id
from tidings.model.messages import Message, Outcome, Verdict
from tidings.model.templates import Content
from tidings.providers.base import Provider

MEANINGS: dict[Verdict, str] = {
    "accepted": "took the message. Check that it arrives.",
    "gone": "says that this recipient does not exist. Try another address.",
    "rejected": "refused this message. Check the address, and that the sender in {table} is one that it allows.",
    "restricted": "does not let this account write to this recipient, as in a sandbox. Try an address that it allows.",
    "throttled": "is limiting this account. Try again later, and set `rate` in {table} to stay under its limit.",
    "unreachable": "could not be reached. Check its address, port and TLS in {table}, and that it is running.",
    "misconfigured": "does not work with these settings. Check the credentials, the sender and the rest of {table}.",
    "temporary": "is failing on its own side. The settings may well be right; try again later.",
    "deferred": "cannot take a message for this recipient now. Try again later, or try another address.",
    "unsure": "gave no clear answer, so the message may yet arrive. Check its address and `timeout` in {table}.",
}


async def send_test(provider: Provider[Any], message: Message) -> Outcome:
    text = f"This is a test from Tidings, through the provider {provider.context.name}."
    content = Content(subject="A test from Tidings" if message.channel == "email" else None, text=text)
    number = secrets.randbits(48)  # Providers drop a repeated id, and this is far below any that the store gives.
    ids = {"id": public_id("dlv", number), "notification": public_id("ntf", number)}
    return await provider.send(msgspec.structs.replace(message, content=content, **ids))
