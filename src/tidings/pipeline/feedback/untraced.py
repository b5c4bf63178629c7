"""Receipts that name an address and no message: a reply such as STOP, or a bounce that its provider cannot trace."""

from contextlib import suppress

from msgspec.structs import replace

from tidings.model.addresses import WHATSAPP, parse_address
from tidings.model.messages import Receipt
from tidings.model.problems import Invalid
from tidings.model.tenants import owner_of
from tidings.model.time import SECOND
from tidings.recipients import consent
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import suppressions, tenants


def apply_untraced(tx: Transaction, runtime: Runtime, provider: str, receipt: Receipt) -> None:
    tenant = owner_of(provider)
    for channel, address in _recipients(
        runtime, _channels_of(tx, runtime, provider), receipt.address or "", receipt.channel
    ):
        if receipt.event == "bounced":
            consent.forget_recipients(tx, runtime, [(channel, address, provider)])
        elif receipt.event == "complained":
            suppressions.add(tx, [consent.suppression(tx, runtime, channel, address, "complained", "optional", tenant)])
        else:
            _apply_reply(tx, runtime, channel, address, tenant, receipt)


def _channels_of(tx: Transaction, runtime: Runtime, provider: str) -> list[str]:
    if own := owner_of(provider) and tenants.provider(tx, provider):
        return own.channels
    return [name for name, channel in runtime.settings.channels.items() if provider in channel.providers]


def _recipients(runtime: Runtime, channels: list[str], text: str, named: str | None) -> list[tuple[str, str]]:
    """Where a receipt names no channel, the form of the address decides if it can."""
    found = []
    for channel in channels:
        if named in (None, channel):
            with suppress(Invalid):
                found.append((channel, parse_address(channel, text, runtime.settings.defaults.phone_region, "to")))
    return [each for each in found if each[0] in ("email", "sms")] or found


def _apply_reply(tx: Transaction, runtime: Runtime, channel: str, address: str, tenant: str, receipt: Receipt) -> None:
    """STOP silences everything, as carriers require. START undoes that, and no decision of an operator's."""
    stop = consent.suppression(tx, runtime, channel, address, "unsubscribed", "all", tenant)
    said_at = min(receipt.at or tx.now, tx.now)
    if receipt.event == "unsubscribed":
        suppressions.add(tx, [replace(stop, created_at=said_at)])
    elif receipt.event == "resubscribed":
        # A text from a number proves that it works. Carriers also answer "gone" for one that has opted out.
        undone = ("unsubscribed", "bounced") if channel in ("sms", WHATSAPP) else ("unsubscribed",)
        current = suppressions.by_key(tx, [stop.key]).get(stop.key)
        if current and current.reason in undone and current.created_at < said_at + SECOND:
            suppressions.remove(tx, stop.key)
