"""What the push services have in common: time to live, collapse keys, and Apple's headers."""

from base64 import urlsafe_b64encode
from hashlib import blake2b
from typing import Any

from tidings.model.messages import Message
from tidings.model.templates import Content
from tidings.model.time import DAY, SECOND, Instant

LONGEST_LIFE = 28 * DAY  # FCM refuses more, and no other service keeps a message much longer.
_LONGEST_COLLAPSE_ID = 64


def seconds_to_live(message: Message, now: Instant) -> int:
    left = LONGEST_LIFE if message.expires_at is None else message.expires_at - now
    return min(max(left, 0), LONGEST_LIFE) // SECOND


def is_silent(content: Content) -> bool:
    """Whether it only carries data to the app."""
    return not (content.title or content.text)


def alert(content: Content) -> dict[str, str]:
    return {name: text for name, text in (("title", content.title), ("body", content.text)) if text}


def tag(message: Message) -> str:
    """A notification replaces a shown one that has the same tag, which also makes a resend harmless."""
    return message.collapse_key or message.id


def collapse_id(key: str) -> str:
    """The key itself where a header can carry it."""
    plain = len(key) <= _LONGEST_COLLAPSE_ID and key.isascii() and key.isprintable() and key == key.strip()
    return key if plain else hashed(key)


def hashed(key: str) -> str:
    """32 characters of base64url."""
    return urlsafe_b64encode(blake2b(key.encode(), digest_size=24).digest()).decode()


def apple_headers(message: Message) -> dict[str, str]:
    silent = _is_background(message.content)
    headers = {
        "apns-push-type": "background" if silent else "alert",
        "apns-priority": "5" if silent or message.priority == "bulk" else "10",
    }
    if message.expires_at is not None:
        headers["apns-expiration"] = str(message.expires_at // SECOND)
    if message.collapse_key:
        headers["apns-collapse-id"] = collapse_id(message.collapse_key)
    return headers


def apple_extras(content: Content) -> dict[str, Any]:
    """Apple's `aps` without its alert."""
    wakes_app = _is_background(content) or (is_silent(content) and app_data(content))
    return {"content-available": 1} | _given_aps(content) if wakes_app else _given_aps(content)


def apple_alert(content: Content) -> dict[str, str]:
    return alert(content) | given(subtitle=content.subtitle)


def app_data(content: Content) -> dict[str, Any]:
    """No service opens a link by itself on a phone, so on every platform the app finds it here."""
    return {name: value for name, value in (content.data or {}).items() if name != "aps"} | given(url=content.url)


def is_urgent(message: Message) -> bool:
    """Android demotes an app whose high-priority messages show the user nothing."""
    return message.priority == "transactional" or (message.priority == "default" and not is_silent(message.content))


def given(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _is_background(content: Content) -> bool:
    """To Apple, a badge or a sound alone is an alert too."""
    return is_silent(content) and _given_aps(content).keys().isdisjoint(("alert", "badge", "sound"))


def _given_aps(content: Content) -> dict[str, Any]:
    """`data.aps` is how a template sets what has no field, such as a category."""
    written = (content.data or {}).get("aps")
    aps = (written if isinstance(written, dict) else {}) | given(badge=content.badge, sound=content.sound)
    # The app's own extension fetches an image, and it runs only for a push that says so.
    return aps | {"mutable-content": 1} if content.image else aps
