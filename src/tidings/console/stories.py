"""Notifications as the console tells them.

To the API, an item of a digest has ended: it is `skipped`, and `merged_into` names the digest. To a person it has
neither left nor been dropped, so here it takes its digest's status, with the reason `digest`.
"""

from collections.abc import Sequence

from tidings.api.routes import notifications
from tidings.console.page_call import PageCall
from tidings.model.deliveries import Delivery
from tidings.model.ids import notification_of, parse_id
from tidings.model.problems import NotFound
from tidings.model.statuses import notification_status
from tidings.model.time import to_datetime
from tidings.model.views import DeliveryView, NotificationView, Page
from tidings.store import Transaction
from tidings.store.queries import deliveries
from tidings.store.queries import notifications as stored


async def get(call: PageCall, id: str) -> NotificationView:
    return await told(call, await call.ask(notifications.get_notification, id))


async def find(call: PageCall, query: notifications.Search) -> Page[NotificationView]:
    found = await call.ask(notifications.list_notifications, query)
    await _follow_digests(call, found.items)
    return found


async def told(call: PageCall, notification: NotificationView) -> NotificationView:
    await _follow_digests(call, [notification])
    return notification


async def of_test(call: PageCall) -> NotificationView | None:
    """The test send that the page's address names. Its page shows what becomes of it."""
    try:
        return await get(call, call.param("test")) if call.param("test") else None
    except NotFound:
        return None


async def _follow_digests(call: PageCall, found: Sequence[NotificationView]) -> None:
    if items := [(each, item) for each in found for item in each.deliveries if item.merged_into]:
        digests = await call.runtime.db.read(lambda tx: _digests(tx, [item for _, item in items]))
        for notification, item in items:
            if digest := digests.get(_carrier_id(item)):
                item.status, item.reason, item.due_at = digest.status, "digest", to_datetime(digest.due_at)
                notification.status = notification_status([each.status for each in notification.deliveries])
                ending = [each for each in notification.timeline if (each.delivery, each.event) == (item.id, "skipped")]
                ending[-1].event = "gathered"


def _digests(tx: Transaction, items: Sequence[DeliveryView]) -> dict[int, Delivery]:
    """A collapse has a carrier too, but its items are replaced, and so are truly skipped."""
    carriers = stored.by_id(tx, {notification_of(_carrier_id(each)) for each in items})
    made = deliveries.of_notifications(tx, [id for id, each in carriers.items() if each.options.digest])
    return {each.id: each for group in made.values() for each in group}


def _carrier_id(item: DeliveryView) -> int:
    return parse_id("dlv", item.merged_into or "") or 0
