"""What we tell the caller's backend and its operators. Each event is stored with the change that caused it."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

import msgspec
import structlog

from tidings.config import ConfigError, Settings
from tidings.model.problems import suggest
from tidings.model.statuses import FINAL, Priority
from tidings.model.time import HOUR, MINUTE, to_text
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import events
from tidings.store.queries.events import Alert, WebhookEvent

log = structlog.get_logger()

ALERTS = (
    "breaker_open",
    "provider_misconfigured",
    "provider_refusing",
    "dead_letters",
    "lane_growing",
    "sms_limit",
    "tenant_limit",
    "webhook_failing",
    "campaign_paused",
)
TYPES = (
    *(f"delivery.{status}" for status in sorted(FINAL)),
    *(f"alert.{name}" for name in ALERTS),
    "preference.changed",
    "notification.read",
    "notification.clicked",
)

# Trouble is the same outage until this long has passed without it: longer than any default retry wait.
SAME_OUTAGE = HOUR
AFTER_RECOVERY = 5 * MINUTE


class Event(NamedTuple):
    type: str
    data: object
    user_id: str | None = None
    priority: Priority = "transactional"  # Right for what a person has just done, or must now do.


def check_subscriptions(settings: Settings) -> None:
    for name, webhook in settings.webhooks.items():
        for pattern in webhook.events:
            if not any(_matches(type, pattern) for type in TYPES):
                raise ConfigError(f"`webhooks.{name}.events`: there is no event {pattern!r}. {suggest(pattern, TYPES)}")


def subscribers(settings: Settings, type: str) -> list[str]:
    hooks = settings.webhooks.items()
    return [name for name, hook in hooks if any(_matches(type, pattern) for pattern in hook.events)]


def publish(tx: Transaction, runtime: Runtime, happened: Sequence[Event]) -> None:
    wanted = [(name, event) for event in happened for name in subscribers(runtime.settings, event.type)]
    if wanted:
        pairs = zip(tx.reserve_ids(len(wanted)), wanted, strict=True)
        events.add(
            tx,
            [
                WebhookEvent(id, name, each.user_id, _body(tx, each), priority=each.priority)
                for id, (name, each) in pairs
            ],
        )


def raise_alert(
    tx: Transaction, runtime: Runtime, subject: str, name: str, detail: str, *, unless: Collection[str] = ()
) -> None:
    """Tell a person, once per outage. `unless` names subjects whose own alert would explain this one."""
    tx.lock("alerts", [0])
    active = events.active_alerts(tx)
    if alert := active.get(subject):
        alert.detail, alert.active_until, alert.recovered_at = detail, tx.now + SAME_OUTAGE, None
        events.save_alert(tx, alert)
    elif active.keys().isdisjoint(unless):
        events.save_alert(tx, Alert(subject, f"alert.{name}", detail, tx.now, tx.now + SAME_OUTAGE))
        publish(tx, runtime, [Event(f"alert.{name}", {"subject": subject, "detail": detail})])
        # The detail may quote a provider, and so an address: it stays out of the log.
        tx.after_commit(lambda: log.warning("alert", type=f"alert.{name}", subject=subject))


def end_alert(tx: Transaction, subject: str) -> None:
    """It lingers a little, so that trouble that comes and goes is still one alert."""
    tx.lock("alerts", [0])
    alert = events.active_alerts(tx).get(subject)
    if alert and alert.recovered_at is None:
        alert.recovered_at, alert.active_until = tx.now, min(alert.active_until, tx.now + AFTER_RECOVERY)
        events.save_alert(tx, alert)


def provider_subject(name: str) -> str:
    return f"provider/{name}"


def provider_subjects(settings: Settings, channel: str) -> list[str]:
    return [*map(provider_subject, settings.channels[channel].providers)] if channel in settings.channels else []


def _body(tx: Transaction, event: Event) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode({"type": event.type, "timestamp": to_text(tx.now), "data": event.data}))


@cache
def _matches(type: str, pattern: str) -> bool:
    return fnmatchcase(type, pattern)
