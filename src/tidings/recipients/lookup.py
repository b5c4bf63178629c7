"""From an address as somebody types or pastes it into a search, to the forms in which it may be stored."""

import re
from contextlib import suppress

import phonenumbers

from tidings.config import Settings
from tidings.model.addresses import parse_email, parse_phone
from tidings.model.problems import Invalid
from tidings.model.users import User
from tidings.recipients.profiles import known_channels
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import users

MAX_OWNERS = 20

_IN_BRACKETS = re.compile(r"<([^<>]+)>[\s,;]*$")
_SCHEME = re.compile(r"^(mailto|tel):", re.IGNORECASE)


def as_stored(settings: Settings, typed: str) -> str:
    """The likeliest form. Text that is no email address or phone number stays as it is."""
    bare = match[1] if (match := _IN_BRACKETS.search(typed)) else typed
    bare = _SCHEME.sub("", bare)
    with suppress(Invalid):
        return parse_email(bare) if "@" in bare else _phone(bare, settings.defaults.phone_region)
    return typed.strip()


def spellings(settings: Settings, typed: str) -> list[str]:
    """Each form to look for. The stores ignore the case of ASCII letters only, so the usual cases are spelt out."""
    address = as_stored(settings, typed)
    forms = [address]
    if typed.strip().isdecimal():  # It may be a chat's id, and only look like a phone number.
        forms.append(typed.strip())
    local, at, domain = address.rpartition("@")
    if not local.isascii():
        forms += [each + at + domain for each in (local.lower(), local.capitalize(), local.title(), local.upper())]
    return list({each.encode().lower(): each for each in reversed(forms)}.values())


def owners(tx: Transaction, settings: Settings, typed: str) -> list[User]:
    """The users who have this email address or phone number now."""
    address = as_stored(settings, typed)
    email, phone = (address, None) if "@" in address else (None, address)
    return users.find(tx, email=email, phone=phone, after="", limit=MAX_OWNERS) if address else []


def suppression_keys(runtime: Runtime, typed: str) -> list[int]:
    """Of those that hold for every tenant."""
    forms = spellings(runtime.settings, typed)
    return list(
        {runtime.keyring.address(channel, each) for channel in known_channels(runtime.settings) for each in forms}
    )


def _phone(typed: str, region: str | None) -> str:
    """As a national number or with its country code, whichever is in use. A URL's query turns `+` into a space."""
    international = "+" + typed.strip().removeprefix("00")
    possible = []
    for each in [international, typed] if typed.startswith(" ") else [typed, international]:
        with suppress(Invalid):
            possible.append(parse_phone(each, region))
    if not possible:
        raise Invalid("It is not a phone number.")
    return max(possible, key=lambda number: phonenumbers.is_valid_number(phonenumbers.parse(number)))
