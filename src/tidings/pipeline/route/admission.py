"""Decides whether each delivery joins its lane, is held, is merged or ends.

The router asks when a delivery is made, the scheduler when its hold runs out, and explain without saving.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from tidings.model.deliveries import Delivery
from tidings.model.ids import first_id_at, notification_of
from tidings.model.time import Instant
from tidings.model.transitions import Transition
from tidings.pipeline.ledger import ledger
from tidings.pipeline.route.merging import Merger
from tidings.rules import decisions
from tidings.rules.decisions import DeliveryContext
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import caps
from tidings.store.queries.caps import CapUse

_QUEUED = Transition("queued")

ReadUses = Callable[[Transaction, Collection[str], Instant], list[CapUse]]


class Admission:
    def __init__(
        self,
        tx: Transaction,
        runtime: Runtime,
        contexts: Sequence[DeliveryContext],
        new_id: Callable[[], int] | None = None,
        read_uses: ReadUses = caps.uses,
    ) -> None:
        self._tx, self._runtime, self._contexts = tx, runtime, contexts
        self._caps = _Caps(tx, runtime, contexts, read_uses)
        self.cap_uses = self._caps.new_uses
        self.merger = Merger(tx, runtime, contexts, new_id or (lambda: tx.reserve_ids(1)[0]))
        if digests := [context for context in contexts if context.has_stopped_items]:
            self.merger.take_out_stopped(digests)
        for context in contexts:
            if context.delivery.status != "cancelled":  # As a digest is that has just lost its last item.
                self._admit(context)

    def save(self) -> None:
        tx, merged = self._tx, self.merger.changed
        tx.verbs.add_notifications(self.merger.digests)
        caps.add(tx, self.cap_uses)
        own = [context for context in self._contexts if context.delivery.id not in merged]
        ledger.record(tx, self._runtime, [*(context.delivery for context in own), *merged.values()])
        tx.verbs.remember([context for context in own if context.delivery.status == "queued"])

    def _admit(self, context: DeliveryContext) -> None:
        settings, now, delivery = self._runtime.settings, self._tx.now, context.delivery
        decision = (
            decisions.refusal(context, settings, now)
            or self.merger.hold(context, decisions.send_at(context, now))
            or self.merger.merge(context)
            or decisions.quiet_hours(context, settings, now)
            or (context.kind.cap and self._cap(context))
            or _QUEUED
        )
        if decision is _QUEUED:
            delivery.due_at = min(delivery.due_at, now)
        if (
            delivery.line is None
            and context.kind.keeps_order
            and (decision is _QUEUED or decision.reason == "quiet_hours")
        ):
            delivery.join_line(_position(delivery, context.notification.options.send_at))
        delivery.move(decision, now)

    def _cap(self, context: DeliveryContext) -> Transition | None:
        decision = self._caps.take(context)
        if decision and context.kind.cap and context.kind.cap.over == "digest":
            return self.merger.gather(context) or decision
        return decision


def _position(delivery: Delivery, send_at: Instant | None) -> int:
    """Lines go by the moment at which each delivery became free to leave."""
    if delivery.was == "scheduled":
        return first_id_at(delivery.due_at)
    return delivery.id if send_at is None else first_id_at(send_at)


class _Caps:
    def __init__(self, tx: Transaction, runtime: Runtime, contexts: Sequence[DeliveryContext], read: ReadUses) -> None:
        self._now = tx.now
        self._periods = {
            context.delivery.id: period
            for context in contexts
            if context.kind.cap and (period := decisions.cap_period(context, runtime.settings, tx.now))
        }
        self._uses: defaultdict[tuple[str, str, str], list[CapUse]] = defaultdict(list)
        self.new_uses: list[CapUse] = []
        if self._periods:
            user_ids = {context.delivery.user_id or "" for context in contexts if context.delivery.id in self._periods}
            tx.lock("caps", user_ids)
            for use in read(tx, user_ids, min(start for start, _ in self._periods.values())):
                self._uses[use.user_id, use.cap, use.channel].append(use)

    def take(self, context: DeliveryContext) -> Transition | None:
        """Take a place under the cap, or say that there is none."""
        delivery, cap = context.delivery, context.kind.cap
        if cap is None or delivery.id not in self._periods:
            return None
        start, end = self._periods[delivery.id]
        name = f"group/{cap.group}" if cap.group else context.notification.kind
        name += f"\n{delivery.tenant}" if delivery.tenant else ""
        uses = self._uses[delivery.user_id or "", name, delivery.channel]
        # A push to several devices is one message.
        others = {notification_of(use.delivery_id) for use in uses if use.at >= start} - {context.notification.id}
        if decision := decisions.over_cap(context, len(others), end):
            return decision
        uses.append(use := CapUse(delivery.user_id or "", delivery.id, name, delivery.channel, self._now))
        self.new_uses.append(use)
        delivery.notes.counted = True
        return None
