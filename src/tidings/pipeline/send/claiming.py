"""Marks deliveries `sending`, after a last check, and only those that can start at once."""

from collections.abc import Sequence

from msgspec import Struct

from tidings.config.settings import INBOX
from tidings.model.deliveries import Delivery, Lane, size_of
from tidings.model.sizes import first_part
from tidings.model.time import SECOND, Instant
from tidings.pipeline.contexts import load_contexts
from tidings.pipeline.ledger import ledger
from tidings.pipeline.send.accounts import Probe
from tidings.pipeline.send.capacity import Capacity, Share
from tidings.pipeline.send.copies import decide_copies
from tidings.pipeline.send.render_time import RenderRoom
from tidings.pipeline.send.sms_limit import SmsLimit
from tidings.pipeline.send.threads import find_threads
from tidings.rules.decisions import DeliveryContext, last_check
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.templates.composing import Composer

LEASE = 10 * SECOND
STEP_ASIDE = 250  # For one that cannot start yet, so that it does not stand in the way of those that can.
PROBE_CHOICES = 16
ATTACHMENT_MEMORY = 32 * 2**20  # For calls in flight; transactional ones may take as much again.


class Claim(Struct, gc=False):
    context: DeliveryContext
    composer: Composer
    at: Instant
    probe: Probe | None
    attachment_bytes: int
    render_seconds: float  # Booked for it, or 0 if it is quick.


class Claiming:
    def __init__(
        self, tx: Transaction, runtime: Runtime, capacity: Capacity, attachment_room: int, render_room: RenderRoom
    ) -> None:
        self._tx, self._runtime, self.capacity = tx, runtime, capacity
        self._attachment_room, self.render_room = attachment_room, render_room
        self._sms_limit = SmsLimit(tx, runtime)
        self._changed: list[Delivery] = []
        self.claims: list[Claim] = []
        self.served: list[Lane] = []
        self.again_at: Instant | None = None

    def claim(self, lanes: Sequence[Lane]) -> None:
        """Lanes are served in the order given, except that they take turns to probe a provider that is down."""
        capacity = self.capacity
        lanes = [lane for lane in lanes if not capacity.is_paused(lane)]
        fronts = self._runtime.lanes.fronts(self._tx, lanes)
        for lane in sorted((lane for lane in lanes if lane in fronts), key=capacity.refused_at):
            if fronts[lane] <= self._tx.now:
                self._claim_from(lane)
                self._look_again(capacity.opens_at(lane))
            else:
                self._look_again(fronts[lane])

    def try_out(self, lane: Lane, stored: list[Delivery]) -> None:
        """Claim just these, in a transaction that is going to be rolled back."""
        self._claim(lane, self.capacity.share(lane), stored)
        self.save()

    def save(self) -> None:
        ledger.record(self._tx, self._runtime, self._changed)
        self._tx.verbs.remember([claim.context for claim in self.claims])
        self._sms_limit.save()

    def _claim_from(self, lane: Lane) -> None:
        share = self.capacity.share(lane)
        if not share.size or not self.render_room.is_worth_reading(lane):
            return
        limit = max(share.size, PROBE_CHOICES) if share.probes else share.size
        found = self._runtime.lanes.ready(self._tx, lane, limit)
        claimed, part = len(self.claims), first_part(found, size_of)
        self._claim(lane, share, part)
        if len(part) < len(found) and len(self.claims) > claimed:
            self._look_again(self._tx.now)

    def _claim(self, lane: Lane, share: Share, found: list[Delivery]) -> None:
        contexts = load_contexts(self._tx, self._runtime, found)
        if share.probes:  # A probe may well go unanswered, so it is best one that can be sent again.
            contexts.sort(key=lambda context: not context.kind.resends(lane.priority))
        composer = Composer(self._tx, self._runtime, contexts)
        claimed, changed = len(self.claims), len(self._changed)
        self._assign(lane, share, [context for context in contexts if not context.delivery.notes.tried], composer)
        if failed_before := [context for context in contexts if context.delivery.notes.tried]:
            self._assign(lane, self.capacity.share(lane, failing_over=True), failed_before, composer)
        if len(self.claims) > claimed:
            self.served.append(lane)
            if lane.channel == "email":
                decide_copies(self._tx, self._runtime, composer, [claim.context for claim in self.claims[claimed:]])
            elif lane.channel not in ("sms", "push", INBOX):
                find_threads(self._tx, self._runtime, composer, [claim.context for claim in self.claims[claimed:]])
        if len(self._changed) - changed > len(self.claims) - claimed:
            self._look_again(self._tx.now)  # Some turned out not to need the room that was there for them.

    def _assign(self, lane: Lane, share: Share, contexts: list[DeliveryContext], composer: Composer) -> None:
        now, settings = self._tx.now, self._runtime.settings
        reserve = ATTACHMENT_MEMORY if lane.priority == "transactional" else 0
        for context in contexts:
            delivery, tried = context.delivery, context.delivery.notes.tried
            if tried and not self.capacity.can_fail_over(lane, tried):
                tried.clear()  # The others have gone down since, so a new round begins.
            size = context.notification.options.attachments if lane.channel == "email" else 0
            if decision := last_check(context, settings, now):
                delivery.move(decision, now)
            elif (render_seconds := self.render_room.take(lane, context)) is None:
                continue
            elif decision := self._sms_limit.check(context, composer):
                delivery.move(decision, now)
            elif size and size > self._attachment_room + reserve:
                delivery.due_at = now + STEP_ASIDE
            elif outlet := share.take(tried):
                self._attachment_room -= size
                self._sms_limit.spend(context)
                delivery.begin_attempt(outlet.name, now)
                delivery.lease_until = now + LEASE
                self.claims.append(Claim(context, composer, now, share.probes.get(outlet), size, render_seconds))
            elif tried:
                delivery.due_at = now + STEP_ASIDE
            else:
                continue
            self._changed.append(delivery)
        share.close()

    def _look_again(self, at: Instant | None) -> None:
        if at is not None and (self.again_at is None or at < self.again_at):
            self.again_at = at
