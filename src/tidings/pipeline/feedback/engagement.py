"""Reading, clicking and unsubscribing. All news of them comes here, to tell origins, reports and webhooks."""

from collections.abc import Collection, Mapping, Sequence

from tidings.config.settings import INBOX
from tidings.model.deliveries import Delivery
from tidings.model.ids import notification_of, public_id
from tidings.model.notifications import Notification
from tidings.model.time import to_text
from tidings.pipeline.feedback.clicks import Click
from tidings.pipeline.ledger import reporting
from tidings.recipients.consent import Link
from tidings.runtime.events import Event, publish
from tidings.runtime.meter import LEFT
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import deliveries, engagements, inbox, notifications, search
from tidings.store.queries.engagements import Action
from tidings.store.queries.inbox import Box, Mark
from tidings.store.queries.search import Filters

BATCH = 1000

Origins = Mapping[int, int | None]  # By notification. They are given, since the notification may have been pruned.


def clicked(tx: Transaction, runtime: Runtime, click: Click) -> None:
    read(tx, runtime, origins := {click.notification_id: click.origin_id}, click.channel)
    _record(tx, runtime, "clicked", origins, notifications.by_id(tx, list(origins)).values(), click.channel, click.url)


def unsubscribed(tx: Transaction, runtime: Runtime, link: Link) -> None:
    """A link that names no notification, as in a text, stands for the latest of its kind."""
    if link.notification_id is None:
        wanted = Filters(user=link.user_id, to=link.address, kind=link.kind, channel=link.channel)
        found = [each for each in search.notifications(tx, wanted, None, 10) if each.tenant == link.tenant][:1]
    else:
        found = list(notifications.by_id(tx, [link.notification_id]).values())
    _record(tx, runtime, "unsubscribed", {each.id: each.origin_id for each in found}, found, link.channel)


def read(tx: Transaction, runtime: Runtime, origins: Origins, channel: str) -> None:
    """Whoever reads a digest or a collapse has read what it carries."""
    found = notifications.by_id(tx, list(origins))
    carriers = [id for id, each in found.items() if each.options.digest or each.options.collapse_key]
    made = [each for group in deliveries.of_notifications(tx, carriers).values() for each in group] if carriers else []
    found |= notifications.by_id(tx, {notification_of(id) for each in made for id in each.notes.sources})
    items = {notification_of(id): origin_id for each in made for origin_id, id in each.notes.origin_items}
    _record(tx, runtime, "read", {**origins, **items}, found.values(), channel)


def read_everywhere(tx: Transaction, runtime: Runtime, notification: Notification) -> None:
    """For one that was opened elsewhere, as a push is. The bell then stops counting it too."""
    if notification.user_id is not None:
        box = Box(notification.user_id, notification.tenant)
        inbox.mark(tx, box, inbox.unread_of(tx, box, notification.id), "read")
    read(tx, runtime, {notification.id: notification.origin_id}, "push")


def mark_items(tx: Transaction, runtime: Runtime, box: Box, seqs: list[int], up_to: int, how: Mark) -> bool:
    """These items, or else some of those up to that one. Returns whether there may be more of those."""
    unread = inbox.unread_among(tx, box, seqs, up_to, BATCH) if how in ("read", "archived") else []
    inbox.mark(tx, box, [each.seq for each in unread] if how == "read" else seqs, how)
    if unread:
        read(tx, runtime, {notification_of(each.delivery_id): each.origin_id for each in unread}, INBOX)
    return not seqs and len(unread) == BATCH


def _record(
    tx: Transaction,
    runtime: Runtime,
    action: Action,
    origins: Origins,
    found: Collection[Notification],
    channel: str,
    url: str | None = None,
) -> None:
    first = engagements.add(tx, action, [each.id for each in found]) if found else set()
    runtime.origins.engaged(tx, action, [(origin_id, id) for id, origin_id in origins.items() if origin_id], url)
    made = deliveries.of_notifications(tx, first).values() if first else ()
    reporting.count(tx, action, [_likeliest(group, channel) for group in made if group])
    if action != "unsubscribed":  # That is told as `preference.changed`.
        publish(
            tx, runtime, [_event(tx, action, each, {"url": url} if url else {}) for each in found if each.id in first]
        )


def _likeliest(made: Sequence[Delivery], channel: str) -> Delivery:
    """The one of a notification's deliveries that a report counts the action under."""
    return max(made, key=lambda each: (each.status in LEFT, each.channel == channel))


def _event(tx: Transaction, action: Action, notification: Notification, more: Mapping[str, str]) -> Event:
    data = {
        "notification": public_id("ntf", notification.id),
        "user": notification.user_id,
        "kind": notification.kind,
        "run": notification.run_id and public_id("run", notification.run_id),
        "campaign": notification.campaign_id and public_id("cmp", notification.campaign_id),
        "tenant": notification.tenant or None,
        f"{action}_at": to_text(tx.now),
    }
    return Event(f"notification.{action}", data | dict(more), notification.user_id, "default")
