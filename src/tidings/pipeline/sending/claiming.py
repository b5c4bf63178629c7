"""Marks deliveries `sending`, after a last check, and only those that can start at once."""

from collections.abc import Sequence

from msgspec import Struct

from tidings.model.deliveries import Delivery, Lane
from tidings.model.time import SECOND, Instant
from tidings.pipeline.cases import load_cases
from tidings.pipeline.core import Core
from tidings.pipeline.recording import ledger
from tidings.pipeline.sending.accounts import Probe
from tidings.pipeline.sending.capacity import Capacity, Outlet, Share
from tidings.pipeline.sending.sms_limit import SmsLimit
from tidings.pipeline.writing.composing import Composer
from tidings.rules.decisions import Case, last_check
from tidings.store import Transaction

LEASE = 10 * SECOND
STEP_ASIDE = 250  # For one that cannot start yet, so that it does not stand in the way of those that can.
PROBE_CHOICES = 16
ATTACHMENT_MEMORY = 32 * 2**20  # For calls in flight; transactional ones may take as much again.


class Claim(Struct, gc=False):
    case: Case
    composer: Composer
    at: Instant
    probe: Probe | None


class Claiming:
    def __init__(self, tx: Transaction, core: Core, capacity: Capacity, attachment_room: int) -> None:
        self._tx, self._core, self._capacity = tx, core, capacity
        self._attachment_room = attachment_room
        self._sms_limit = SmsLimit(tx, core)
        self._changed: list[Delivery] = []
        self.claims: list[Claim] = []
        self.again_at: Instant | None = None

    def claim(self, lanes: Sequence[Lane]) -> None:
        """Lanes are served in the order given, except that they take turns to probe a provider that is down."""
        fronts = self._core.lanes.fronts(self._tx, [lane for lane in lanes if not self._capacity.is_paused(lane)])
        for lane in sorted((lane for lane in lanes if lane in fronts), key=self._capacity.refused_at):
            if fronts[lane] <= self._tx.now:
                self._claim_from(lane)
                self._look_again(self._capacity.opens_at(lane))
            else:
                self._look_again(fronts[lane])
        ledger.record(self._tx, self._core, self._changed)
        self._tx.recall.keep([claim.case for claim in self.claims])
        self._capacity.save()
        self._sms_limit.save()

    def _claim_from(self, lane: Lane) -> None:
        share = self._capacity.share(lane)
        if not share.size:
            return
        limit = max(share.size, PROBE_CHOICES) if share.probes else share.size
        cases = load_cases(self._tx, self._core, self._core.lanes.ready(self._tx, lane, limit))
        if share.probes:  # A probe may well go unanswered, so it is best one that can be sent again.
            cases.sort(key=lambda case: not case.kind.resends(lane.priority))
        composer = Composer(self._tx, self._core, cases)
        claimed, changed = len(self.claims), len(self._changed)
        self._assign(lane, share, [case for case in cases if not case.delivery.notes.tried], composer)
        if failed_before := [case for case in cases if case.delivery.notes.tried]:
            self._assign(lane, self._capacity.share(lane, failing_over=True), failed_before, composer)
        if len(self._changed) - changed > len(self.claims) - claimed:
            self._look_again(self._tx.now)  # Some turned out not to need the room that was there for them.

    def _assign(self, lane: Lane, share: Share, cases: list[Case], composer: Composer) -> None:
        now, settings = self._tx.now, self._core.settings
        reserve = ATTACHMENT_MEMORY if lane.priority == "transactional" else 0
        for case in cases:
            delivery, tried = case.delivery, case.delivery.notes.tried
            if tried and not self._capacity.can_fail_over(lane, tried):
                tried.clear()  # The others have gone down since, so a new round begins.
            if decision := last_check(case, settings, now) or self._sms_limit.check(case, composer):
                decision.apply(delivery, now)
            elif (size := attachment_bytes(case)) and size > self._attachment_room + reserve:
                delivery.due_at = now + STEP_ASIDE
            elif outlet := share.take(tried):
                self._attachment_room -= size
                self._start(case, outlet, composer, share.probes.get(outlet))
            elif tried:
                delivery.due_at = now + STEP_ASIDE
            else:
                continue
            self._changed.append(delivery)
        share.close()

    def _start(self, case: Case, outlet: Outlet, composer: Composer, probe: Probe | None) -> None:
        delivery, now = case.delivery, self._tx.now
        self._sms_limit.spend(case)
        delivery.move("sending", now, provider=outlet.name)
        delivery.provider, delivery.lease_until = outlet.name, now + LEASE
        delivery.attempts += 1
        self.claims.append(Claim(case, composer, now, probe))

    def _look_again(self, at: Instant | None) -> None:
        if at is not None and (self.again_at is None or at < self.again_at):
            self.again_at = at


def attachment_bytes(case: Case) -> int:
    return case.notification.options.attachments if case.delivery.channel == "email" else 0
