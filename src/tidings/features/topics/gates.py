"""The last word on a broadcast's deliveries: none leaves once it is cancelled, or its user has left its topics."""

from collections.abc import Sequence
from typing import NamedTuple

from tidings.model.transitions import Transition
from tidings.rules.decisions import CANCELLED, Gate
from tidings.store import Transaction
from tidings.store.queries import broadcasts, topics
from tidings.store.queries.topics import Subscription

_CANCELLED = Gate(stop=CANCELLED)
_LEFT = Gate(stop=Transition("skipped", "unsubscribed", "Its user stopped following the topic before it left."))


class Asked(NamedTuple):
    delivery_id: int
    broadcast_id: int
    user_id: str


def broadcast_gates(tx: Transaction, asked: Sequence[Asked]) -> dict[int, Gate]:
    # The lock makes a cancel wait for claims under way, so that it sees all that are being sent.
    found = broadcasts.by_id(tx, {each.broadcast_id for each in asked}, "FOR KEY SHARE")
    reasons = {
        each: [Subscription(broadcast.tenant, name, each.user_id) for name in broadcast.topics]
        for each in asked
        if (broadcast := found.get(each.broadcast_id))
    }
    existing = topics.existing(tx, {subscription for each in reasons.values() for subscription in each})
    gates = {each.delivery_id: _LEFT for each, own in reasons.items() if existing.isdisjoint(own)}
    return gates | {each.delivery_id: _CANCELLED for each in reasons if found[each.broadcast_id].cancelled}
