"""What can start right now, and through which provider. Worked out afresh in each worker's turn."""

import random
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property

from msgspec.structs import replace

from tidings.model.deliveries import Lane
from tidings.model.tenants import TenantProvider
from tidings.model.time import Instant
from tidings.pipeline.carriers import Carriers
from tidings.pipeline.send.accounts import Access, Offer, Probe
from tidings.pipeline.send.tokens import Lease
from tidings.providers.tenants import settings_of
from tidings.rules.limits import free_slots
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import controls

_PLENTY = 1 << 30

Offers = Mapping[str, Callable[[], Offer]]  # By provider.
OwnOffers = Callable[[TenantProvider], Offer]


class Outlet:
    """One provider's slots, tokens and probes, used up as deliveries are given to it."""

    def __init__(
        self, name: str, offer: Offer, lease: Lease | None, now: Instant, own: TenantProvider | None = None
    ) -> None:
        self.name, self.own, self.used = name, own, 0
        self.bucket = replace(lease.bucket) if lease else None
        self._leased = lease.tokens if lease else _PLENTY
        self._probes = 0
        self.offer, self._now = offer, now
        # Copies, since a transaction that is run again must find the offer as it was.
        self._urgent_calls, self._lower_calls = dict(offer.urgent.calls), dict(offer.lower.calls)

    def is_up(self, lane: Lane) -> bool:
        is_down = self.offer.down or lane in self.offer.down_for
        return not is_down and self._access(lane).resting_until <= self._now

    def probe(self, lane: Lane, *, alone: bool) -> Probe | None:
        if self.is_up(lane):
            return None
        return "last_resort" if alone and lane.priority == "transactional" else "due"

    def opens_at(self, lane: Lane, *, alone: bool) -> Instant:
        """When its breaker, its rest and its rate will all let a call through."""
        access = self._access(lane)
        held_until = max(access.probe_at, access.resting_until, self.offer.down_for.get(lane, 0))
        if self.probe(lane, alone=alone) == "last_resort":
            held_until = self.offer.last_resort_at
        return max(held_until, self.bucket.ready_at(lane.priority) if self.bucket else 0)

    def allowance(self, lane: Lane, *, alone: bool) -> int:
        if self.opens_at(lane, alone=alone) > self._now:
            return 0
        tokens = self.bucket.available(lane.priority) if self.bucket else _PLENTY
        return tokens if self.is_up(lane) else min(tokens, 1 - self._probes)

    def slots(self, lane: Lane) -> int:
        offer, urgent, lower = self.offer, self._urgent_calls, self._lower_calls
        leased = self._leased - self.used  # The lease was for the slots that were free by then.
        if lane.priority == "transactional":
            return min(leased, free_slots(offer.slots - sum(lower.values()), urgent, lane.channel))
        both = {channel: calls + lower[channel] for channel, calls in urgent.items()}
        return min(
            leased, free_slots(offer.slots, both, lane.channel), free_slots(offer.lower_slots, lower, lane.channel)
        )

    def use(self, lane: Lane, count: int) -> None:
        self.used += count
        self._probes += 0 if self.is_up(lane) else count
        (self._urgent_calls if lane.priority == "transactional" else self._lower_calls)[lane.channel] += count
        if self.bucket:
            self.bucket.tokens -= count

    def _access(self, lane: Lane) -> Access:
        return self.offer.urgent if lane.priority == "transactional" else self.offer.lower


class Share:
    """The calls that one lane may start, by provider in order of preference."""

    def __init__(self, lane: Lane, room: dict[Outlet, int], *, spread: bool, alone: bool) -> None:
        self._lane, self._room, self._left, self._spread = lane, room, dict(room), spread
        self.size = sum(room.values())
        self.probes = {outlet: probe for outlet in room if (probe := outlet.probe(lane, alone=alone))}

    def take(self, tried: Collection[str]) -> Outlet | None:
        for outlet in random.sample(list(self._left), len(self._left)) if self._spread else self._left:
            if self._left[outlet] and outlet.name not in tried:
                self._left[outlet] -= 1
                return outlet
        return None

    def close(self) -> None:
        for outlet, room in self._room.items():
            outlet.use(self._lane, room - self._left[outlet])


class Pool:
    """The providers that can carry a lane's deliveries: the configured ones, or one tenant's own."""

    def __init__(self, lane: Lane, outlets: list[Outlet], spread: bool, now: Instant, owner: str = "") -> None:
        self.lane, self._outlets, self._spread, self._now, self.owner = lane, outlets, spread, now, owner

    def can_fail_over(self, tried: Collection[str]) -> bool:
        return any(outlet.is_up(self.lane) and outlet.name not in tried for outlet in self._outlets)

    def share(self, *, failing_over: bool = False) -> Share:
        lane, alone, room = self.lane, self._alone(), {}
        for outlet in self._outlets:
            allowance, slots = outlet.allowance(lane, alone=alone), outlet.slots(lane)
            if allowance > 0 and slots:
                room[outlet] = min(allowance, slots)
            # Work overflows a provider that is out of tokens. One that is merely busy is worth a moment's wait.
            busy = slots < allowance and outlet.is_up(lane)
            if busy and not (self._spread or failing_over or lane.priority == "transactional"):
                break
        return Share(lane, room, spread=self._spread, alone=alone)

    def opens_at(self) -> Instant | None:
        """When waiting will have made room. A slot that frees up wakes the worker by itself."""
        times = [outlet.opens_at(self.lane, alone=self._alone()) for outlet in self._outlets]
        return min((time for time in times if time > self._now), default=None)

    def refused_at(self) -> Instant:
        """When a lane that can only probe last did so in vain. For any other, 0."""
        last = max((outlet.offer.refused_at.get(self.lane, 0) for outlet in self._outlets), default=0)
        return last if last and self._alone() else 0

    def _alone(self) -> bool:
        return not any(outlet.is_up(self.lane) for outlet in self._outlets)


class Capacity:
    def __init__(
        self, tx: Transaction, runtime: Runtime, offers: Offers, own_offers: OwnOffers, leases: Mapping[str, Lease]
    ) -> None:
        self._tx, self._runtime, self._offers, self._own_offers, self._leases = tx, runtime, offers, own_offers, leases
        self._paused = controls.pauses(tx)
        self._own: dict[str, Outlet] = {}
        self.carriers = Carriers(tx, runtime)

    @cached_property
    def _outlets(self) -> dict[str, Outlet]:
        """Asked for as late as can be, since calls go on ending during a turn."""
        return {
            name: Outlet(name, offer(), self._leases.get(name), self._tx.now)
            for name, offer in self._offers.items()
            if controls.provider_pause(name) not in self._paused
        }

    def is_paused(self, lane: Lane) -> bool:
        return controls.is_lane_paused(self._paused, lane.channel, lane.priority)

    def pool(self, lane: Lane, tenant: str = "") -> Pool:
        if tenant and (own := self.own_pools(lane, [tenant])):
            return own[tenant]
        outlets = [self._outlets[name] for name in self.carriers.names(lane, "") if name in self._outlets]
        channel = self._runtime.settings.channels.get(lane.channel)
        return Pool(lane, outlets, bool(channel and channel.spread), self._tx.now)

    def own_pools(self, lane: Lane, tenants: Collection[str]) -> dict[str, Pool]:
        """Of those tenants that have providers of their own for the lane, in the order given."""
        self.carriers.read(tenants)
        own = {tenant: found for tenant in tenants if (found := self.carriers.own(lane, tenant))}
        self._open(each for found in own.values() for each in found)
        return {
            tenant: Pool(lane, [self._own[each.full_name] for each in found], False, self._tx.now, owner=tenant)
            for tenant, found in own.items()
        }

    def unused_tokens(self) -> dict[str, int]:
        used = {name: outlet.used for name, outlet in self._outlets.items()}
        return {name: left for name, lease in self._leases.items() if (left := lease.tokens - used.get(name, 0))}

    def save(self) -> None:
        for outlet in self._own.values():
            if outlet.bucket and outlet.used:
                controls.save_bucket(self._tx, outlet.name, outlet.bucket)

    def _open(self, own: Iterable[TenantProvider]) -> None:
        """Their tokens are taken in the turn itself, since which tenants have work is not known before."""
        new = {name: each for each in own if (name := each.full_name) not in self._own}
        rates = {name: rate for name, each in new.items() if "rate" in each.common and (rate := settings_of(each).rate)}
        leases = {name: Lease(bucket, _PLENTY) for name, bucket in controls.buckets(self._tx, rates).items()}
        for name, lease in leases.items():
            if lease.bucket.follow_clock_back(self._tx.now):
                controls.save_bucket(self._tx, name, lease.bucket)
        for name, each in new.items():
            self._own[name] = Outlet(name, self._own_offers(each), leases.get(name), self._tx.now, each)
