"""What can start right now, and through which provider. Worked out afresh in each worker's turn."""

import random
from collections.abc import Collection, Mapping

from tidings.model.deliveries import Lane
from tidings.model.time import Instant
from tidings.pipeline.accounts import Offer
from tidings.pipeline.core import Core
from tidings.rules.limits import Bucket, free_slots
from tidings.store import Transaction, controls

_PLENTY = 1 << 30


class Outlet:
    """One provider's slots, tokens and probes, used up as deliveries are given to it."""

    def __init__(self, name: str, offer: Offer, bucket: Bucket | None, now: Instant) -> None:
        self.name, self.bucket, self.used = name, bucket, 0
        self._offer, self._now = offer, now
        self._calls, self._lower_calls = dict(offer.calls), dict(offer.lower_calls)

    @property
    def is_down(self) -> bool:
        return self._offer.probe_at is not None

    def is_up(self, lane: Lane) -> bool:
        return not self.is_down and (lane.priority == "transactional" or self._offer.resting_until <= self._now)

    def opens_at(self, lane: Lane, *, alone: bool) -> Instant:
        """When its breaker, its rest and its rate will all let a call through."""
        offer, urgent = self._offer, lane.priority == "transactional"
        probe_at = offer.urgent_probe_at if urgent and alone else offer.probe_at
        refilled_at = self.bucket.ready_at(lane.priority) if self.bucket else 0
        return max(probe_at or 0, 0 if urgent else offer.resting_until, refilled_at)

    def allowance(self, lane: Lane, *, alone: bool) -> int:
        if self.opens_at(lane, alone=alone) > self._now:
            return 0
        tokens = self.bucket.available(lane.priority) if self.bucket else _PLENTY
        return min(tokens, 1 - self.used) if self.is_down else tokens

    def slots(self, lane: Lane) -> int:
        free = free_slots(self._offer.slots, self._calls, lane.channel)
        if lane.priority == "transactional":
            return free
        return min(free, free_slots(self._offer.lower_slots, self._lower_calls, lane.channel))

    def use(self, lane: Lane, count: int) -> None:
        self.used += count
        self._calls[lane.channel] += count
        if lane.priority != "transactional":
            self._lower_calls[lane.channel] += count
        if self.bucket:
            self.bucket.tokens -= count


class Share:
    """The calls that one lane may start, by provider in order of preference."""

    def __init__(self, lane: Lane, room: dict[Outlet, int], *, spread: bool) -> None:
        self._lane, self._room, self._left, self._spread = lane, room, dict(room), spread
        self.size = sum(room.values())
        self.is_probe = any(outlet.is_down for outlet in room)

    def take(self, tried: Collection[str]) -> Outlet | None:
        open_ones = [outlet for outlet, left in self._left.items() if left and outlet.name not in tried]
        if not open_ones:
            return None
        outlet = random.choice(open_ones) if self._spread else open_ones[0]
        self._left[outlet] -= 1
        return outlet

    def close(self) -> None:
        for outlet, room in self._room.items():
            outlet.use(self._lane, room - self._left[outlet])


class Capacity:
    def __init__(self, tx: Transaction, core: Core, offers: Mapping[str, Offer]) -> None:
        self._tx, self._core = tx, core
        self._paused = controls.pauses(tx)
        rates = {name: rate for name in offers if (rate := core.providers[name].context.settings.rate)}
        buckets = controls.buckets(tx, rates)
        self._outlets = {
            name: Outlet(name, offer, buckets.get(name), tx.now)
            for name, offer in offers.items()
            if controls.provider_pause(name) not in self._paused
        }

    def is_paused(self, lane: Lane) -> bool:
        return controls.lane_pause(lane.channel, lane.priority) in self._paused

    def can_fail_over(self, lane: Lane, tried: Collection[str]) -> bool:
        return any(outlet.is_up(lane) and outlet.name not in tried for outlet in self._serving(lane))

    def share(self, lane: Lane, *, failing_over: bool = False) -> Share:
        spread = self._core.settings.channels[lane.channel].spread
        alone, room = self._alone(lane), {}
        for outlet in self._serving(lane):
            allowance, slots = outlet.allowance(lane, alone=alone), outlet.slots(lane)
            if allowance > 0 and slots:
                room[outlet] = min(allowance, slots)
            # Work overflows a provider that is out of tokens. One that is merely busy is worth a moment's wait.
            busy = slots < allowance and not outlet.is_down
            if busy and not (spread or failing_over or lane.priority == "transactional"):
                break
        return Share(lane, room, spread=spread)

    def opens_at(self, lane: Lane) -> Instant | None:
        """When waiting will have made room. A slot that frees up wakes the worker by itself."""
        alone = self._alone(lane)
        times = [outlet.opens_at(lane, alone=alone) for outlet in self._serving(lane)]
        return min((time for time in times if time > self._tx.now), default=None)

    def save(self) -> None:
        for outlet in self._outlets.values():
            if outlet.bucket and outlet.used:
                controls.save_bucket(self._tx, outlet.name, outlet.bucket)

    def _alone(self, lane: Lane) -> bool:
        return all(outlet.is_down for outlet in self._serving(lane))

    def _serving(self, lane: Lane) -> list[Outlet]:
        names = self._core.routes.get((lane.channel, lane.platform), ())
        return [self._outlets[name] for name in names if name in self._outlets]
