"""What can start right now, and through which provider. Worked out afresh in each worker's turn."""

import random
from collections.abc import Callable, Collection, Mapping
from functools import cached_property

from msgspec.structs import replace

from tidings.model.deliveries import Lane
from tidings.model.time import Instant
from tidings.pipeline.send.accounts import Access, Offer, Probe
from tidings.pipeline.send.tokens import Lease
from tidings.rules.limits import free_slots
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import controls

_PLENTY = 1 << 30

Offers = Mapping[str, Callable[[], Offer]]  # By provider.


class Outlet:
    """One provider's slots, tokens and probes, used up as deliveries are given to it."""

    def __init__(self, name: str, offer: Offer, lease: Lease | None, now: Instant) -> None:
        self.name, self.used = name, 0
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


class Capacity:
    def __init__(self, tx: Transaction, runtime: Runtime, offers: Offers, leases: Mapping[str, Lease]) -> None:
        self._tx, self._runtime, self._offers, self._leases = tx, runtime, offers, leases
        self._paused = controls.pauses(tx)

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

    def can_fail_over(self, lane: Lane, tried: Collection[str]) -> bool:
        return any(outlet.is_up(lane) and outlet.name not in tried for outlet in self._serving(lane))

    def share(self, lane: Lane, *, failing_over: bool = False) -> Share:
        spread = self._runtime.settings.channels[lane.channel].spread
        alone, room = self._alone(lane), {}
        for outlet in self._serving(lane):
            allowance, slots = outlet.allowance(lane, alone=alone), outlet.slots(lane)
            if allowance > 0 and slots:
                room[outlet] = min(allowance, slots)
            # Work overflows a provider that is out of tokens. One that is merely busy is worth a moment's wait.
            busy = slots < allowance and outlet.is_up(lane)
            if busy and not (spread or failing_over or lane.priority == "transactional"):
                break
        return Share(lane, room, spread=spread, alone=alone)

    def opens_at(self, lane: Lane) -> Instant | None:
        """When waiting will have made room. A slot that frees up wakes the worker by itself."""
        alone = self._alone(lane)
        times = [outlet.opens_at(lane, alone=alone) for outlet in self._serving(lane)]
        return min((time for time in times if time > self._tx.now), default=None)

    def refused_at(self, lane: Lane) -> Instant:
        """When a lane that can only probe last did so in vain. For any other, 0."""
        last = max((outlet.offer.refused_at.get(lane, 0) for outlet in self._serving(lane)), default=0)
        return last if last and self._alone(lane) else 0

    def unused_tokens(self) -> dict[str, int]:
        used = {name: outlet.used for name, outlet in self._outlets.items()}
        return {name: left for name, lease in self._leases.items() if (left := lease.tokens - used.get(name, 0))}

    def _alone(self, lane: Lane) -> bool:
        return not any(outlet.is_up(lane) for outlet in self._serving(lane))

    def _serving(self, lane: Lane) -> list[Outlet]:
        names = self._runtime.routes.get((lane.channel, lane.platform), ())
        return [self._outlets[name] for name in names if name in self._outlets]
