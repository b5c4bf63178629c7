"""Marks deliveries `sending`, after a last check, and only those that can start at once."""

from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from tidings.config.settings import INBOX
from tidings.model.deliveries import Delivery, Lane, size_of
from tidings.model.sizes import first_part
from tidings.model.tenants import TenantProvider
from tidings.model.time import SECOND, Instant
from tidings.pipeline.contexts import load_contexts
from tidings.pipeline.ledger import ledger
from tidings.pipeline.send.accounts import Probe
from tidings.pipeline.send.attachment_room import AttachmentRoom
from tidings.pipeline.send.capacity import Capacity, Pool, Share
from tidings.pipeline.send.copies import decide_copies
from tidings.pipeline.send.render_time import RenderRoom
from tidings.pipeline.send.sms_limit import SmsLimit
from tidings.pipeline.send.tenant_limit import TenantLimit
from tidings.pipeline.send.tenant_turns import in_turns, look_round
from tidings.pipeline.send.threads import find_threads
from tidings.rules.decisions import DeliveryContext, last_check
from tidings.rules.rota import TenantRota
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.templates.composing import Composer

LEASE = 10 * SECOND
STEP_ASIDE = 250  # For one that cannot start yet, so that it does not stand in the way of those that can.
PROBE_CHOICES = 16
OWN_AT_ONCE = 128  # Claims in a lane for all tenants' own providers, which between them may have any number of slots.


class Claim(Struct, gc=False):
    context: DeliveryContext
    composer: Composer
    at: Instant
    probe: Probe | None
    attachment_bytes: int
    render_seconds: float  # Booked for it, or 0 if it is quick.
    own: TenantProvider | None  # Its provider, where that is its tenant's.


Part = tuple[Pool, Share, list[Delivery]]


class Claiming:
    def __init__(
        self,
        tx: Transaction,
        runtime: Runtime,
        capacity: Capacity,
        attachment_room: AttachmentRoom,
        render_room: RenderRoom,
        rota: TenantRota,
    ) -> None:
        self._tx, self._runtime, self.capacity = tx, runtime, capacity
        self._attachment_room, self.render_room = attachment_room, render_room
        self._sms_limit, self._tenant_limit, self._rota = SmsLimit(tx, runtime), TenantLimit(tx, runtime), rota
        self._changed: list[Delivery] = []
        self.claims: list[Claim] = []
        self.served: list[Lane] = []
        self.again_at: Instant | None = None
        self.next_tenants_at: Instant | None = None  # Where more tenants have work than this claim has looked at.

    def claim(self, lanes: Sequence[Lane]) -> None:
        """Lanes are served in the order given, except that they take turns to probe a provider that is down."""
        capacity = self.capacity
        lanes = [lane for lane in lanes if not capacity.is_paused(lane)]
        plain, of_tenants = self._runtime.lanes.fronts(self._tx, lanes)
        pools = [capacity.pool(lane) for lane in lanes if lane in plain or lane in of_tenants]
        for pool in sorted(pools, key=Pool.refused_at):
            fronts = {"": plain[pool.lane]} if pool.lane in plain else {}
            if pool.lane in of_tenants:
                fronts |= self._tenant_fronts(pool.lane, of_tenants[pool.lane])
            self._look_again(min((at for at in fronts.values() if at > self._tx.now), default=None))
            due = [tenant for tenant, at in fronts.items() if at <= self._tx.now]
            if due and self.render_room.is_worth_reading(pool.lane):
                self._claim_for(pool, self._rota.in_order(pool.lane, due))

    def try_out(self, lane: Lane, stored: list[Delivery]) -> None:
        """Claim just these, which have one tenant, in a transaction that is going to be rolled back."""
        pool = self.capacity.pool(lane, stored[0].tenant if stored else "")
        self._claim(lane, [(pool, pool.share(), stored)])
        self.save()

    def save(self) -> None:
        ledger.record(self._tx, self._runtime, self._changed)
        self._tx.verbs.remember([claim.context for claim in self.claims])
        self._sms_limit.save()
        self._tenant_limit.save()
        self.capacity.save()

    def _tenant_fronts(self, lane: Lane, first_due: Instant) -> dict[str, Instant]:
        if first_due > self._tx.now:
            self._look_again(first_due)
            return {}
        fronts, next_at = look_round(self._tx, lane, self._rota)
        self.next_tenants_at = earliest(self.next_tenants_at, next_at)
        return fronts

    def _claim_for(self, configured: Pool, tenants: list[str]) -> None:
        """The tenants have work that is due, and are in the order of their turns."""
        lane, claimed = configured.lane, len(self.claims)
        own = self.capacity.own_pools(lane, tenants)
        sharing = [tenant for tenant in tenants if tenant not in own]
        parts, has_more = self._of_configured(configured, sharing) if sharing else ([], False)
        own_parts, has_more_own = self._of_own(lane, own) if own else ([], False)
        self._claim(lane, parts + own_parts)
        if (has_more or has_more_own) and len(self.claims) > claimed:
            self._look_again(self._tx.now)
        for pool in [*own.values(), *[configured] * bool(sharing)]:
            self._look_again(pool.opens_at())

    def _of_configured(self, pool: Pool, tenants: list[str]) -> tuple[list[Part], bool]:
        """Also whether there is room for more than was read."""
        if not (share := pool.share()).size:
            return [], False
        limit = max(share.size, PROBE_CHOICES) if share.probes else share.size
        found, has_more = in_turns(self._tx, self._runtime, pool.lane, tenants, limit)
        part = first_part(found, size_of)
        return [(pool, share, part)], len(part) < len(found) or (has_more and len(found) < share.size)

    def _of_own(self, lane: Lane, pools: dict[str, Pool]) -> tuple[list[Part], bool]:
        shares = {tenant: share for tenant, pool in pools.items() if (share := pool.share()).size}
        if not shares:
            return [], False
        limit = min(OWN_AT_ONCE, sum(share.size for share in shares.values()))
        found, has_more = in_turns(self._tx, self._runtime, lane, list(shares), limit)
        parts: dict[str, Part] = {}
        for each in (part := first_part(found, size_of)):
            parts.setdefault(each.tenant, (pools[each.tenant], shares[each.tenant], []))[2].append(each)
        return list(parts.values()), has_more or len(part) < len(found)

    def _claim(self, lane: Lane, parts: list[Part]) -> None:
        if not (found := [each for _, _, part in parts for each in part]):
            return
        loaded = load_contexts(self._tx, self._runtime, found)
        composer, rest = Composer(self._tx, self._runtime, loaded), iter(loaded)
        claimed, changed = len(self.claims), len(self._changed)
        self._tenant_limit.read(loaded)
        for pool, share, part in parts:
            contexts = list(islice(rest, len(part)))
            if share.probes:  # A probe may well go unanswered, so it is best one that can be sent again.
                contexts.sort(key=lambda context: not context.kind.resends(lane.priority))
            self._assign(pool, share, [context for context in contexts if not context.delivery.notes.tried], composer)
            if failed_before := [context for context in contexts if context.delivery.notes.tried]:
                self._assign(pool, pool.share(failing_over=True), failed_before, composer)
        self._rota.served(lane, [each.tenant for each in self._changed[changed:]])
        if len(self.claims) > claimed:
            self.served.append(lane)
            if lane.channel == "email":
                decide_copies(self._tx, self._runtime, composer, [claim.context for claim in self.claims[claimed:]])
            elif lane.channel not in ("sms", "push", INBOX):
                find_threads(self._tx, self._runtime, composer, [claim.context for claim in self.claims[claimed:]])
        if len(self._changed) - changed > len(self.claims) - claimed:
            self._look_again(self._tx.now)  # Some turned out not to need the room that was there for them.

    def _assign(self, pool: Pool, share: Share, contexts: list[DeliveryContext], composer: Composer) -> None:
        now, settings, lane = self._tx.now, self._runtime.settings, pool.lane
        for context in contexts:
            delivery, tried = context.delivery, context.delivery.notes.tried
            if tried and not pool.can_fail_over(tried):
                tried.clear()  # The others have gone down since, so a new round begins.
            size = context.notification.options.attachments if lane.channel == "email" else 0
            if decision := last_check(context, settings, now) or (
                delivery.tenant and self._tenant_limit.check(context)
            ):
                delivery.move(decision, now)
            elif (render_seconds := self.render_room.take(lane, context)) is None:
                continue
            elif decision := self._sms_limit.check(context, composer):
                delivery.move(decision, now)
            elif size and not self._attachment_room.fits(size, lane.priority, pool.owner):
                delivery.due_at = now + STEP_ASIDE
            elif outlet := share.take(tried):
                if size:
                    self._attachment_room.take(size, pool.owner)
                self._sms_limit.spend(context)
                if delivery.tenant:
                    self._tenant_limit.spend(context)
                delivery.begin_attempt(outlet.name, now)
                delivery.lease_until = now + LEASE
                self.claims.append(
                    Claim(context, composer, now, share.probes.get(outlet), size, render_seconds, outlet.own)
                )
            elif tried:
                delivery.due_at = now + STEP_ASIDE
            else:
                continue
            self._changed.append(delivery)
        share.close()

    def _look_again(self, at: Instant | None) -> None:
        self.again_at = earliest(self.again_at, at)


def earliest(one: Instant | None, other: Instant | None) -> Instant | None:
    return one if other is None or (one is not None and one < other) else other
