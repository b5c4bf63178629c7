"""What became of notifications, told as callers read it."""

from collections.abc import Mapping, Sequence
from typing import get_args

from tidings.model.deliveries import Delivery
from tidings.model.ids import parse_id, public_id
from tidings.model.notifications import Notification
from tidings.model.problems import NotFound
from tidings.model.statuses import notification_status
from tidings.model.templates import Template
from tidings.model.time import Instant, to_datetime
from tidings.model.views import DeliveryView, NotificationView, TimelineEntry, delivery_fields
from tidings.pipeline.ledger.waits import Wait, waits_of
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import deliveries, engagements, notifications
from tidings.store.queries.engagements import Action


def get_notification(tx: Transaction, text: str) -> Notification:
    id = parse_id("ntf", text) or 0
    if found := notifications.by_id(tx, [id]).get(id):
        return found
    for prefix, route in (("run", "runs"), ("brd", "broadcasts")):
        if parse_id(prefix, text):
            raise NotFound(f"{text} is not a notification. Ask for it under /v1/{route}.")
    raise NotFound(f"There is no notification {text[:100]!r}. It may have passed `store.retention`.")


def describe(tx: Transaction, runtime: Runtime, found: Sequence[Notification]) -> list[NotificationView]:
    made = deliveries.of_notifications(tx, [each.id for each in found])
    every = [delivery for group in made.values() for delivery in group]
    _point_to_carriers(tx, every)
    waits = waits_of(tx, runtime, every)
    templates = runtime.catalog.versions(tx, {each.template_id for each in found})
    engaged = engagements.of_notifications(tx, list(made))
    return [_view(each, made[each.id], templates, waits, engaged[each.id]) for each in found]


def _point_to_carriers(tx: Transaction, found: list[Delivery]) -> None:
    """A collapsed delivery points to its window's first, and that one to the carrier."""
    targets = {each.notes.merged_into for each in found if each.notes.merged_into}
    onward = {each.id: each.notes.merged_into for each in deliveries.ended(tx, targets, to_change=False)}
    for delivery in found:
        delivery.notes.merged_into = onward.get(delivery.notes.merged_into or 0) or delivery.notes.merged_into


def _view(
    notification: Notification,
    made: list[Delivery],
    templates: Mapping[int, Template],
    waits: Mapping[int, Wait],
    engaged: Mapping[str, Instant],
) -> NotificationView:
    template = templates.get(notification.template_id or 0)
    return NotificationView(
        id=public_id("ntf", notification.id),
        user=notification.user_id,
        template=template.name if template else None,
        template_version=template.version if template else None,
        kind=notification.kind,
        priority=notification.priority,
        status=notification_status([each.status for each in made]),
        campaign=None if notification.campaign_id is None else public_id("cmp", notification.campaign_id),
        created_at=to_datetime(notification.created_at),
        deliveries=[DeliveryView(**delivery_fields(each, waits.get(each.id))) for each in made],
        timeline=_timeline(notification, made, engaged),
        traceparent=notification.options.traceparent,
        run=None if notification.run_id is None else public_id("run", notification.run_id),
        read_at=to_datetime(engaged["read"]) if "read" in engaged else None,
        clicked_at=to_datetime(engaged["clicked"]) if "clicked" in engaged else None,
        tenant=notification.tenant or None,
        broadcast=None if notification.broadcast_id is None else public_id("brd", notification.broadcast_id),
        about=notification.options.about or [],
    )


def _timeline(notification: Notification, made: list[Delivery], engaged: Mapping[str, Instant]) -> list[TimelineEntry]:
    entries = [
        TimelineEntry(to_datetime(event.at), public_id("dlv", each.id), event.event, event.provider, event.detail)
        for each in made
        for event in each.timeline
    ]
    entries += [
        TimelineEntry(to_datetime(engaged[each]), None, each, None, None)
        for each in get_args(Action)
        if each in engaged
    ]
    accepted = TimelineEntry(to_datetime(notification.created_at), None, "accepted", None, None)
    removed = notification.options.removed or {}
    sanitised = [
        TimelineEntry(accepted.at, public_id("dlv", each.id), "sanitised", None, _removal(removed[each.channel]))
        for each in made
        if each.channel in removed
    ]
    return [accepted, *sanitised, *sorted(entries, key=lambda entry: entry.at)]


def _removal(names: list[str]) -> str:
    return f"Literal HTML may not run or submit, so these were removed: {', '.join(names)}."
