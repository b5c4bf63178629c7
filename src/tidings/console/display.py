"""How values are put into words and markup on the console's pages."""

import re
from contextlib import suppress
from datetime import datetime
from urllib.parse import quote
from zoneinfo import ZoneInfo

import msgspec
from markupsafe import Markup
from starlette.responses import Response

from tidings import web
from tidings.model.time import Instant, to_datetime
from tidings.model.workflows import StepView

_ALLOWED = "style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; frame-src 'self'"

# An instant as `to_text` writes it, or the id of something that has a page.
_MENTION = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z|\b(?:ntf|dlv|cmp|aud|run|brd)_[0-9a-f]{16}\b)")

_TONES = {
    "good": ("sent", "delivered", "finished", "taken", "read", "clicked"),
    "busy": ("queued", "sending", "scheduled", "running", "gathered", "waiting"),
    "warn": ("retrying", "uncertain", "expired", "paused", "complained", "deferred", "soft_bounced"),
    "bad": ("failed", "dead", "bounced"),
}
_REASONS = {
    "send_at": "for later",
    "merging": "gathering",
    "digest": "in a digest",
    "campaign": "waiting for its campaign",
    "unknown_kind": "its kind is not configured",
    "opted_out": "turned off by the user",
    "muted": "muted by the user",
    "no_consent": "not opted in",
    "condition": "stopped by a condition",
}
_EVENTS = {
    "accepted": "Accepted",
    "scheduled": "Held",
    "queued": "Queued",
    "gathered": "Put into a digest",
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


def in_zone(moment: datetime, zone: str) -> str:
    return f"{moment.astimezone(ZoneInfo(zone)):%d %b %Y, %H:%M} {zone}".removeprefix("0")


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def pace(a_second: float) -> str:
    units = (("a second", 1), ("a minute", 60), ("an hour", 3600), ("a day", 86_400))
    unit, length = next((each for each in units if (round(a_second * each[1], 6) or 0.5).is_integer()), units[-1])
    return f"{a_second * length:,.10g} {unit}"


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


def step_state(step: StepView) -> str:
    """For one that was taken, the furthest that its message has come."""
    if step.status != "taken":
        return step.status
    facts = (name for name in ("clicked", "read", "delivered", "sent") if getattr(step, name))
    return next(facts, f"not sent: {words(step.reason or '')}" if step.failed else "on its way")


def step_tone(step: StepView) -> str:
    if step.status == "taken" and not step.sent:
        return "busy" if not step.failed else "calm" if step.reason in ("condition", "cancelled") else "warn"
    return tone(step.status)


def pretty_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()


def segment(text: str) -> str:
    return quote(text, safe="")


def prose(text: str) -> Markup:
    """Our messages put names between backticks. Their times are shown like all others, and their ids are links."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return _with_mentions(text)
    code = Markup("<code>{}</code>").format
    return Markup("").join(code(part) if at % 2 else _with_mentions(part) for at, part in enumerate(parts))


def _with_mentions(text: str) -> Markup:
    return Markup("").join(_mention(part) if at % 2 else part for at, part in enumerate(_MENTION.split(text)))


def _mention(text: str) -> str:
    if text[0].isalpha():
        return Markup('<a href="/console/notifications?q={0}"><code>{0}</code></a>').format(text)
    with suppress(ValueError):  # A provider's error may hold what only looks like a time.
        return when(datetime.fromisoformat(text))
    return text


_templates = web.environment()
_templates.filters |= {
    each.__name__: each
    for each in (
        when,
        in_zone,
        counted,
        pace,
        span,
        tone,
        words,
        happening,
        step_state,
        step_tone,
        pretty_json,
        segment,
        prose,
    )
}
_templates.filters["number"] = "{:,}".format
