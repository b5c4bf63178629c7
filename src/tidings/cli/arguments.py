"""From what people type to the fields of a request."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from tidings.model.problems import Invalid
from tidings.model.users import WebPushKeys


class _Subscription(msgspec.Struct):
    endpoint: str
    keys: WebPushKeys


def channel_and_address(text: str) -> tuple[str, str]:
    """`CHANNEL=ADDRESS`, where an email address or a phone number may stand alone."""
    if named := re.fullmatch(r"([A-Za-z0-9][\w.-]*)=(.*)", text, re.DOTALL):
        return named[1], named[2]
    if "@" in text and "://" not in text:
        return "email", text
    if re.fullmatch(r"[+(\d][\d\s()+./-]+", text.strip()):
        return "sms", text
    raise Invalid(f"{text[:100]!r} is no email address or phone number. Name its channel, like chat=ADDRESS.")


def addresses(given: Iterable[str], flag: str) -> dict[str, str]:
    by_channel: dict[str, str] = {}
    for channel, address in map(channel_and_address, given):
        if by_channel.setdefault(channel, address) != address:
            raise Invalid(f"{flag} has two addresses for {channel}. Give one for each channel.")
    return by_channel


def subscription(text: str, flag: str) -> tuple[str, WebPushKeys]:
    """A browser's, for Web Push."""
    try:
        given = msgspec.json.decode(text, type=_Subscription)
    except msgspec.DecodeError as error:
        raise Invalid(f"{flag}: for web, give push= and the browser's subscription as JSON. {error}.") from None
    return given.endpoint, given.keys


def variables(given: Iterable[str], flag: str) -> dict[str, Any]:
    """`NAME=TEXT`, `NAME:=JSON` or a JSON object. Text is never guessed at, so 007 and 19.90 stay as typed."""
    found: dict[str, Any] = {}
    for each in given:
        name, equals, value = each.partition("=")
        if each.lstrip().startswith("{"):
            found |= _json(each, flag)
        elif not (equals and name.removesuffix(":")):
            raise Invalid(f"{flag} cannot read {each[:100]!r}. Write NAME=TEXT, NAME:=JSON, or a JSON object.")
        else:
            found[name.removesuffix(":")] = _json(value, flag) if name.endswith(":") else value
    return found


def _json(text: str, flag: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Invalid(f"{flag}: {text[:100]!r} is not JSON ({error}). For plain text, write NAME=TEXT.") from None
