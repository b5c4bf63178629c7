"""What the SMS providers have in common: forms out, and STOP and START replies in."""

import re
from collections.abc import Mapping
from urllib.parse import urlencode

from tidings.model.messages import Message, Receipt, ReceiptEvent
from tidings.model.time import Instant
from tidings.providers.http.guard import is_local

FORM = {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}

_STOP = "STOP STOPALL UNSUBSCRIBE CANCEL END QUIT REVOKE OPTOUT ARRET ARRÊT"
# YES is left out: it answers too many other questions to count as consent.
_KEYWORDS: dict[str, ReceiptEvent] = {"START": "resubscribed", "UNSTOP": "resubscribed"}
_KEYWORDS |= dict.fromkeys(_STOP.split(), "unsubscribed")
_NOT_A_LETTER = re.compile(r"[\W_]+")
_NUMBER = re.compile(r"\+?([0-9]{7,15})")


def encode_form(fields: Mapping[str, str | int | None]) -> bytes:
    return urlencode({name: value for name, value in fields.items() if value is not None}).encode()


def receipt_url(message: Message) -> str | None:
    """None where no provider could reach it. Twilio would refuse the whole message over such a callback."""
    return None if not message.receipt_url or is_local(message.receipt_url) else message.receipt_url


def read_reply(number: str, text: str, at: Instant | None = None) -> list[Receipt]:
    """The keyword must be the whole reply, in any case and punctuation: "stop by at six" is none."""
    keyword = _NOT_A_LETTER.sub("", text).upper()
    event = _KEYWORDS.get(keyword)
    return about_number(number, event, f"Replied {keyword}", at) if event else []


def about_number(number: str, event: ReceiptEvent, detail: str, at: Instant | None = None) -> list[Receipt]:
    address = as_address(number)
    return [Receipt(event=event, address=address, detail=detail, at=at)] if address else []


def as_address(number: str) -> str | None:
    digits = _NUMBER.fullmatch(number)
    return f"+{digits[1]}" if digits else None
