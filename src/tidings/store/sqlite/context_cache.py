"""What the one writer has just saved, kept so that the next stage need not read it back.

A delivery is routed, claimed and settled within milliseconds, and reading its rows again costs more than writing them.
A verb that changes a delivery or its notification forgets that context. All are forgotten on a rollback, on a commit by
another process, and on any other statement that writes a table which is not listed below. So a new table is safe by
default. Only `blocked` and `lease_until` may be out of date.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from tidings.model.deliveries import Delivery
from tidings.rules.decisions import DeliveryContext

ROOM = 4096
LARGEST = 4096  # Bytes of rows for each context. With ROOM it bounds the memory.

# Written all the time, and no context is made from them. What an origin says is always read afresh.
_IRRELEVANT = frozenset({
    "sequence", "counters", "idempotency_keys", "staged_keys", "attachments", "buckets", "cap_uses", "inbox",
    "provider_health", "alerts", "webhook_events", "webhook_health", "campaigns", "recipients", "attempt_references",
    "receipts", "soft_bounces", "api_keys", "sweeps", "runs", "cancel_keys", "schedules", "engagements", "inbox_marks",
    "receipt_polls", "threads", "report_changes", "reports", "broadcasts", "broadcast_topics", "subscriptions",
    "topics",
})  # fmt: skip
_WRITTEN = re.compile(r"\b(?:(?<!DO )(?<!FOR )UPDATE|INTO|DELETE\s+FROM)\s+(\w+)")


class ContextCache:
    def __init__(self) -> None:
        self.contexts: dict[int, DeliveryContext] = {}  # By delivery.

    def keep(self, contexts: Sequence[DeliveryContext], size: int) -> None:
        """`size` is about that of their rows, in bytes."""
        if len(contexts) > ROOM or size > LARGEST * len(contexts):
            return
        if len(self.contexts) + len(contexts) > ROOM:
            self.contexts.clear()  # Or those in a paused lane would take the room for good.
        self.contexts.update({each.delivery.id: each for each in contexts})

    def take(self, delivery: Delivery) -> DeliveryContext | None:
        """The context of this very object, which is then the caller's to change."""
        context = self.contexts.pop(delivery.id, None)
        return context if context is not None and context.delivery is delivery else None

    def forget(self, ids: Iterable[int]) -> None:
        for id in self.contexts.keys() & ids:
            del self.contexts[id]

    def clear(self) -> None:
        self.contexts.clear()


@lru_cache(maxsize=1024)
def may_change_contexts(sql: str) -> bool:
    return not _IRRELEVANT.issuperset(_WRITTEN.findall(sql))
