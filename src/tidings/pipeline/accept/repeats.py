"""How long an idempotency key holds, and what its repeat is told."""

from collections.abc import Collection

from msgspec import Struct

from tidings.model.ids import STEP
from tidings.model.statuses import notification_status
from tidings.model.time import Instant
from tidings.runtime.origins import Origins
from tidings.store import Transaction
from tidings.store.queries import deliveries, pruning

_PENDING = ("queued", "scheduled", "running")


class First(Struct, gc=False):
    """The request that a key was first used for."""

    fingerprint: int
    notification_id: int
    status: str = "queued"


def firsts(tx: Transaction, origins: Origins, keys: Collection[int], since: Instant) -> dict[int, First]:
    """Of the keys that hold: those used since then, and those whose work is still pending."""
    if not (uses := tx.verbs.key_uses(keys)):
        return {}
    kept = pruning.existing(tx, {use.notification_id for use in uses.values()})
    made = deliveries.of_notifications(tx, kept)
    statuses: dict[int, str] = {id: notification_status([each.status for each in made[id]]) for id in kept}
    statuses |= origins.statuses(tx, (use.notification_id for use in uses.values() if use.notification_id % STEP))
    return {
        key: First(use.fingerprint, use.notification_id, statuses.get(use.notification_id, "unknown"))
        for key, use in uses.items()
        if use.created_at > since or statuses.get(use.notification_id) in _PENDING
    }
