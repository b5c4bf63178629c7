"""Decides whether each delivery joins its lane, is held, is merged or ends.

The router asks when a delivery is made, the scheduler when its hold runs out, and explain without saving.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from tidings.model.deliveries import Delivery
from tidings.model.ids import first_id_at, notification_of
from tidings.model.time import Instant
from tidings.model.transitions import Transition
from tidings.pipeline.core import Core
from tidings.pipeline.recording import ledger
from tidings.pipeline.routing.merging import Merger
from tidings.rules import decisions
from tidings.rules.decisions import Case
from tidings.store import Transaction, caps
from tidings.store.caps import CapUse

_QUEUED = Transition("queued")


class Admission:
    def __init__(
        self, tx: Transaction, core: Core, cases: Sequence[Case], new_id: Callable[[], int] | None = None
    ) -> None:
        self._tx, self._core, self._cases = tx, core, cases
        self._caps = _Caps(tx, core, cases)
        self.merger = Merger(tx, core, cases, new_id or (lambda: tx.reserve_ids(1)[0]))
        if digests := [case for case in cases if case.has_stopped_items]:
            self.merger.take_out_stopped(digests)
        for case in cases:
            if case.delivery.status != "cancelled":  # As a digest is that has just lost its last item.
                self._admit(case)

    def save(self) -> None:
        tx, merged = self._tx, self.merger.changed
        tx.verbs.add_notifications(self.merger.digests)
        caps.add(tx, self._caps.new_uses)
        own = [case for case in self._cases if case.delivery.id not in merged]
        ledger.record(tx, self._core, [*(case.delivery for case in own), *merged.values()])
        tx.verbs.remember([case for case in own if case.delivery.status == "queued"])

    def _admit(self, case: Case) -> None:
        settings, now, delivery = self._core.settings, self._tx.now, case.delivery
        decision = (
            decisions.refusal(case, settings, now)
            or self.merger.hold(case, decisions.send_at(case, now))
            or self.merger.merge(case)
            or decisions.quiet_hours(case, settings, now)
            or (case.kind.cap and self._cap(case))
            or _QUEUED
        )
        if decision is _QUEUED:
            delivery.due_at = min(delivery.due_at, now)
        if (
            delivery.line is None
            and case.kind.keeps_order
            and (decision is _QUEUED or decision.reason == "quiet_hours")
        ):
            delivery.join_line(_position(delivery, case.notification.options.send_at))
        delivery.move(decision, now)

    def _cap(self, case: Case) -> Transition | None:
        decision = self._caps.take(case)
        if decision and case.kind.cap and case.kind.cap.over == "digest":
            return self.merger.gather(case) or decision
        return decision


def _position(delivery: Delivery, send_at: Instant | None) -> int:
    """Lines go by the moment at which each delivery became free to leave."""
    if delivery.was == "scheduled":
        return first_id_at(delivery.due_at)
    return delivery.id if send_at is None else first_id_at(send_at)


class _Caps:
    def __init__(self, tx: Transaction, core: Core, cases: Sequence[Case]) -> None:
        self._now = tx.now
        self._periods = {
            case.delivery.id: period
            for case in cases
            if case.kind.cap and (period := decisions.cap_period(case, core.settings, tx.now))
        }
        self._uses: defaultdict[tuple[str, str, str], list[CapUse]] = defaultdict(list)
        self.new_uses: list[CapUse] = []
        if self._periods:
            user_ids = {case.delivery.user_id or "" for case in cases if case.delivery.id in self._periods}
            tx.lock("caps", user_ids)
            for use in caps.uses(tx, user_ids, since=min(start for start, _ in self._periods.values())):
                self._uses[use.user_id, use.cap, use.channel].append(use)

    def take(self, case: Case) -> Transition | None:
        """Take a place under the cap, or say that there is none."""
        delivery, cap = case.delivery, case.kind.cap
        if cap is None or delivery.id not in self._periods:
            return None
        start, end = self._periods[delivery.id]
        name = f"group/{cap.group}" if cap.group else case.notification.kind
        uses = self._uses[delivery.user_id or "", name, delivery.channel]
        # A push to several devices is one message.
        others = {notification_of(use.delivery_id) for use in uses if use.at >= start} - {case.notification.id}
        if decision := decisions.over_cap(case, len(others), end):
            return decision
        uses.append(use := CapUse(delivery.user_id or "", delivery.id, name, delivery.channel, self._now))
        self.new_uses.append(use)
        delivery.notes.counted = True
        return None
