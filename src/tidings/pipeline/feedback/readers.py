"""Whom a receipt is about, where a mail also went to others in `cc` or `bcc`."""

from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from tidings.model.addresses import parse_email
from tidings.model.deliveries import Delivery
from tidings.model.messages import Receipt
from tidings.model.problems import Invalid
from tidings.runtime.keyring import Keyring

_ONE_READERS = ("bounced", "soft_bounced", "complained", "unsubscribed")  # Never about the mail as a whole.


class Others(NamedTuple):
    """A receipt that is, or may be, about someone other than the recipient, and so says nothing of the status."""

    key: int | None  # Of the address that it names.
    copies: list[str]  # Those that it may be about.
    is_clear: bool

    @property
    def remark(self) -> str:
        if self.is_clear:
            return f"It is about the copy to {self.copies[0]}."
        return "It does not name the recipient, so it may be about a copy."


def others_meant(keyring: Keyring, delivery: Delivery, receipt: Receipt) -> Others | None:
    """A bounce may name the address that a mail was forwarded to. Only without copies is it plain whose that is."""
    if not delivery.notes.copies:
        return None
    named = _named(keyring, receipt)
    if named is None and receipt.event not in _ONE_READERS:
        return None
    if any(_key(keyring, attempt.address) == named for attempt in delivery.attempted):
        return None
    copies = {_key(keyring, each): _as_stored(each) for each in delivery.notes.copies}
    if named is not None and named in copies:
        return Others(named, [copies[named]], is_clear=True)
    return Others(named, list(copies.values()), is_clear=False)


def without_address(keyring: Keyring, receipt: Receipt) -> Receipt:
    """It can still be told to be about a copy, but holds nothing that erasure would have to find."""
    return replace(receipt, address=None, address_key=_named(keyring, receipt))


def _named(keyring: Keyring, receipt: Receipt) -> int | None:
    return _key(keyring, receipt.address) if receipt.address else receipt.address_key


def _key(keyring: Keyring, address: str) -> int:
    return keyring.address("email", _as_stored(address))


def _as_stored(address: str) -> str:
    """Providers give a domain in Punycode, and some put the name before the address."""
    with suppress(Invalid):
        return parse_email(address)
    return address
