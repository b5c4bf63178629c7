"""Broadcasts as the pipeline sees them: each has the last word on its deliveries, and counts what becomes of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from tidings.features.topics.gates import Asked, broadcast_gates
from tidings.features.topics.history import status_of
from tidings.model.deliveries import Delivery
from tidings.model.ids import first_id_at, notification_of
from tidings.model.notifications import Notification
from tidings.model.statuses import notification_status
from tidings.model.topics import Broadcast
from tidings.rules.decisions import Gate
from tidings.runtime.origins import ByOrigin, Origin
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import broadcasts, deliveries, notifications, queue, topics
from tidings.store.queries.topics import Subscription

_MERGED = "merged"  # Above zero once any of its deliveries has gone into a digest or a collapse.


class BroadcastOrigin(Origin):
    def start(self, tx: Transaction, runtime: Runtime, plans: Mapping[int, Broadcast]) -> list[Notification]:
        broadcasts.add(tx, [_started(tx, id, draft) for id, draft in plans.items()])
        return []

    def statuses(self, tx: Transaction, ids: Collection[int]) -> dict[int, str]:
        return {id: status_of(each, broadcasts.totals(tx, id)) for id, each in broadcasts.by_id(tx, ids).items()}

    def gates(self, tx: Transaction, runtime: Runtime, deliveries: ByOrigin[int]) -> dict[int, Gate]:
        people = notifications.users_of(tx, {notification_of(id) for own in deliveries.values() for id in own})
        pairs = ((id, origin_id) for origin_id, own in deliveries.items() for id in own)
        return broadcast_gates(tx, [Asked(*pair, people.get(notification_of(pair[0])) or "") for pair in pairs])

    def record(self, tx: Transaction, changed: ByOrigin[Delivery], digests: ByOrigin[Delivery]) -> None:
        """A recipient counts under the status of their notification, which all its deliveries have a part in."""
        news = defaultdict[tuple[int, int], dict[int, Delivery]](dict)
        for id, own in changed.items():
            for delivery in own:
                news[id, delivery.notification_id][delivery.id] = delivery
        known = {each.notification_id for own in changed.values() for each in own if each.was}
        tx.lock("broadcast recipients", known)  # Or two nodes could each end one delivery, unseen by the other.
        stored, changes = deliveries.of_notifications(tx, known) if known else {}, Counter[tuple[int, str]]()
        for (id, notification_id), own_news in news.items():
            others = [each.status for each in stored.get(notification_id, ()) if each.id not in own_news]
            if before := [*others, *(each.was for each in own_news.values() if each.was)]:
                changes[id, notification_status(before)] -= 1
            changes[id, notification_status([*others, *(each.status for each in own_news.values())])] += 1
            changes[id, _MERGED] += sum(each.reason == "merged" for each in own_news.values())
        broadcasts.count(tx, changes)
        for priority in {each.priority for own in changed.values() for each in own if each.was}:
            tx.announce(broadcasts.topic(priority))  # Its lanes may have room again.

    def cancel(self, tx: Transaction, ids: Collection[int]) -> tuple[int, list[int]]:
        """The gates stop all of it at once. The feeder then ends what waits, a batch at a time."""
        broadcasts.lock(tx, {each.priority for each in broadcasts.by_id(tx, ids).values()})
        found = broadcasts.by_id(tx, ids, "FOR UPDATE").values()
        running = [each for each in found if _may_yet_leave(each, broadcasts.totals(tx, each.id))]
        for broadcast in running:
            if broadcast.fed_at is None:
                broadcasts.count(tx, {(broadcast.id, "cancelled"): broadcast.pending})
                broadcast.fed += broadcast.pending
                broadcasts.end_feeding(tx, broadcast)
            broadcast.cancelled, broadcast.wake_at = True, tx.now
            broadcasts.save(tx, broadcast)
        return len(running), [id for each in running for id in queue.being_sent(tx, each.id)]


def _may_yet_leave(broadcast: Broadcast, totals: Counter[str]) -> bool:
    """One that has finished may still have items in a digest or a collapse that waits."""
    return not broadcast.cancelled and (status_of(broadcast, totals) == "running" or totals[_MERGED] > 0)


def _started(tx: Transaction, id: int, draft: Broadcast) -> Broadcast:
    assert draft.plan
    starts_at = max(tx.now, draft.plan.notification.options.send_at or 0)
    left_out = [Subscription(draft.tenant, name, user) for name in draft.topics for user in draft.plan.excluded]
    expected = topics.sizes(tx, draft.tenant, draft.topics).total() - len(topics.existing(tx, left_out))
    turn = first_id_at(starts_at) if starts_at > tx.now else id
    return replace(draft, id=id, turn=turn, created_at=tx.now, expected=expected, wake_at=starts_at)
