"""How values are put into words and markup on the console's pages."""

from datetime import datetime
from urllib.parse import quote

import msgspec
from markupsafe import Markup
from starlette.responses import Response

from tidings import web
from tidings.model.time import Instant, to_datetime

_ALLOWED = "style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; frame-src 'self'"

_TONES = {
    "good": ("sent", "delivered", "finished"),
    "busy": ("queued", "sending", "scheduled", "running"),
    "warn": ("retrying", "uncertain", "expired", "paused", "complained", "deferred", "soft_bounced"),
    "bad": ("failed", "dead", "bounced"),
}
_REASONS = {
    "send_at": "for later",
    "merging": "gathering",
    "campaign": "waiting for its campaign",
    "unknown_kind": "its kind is not configured",
    "opted_out": "turned off by the user",
    "no_consent": "not opted in",
}
_EVENTS = {
    "accepted": "Accepted",
    "scheduled": "Held",
    "queued": "Queued",
    "sending": "Sending through {provider}",
    "retrying": "To be tried again",
    "sent": "Sent: {provider} took it",
    "dead": "Out of retries",
    "uncertain": "May have left, so it will not be sent again",
    "replayed": "Replayed by an operator",
    "complained": "The recipient marked it as spam",
    "unsubscribed": "The recipient unsubscribed",
}


def render(template: str, status: int = 200, /, **values: object) -> Response:
    return web.page(_templates.get_template(f"console/{template}.html").render(values), _ALLOWED, status)


def when(moment: datetime | Instant) -> Markup:
    """In UTC; the page's script changes it to the reader's time zone."""
    at = moment if isinstance(moment, datetime) else to_datetime(moment)
    return Markup('<time datetime="{}">{}</time>').format(at.isoformat(), f"{at:%d %b %Y, %H:%M:%S} UTC")


def span(seconds: float) -> str:
    for unit, length, up_to in (("ms", 0.001, 1), ("s", 1, 120), ("min", 60, 7200), ("h", 3600, 172_800)):
        if seconds < up_to:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds / 86_400:.0f} days"


def tone(status: str) -> str:
    return next((name for name, statuses in _TONES.items() if status in statuses), "calm")


def words(name: str) -> str:
    return _REASONS.get(name) or name.replace("_", " ")


def happening(event: str, provider: str | None) -> str:
    return _EVENTS.get(event, words(event).capitalize()).replace("{provider}", provider or "the provider")


def pretty_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()


def segment(text: str) -> str:
    return quote(text, safe="")


def prose(text: str) -> Markup:
    """Our messages put names between backticks."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return Markup.escape(text)
    return Markup("").join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts))


_templates = web.environment()
_templates.filters |= {
    each.__name__: each for each in (when, span, tone, words, happening, pretty_json, segment, prose)
}
_templates.filters["number"] = "{:,}".format
