"""Pieces for reading a provider's callback, which is anyone's until it has been verified."""

import hmac
from base64 import b64encode
from datetime import UTC, datetime
from typing import TypeVar
from urllib.parse import parse_qsl

import msgspec

from tidings.model.problems import Unauthorized
from tidings.model.time import MINUTE, SECOND, Instant, to_instant
from tidings.providers.base import Context

T = TypeVar("T")

CLOCK_SKEW = 5 * MINUTE
_MAX_FIELDS = 500


def not_set_up(context: Context, option: str) -> Unauthorized:
    return Unauthorized(f"Set `providers.{context.name}.{option}` to take receipts.")


def same(theirs: str, ours: str) -> bool:
    return hmac.compare_digest(theirs.encode(errors="replace"), ours.encode())


def basic(username: str, password: str) -> str:
    """The value of an Authorization header."""
    return "Basic " + b64encode(f"{username}:{password}".encode()).decode()


def check_fresh(signed_at: Instant | None, now: Instant, retried_for: int) -> None:
    """A provider's retries may carry its first signature, so that stays good for as long as it retries."""
    if signed_at is None or not -CLOCK_SKEW <= now - signed_at <= retried_for + CLOCK_SKEW:
        raise Unauthorized("The signed timestamp is missing or stale. If it is new, check this server's clock.")


def from_seconds(text: str) -> Instant | None:
    return int(text) * SECOND if text.isascii() and text.isdigit() and len(text) <= 11 else None


def from_rfc3339(text: str | None) -> Instant | None:
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return to_instant(moment.replace(tzinfo=moment.tzinfo or UTC))


def form_fields(form: str | bytes) -> list[tuple[str, str]]:
    text = form if isinstance(form, str) else form.decode(errors="replace")
    try:
        return parse_qsl(text, keep_blank_values=True, max_num_fields=_MAX_FIELDS)
    except ValueError:
        raise Unauthorized(f"A receipt has at most {_MAX_FIELDS} fields.") from None


def read_json(document: str | bytes | msgspec.Raw, shape: type[T]) -> T | None:
    """None where it has another shape. Providers report more than we follow, and must not be refused."""
    try:
        return msgspec.json.decode(document, type=shape, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
