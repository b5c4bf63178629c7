"""What this process has done since it started, for Prometheus. It counts by the batch, and only what commits."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import structlog

from tidings.model.deliveries import Delivery
from tidings.model.ids import first_id_at, public_id
from tidings.model.messages import Outcome
from tidings.model.notifications import Notification
from tidings.model.statuses import FINAL, Priority, Reason, Status
from tidings.model.tenants import label_of
from tidings.model.time import SECOND, Instant
from tidings.rules.decisions import DeliveryContext
from tidings.runtime.tracing import Tracer
from tidings.store import Transaction

log = structlog.get_logger()

BOUNDS = (10, 25, 50, 100, 250, 500, *(seconds * SECOND for seconds in (1, 2, 5, 10, 30, 60, 300, 1800, 7200)))
LEFT: frozenset[Status] = frozenset({"sent", "delivered"})
IDS_LOGGED = 10

_IDS_A_MILLISECOND = first_id_at(1)


class Change(NamedTuple):
    channel: str
    priority: Priority
    was: Status | None
    status: Status
    reason: Reason | None

    @property
    def is_departure(self) -> bool:
        return self.status in LEFT and self.was not in LEFT  # A receipt is not a second one.


Changes = dict[Change, list[Delivery]]


def group_changes(changed: Sequence[Delivery]) -> Changes:
    """The one walk over a batch that the metrics and the console's charts share."""
    groups: defaultdict[tuple[str, Priority, Status | None, Status, Reason | None], list[Delivery]] = defaultdict(list)
    for each in changed:
        if each.status not in ("queued", "sending") and each.status != each.was:
            groups[each.channel, each.priority, each.was, each.status, each.reason].append(each)
    return {Change(*key): group for key, group in groups.items()}


@dataclass(slots=True)
class Histogram:
    """Of milliseconds. The last count is of those beyond every bound."""

    counts: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS) + 1))
    total: int = 0

    def add(self, length: int) -> None:
        self.counts[bisect_left(BOUNDS, length)] += 1
        self.total += length

    def add_sorted(self, lengths: list[int]) -> None:
        done = 0
        for place, bound in enumerate((*BOUNDS, float("inf"))):
            within = bisect_right(lengths, bound)
            self.counts[place] += within - done
            done = within
        self.total += sum(lengths[bisect_right(lengths, 0) :])  # Under load, ids run a moment ahead of the clock.


class Meter:
    """Changed only on the event loop, so it needs no lock."""

    def __init__(self, tracer: Tracer | None = None) -> None:
        self._tracer = tracer
        self.accepted = Counter[Priority]()
        self.finished = Counter[tuple[str, Priority, Status, Reason | None]]()
        self.receipts = Counter[tuple[str, str]]()
        self.segments = Counter[str]()
        self.released = Counter[Priority]()
        self.child_restarts = 0
        self.waits = defaultdict[Priority, Histogram](Histogram)
        self.calls = defaultdict[tuple[str, str], Histogram](Histogram)

    def count_accepted(self, tx: Transaction, accepted: Sequence[Notification]) -> None:
        tx.after_commit(partial(self.accepted.update, [each.priority for each in accepted]))

    def count_changes(self, tx: Transaction, changes: Changes) -> None:
        for change, group in changes.items():
            if change.status in FINAL:
                tx.after_commit(partial(self._count_ended, change, group, tx.now))

    def count_receipt(self, tx: Transaction, provider: str, event: str) -> None:
        tx.after_commit(partial(self.receipts.update, [(label_of(provider), event)]))

    def count_release(self, tx: Transaction, priority: Priority) -> None:
        tx.after_commit(partial(self.released.update, [priority]))

    def count_call(
        self, context: DeliveryContext, outcome: Outcome, segments: int, began: Instant, now: Instant
    ) -> None:
        provider = label_of(context.delivery.provider or "")
        self.calls[provider, outcome.verdict].add(now - began)
        if segments and outcome.verdict == "accepted":
            self.segments[provider] += segments
        if self._tracer and context.notification.options.traceparent:
            self._tracer.record(context, outcome, began, now)

    def _count_ended(self, change: Change, group: list[Delivery], now: Instant) -> None:
        self.finished[change.channel, change.priority, change.status, change.reason] += len(group)
        if change.is_departure:
            # Time that it was held on purpose is no delay.
            starts = [each.notes.free_at or each.id // _IDS_A_MILLISECOND for each in group]
            self.waits[change.priority].add_sorted(sorted([now - start for start in starts]))
        elif change.status in ("failed", "dead", "uncertain"):
            ids = [public_id("dlv", each.id) for each in group[:IDS_LOGGED]]
            log.warning(
                f"deliveries_{change.status}", channel=change.channel, reason=change.reason, count=len(group), ids=ids
            )
