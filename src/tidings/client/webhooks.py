"""Checks that a webhook came from your Tidings."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec

from tidings.model.parsing import decode_envelope
from tidings.model.standard_webhooks import Signer
from tidings.model.time import Clock, to_instant


class WebhookEvent(msgspec.Struct):
    type: str
    timestamp: datetime
    data: dict[str, Any]
    id: str = ""  # The same on each retry, so it tells you of a repeat.


def verify_webhook(
    body: bytes | str, headers: Mapping[str, str], secret: str | list[str], *, now: datetime | None = None
) -> WebhookEvent:
    """The event in a request's raw body. Raises `Unauthorized` if it is forged, or over five minutes old."""
    raw = body.encode() if isinstance(body, str) else body
    lowered = {name.lower(): value for name, value in headers.items()}
    Signer(secret).verify(lowered, raw, to_instant(now) if now else Clock().now())
    return msgspec.structs.replace(decode_envelope(raw, WebhookEvent), id=lowered["webhook-id"])
