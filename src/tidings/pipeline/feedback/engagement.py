"""Reading and clicking. Every way of learning of them comes here, and this tells origins and webhooks."""

from collections.abc import Collection, Mapping

from tidings.model.ids import notification_of, public_id
from tidings.model.notifications import Notification
from tidings.model.time import to_text
from tidings.pipeline.feedback.clicks import Click
from tidings.runtime.events import Event, publish
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import deliveries, engagements, inbox, notifications
from tidings.store.queries.engagements import Action
from tidings.store.queries.inbox import Mark

BATCH = 1000

Origins = Mapping[int, int | None]  # By notification. They are given, since the notification may have been pruned.


def clicked(tx: Transaction, runtime: Runtime, click: Click) -> None:
    read(tx, runtime, origins := {click.notification_id: click.origin_id})
    _record(tx, runtime, "clicked", origins, notifications.by_id(tx, list(origins)).values(), url=click.url)


def read(tx: Transaction, runtime: Runtime, origins: Origins) -> None:
    """Whoever reads a digest or a collapse has read what it carries."""
    found = notifications.by_id(tx, list(origins))
    carriers = [id for id, each in found.items() if each.options.digest or each.options.collapse_key]
    made = [each for group in deliveries.of_notifications(tx, carriers).values() for each in group] if carriers else []
    found |= notifications.by_id(tx, {notification_of(id) for each in made for id in each.notes.sources})
    items = {notification_of(id): origin_id for each in made for origin_id, id in each.notes.origin_items}
    _record(tx, runtime, "read", {**origins, **items}, found.values())


def read_everywhere(tx: Transaction, runtime: Runtime, notification: Notification) -> None:
    """For one that was opened elsewhere, as a push is. The bell then stops counting it too."""
    if (user_id := notification.user_id) is not None:
        inbox.mark(tx, user_id, inbox.unread_of(tx, user_id, notification.id), "read")
    read(tx, runtime, {notification.id: notification.origin_id})


def mark_items(tx: Transaction, runtime: Runtime, user_id: str, seqs: list[int], up_to: int, how: Mark) -> bool:
    """These items, or else some of those up to that one. Returns whether there may be more of those."""
    unread = inbox.unread_among(tx, user_id, seqs, up_to, BATCH) if how in ("read", "archived") else []
    inbox.mark(tx, user_id, [each.seq for each in unread] if how == "read" else seqs, how)
    if unread:
        read(tx, runtime, {notification_of(each.delivery_id): each.origin_id for each in unread})
    return not seqs and len(unread) == BATCH


def _record(
    tx: Transaction, runtime: Runtime, action: Action, origins: Origins, found: Collection[Notification], **more: str
) -> None:
    first = engagements.add(tx, action, [each.id for each in found]) if found else set()
    runtime.origins.engaged(tx, action, [(origin_id, id) for id, origin_id in origins.items() if origin_id])
    publish(tx, runtime, [_event(tx, action, each, more) for each in found if each.id in first])


def _event(tx: Transaction, action: Action, notification: Notification, more: Mapping[str, str]) -> Event:
    data = {
        "notification": public_id("ntf", notification.id),
        "user": notification.user_id,
        "kind": notification.kind,
        "run": notification.run_id and public_id("run", notification.run_id),
        "campaign": notification.campaign_id and public_id("cmp", notification.campaign_id),
        f"{action}_at": to_text(tx.now),
    }
    return Event(f"notification.{action}", data | dict(more), notification.user_id, "default")
