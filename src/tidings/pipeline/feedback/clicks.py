"""Tracked links. Each holds its own destination, sealed, so it leads nowhere else and needs nothing from the store."""

import re

from msgspec import Struct

from tidings.model.notifications import Notification
from tidings.model.templates import Content
from tidings.rendering import RenderError
from tidings.rendering.links import with_links
from tidings.rendering.push import shorten_push
from tidings.runtime.keyring import Keyring, seal

LONGEST = 2000  # Characters. A longer link would grow past what some mail programs follow.

_PURPOSE = b"click"
_LEAVING = re.compile(r"unsubscribe|opt[-_]?out", re.IGNORECASE)  # The sender's own way out, by the look of it.


class Click(Struct, array_like=True, gc=False):
    notification_id: int
    origin_id: int | None
    url: str
    channel: str


def tracked(content: Content, channel: str, notification: Notification, public_url: str, secret: bytes) -> Content:
    """A longer link would cost a text more segments, and a copy's reader would click in the recipient's name."""

    def track(url: str) -> str:
        if url.startswith((f"{public_url}/u/", f"{public_url}/c/")) or len(url) > LONGEST or _LEAVING.search(url):
            return url
        return f"{public_url}/c/{seal(secret, _PURPOSE, Click(notification.id, notification.origin_id, url, channel))}"

    if channel == "sms" or content.copies:
        return content
    changed = with_links(content, track, in_text=channel not in ("push", "inbox"))
    try:
        return shorten_push(changed) if channel == "push" else changed
    except RenderError:  # It no longer fits, and the message matters more than its count.
        return content


def read_click(keyring: Keyring, token: str) -> Click | None:
    return keyring.unseal(_PURPOSE, token, Click)
