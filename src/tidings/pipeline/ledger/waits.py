"""What a delivery that is on its way is waiting for, as far as the store knows."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from tidings.model.deliveries import Delivery, Lane
from tidings.model.ids import public_id
from tidings.model.statuses import WAITING
from tidings.model.time import SECOND, Instant, to_text
from tidings.pipeline.carriers import Carriers
from tidings.providers.tenants import settings_of
from tidings.rules.limits import Bucket
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import controls, deliveries, queue
from tidings.store.queries.controls import Health

LATE = 5 * SECOND  # A lane whose front has been due for longer has a backlog.


class Wait(NamedTuple):
    cause: Literal["pause", "breaker", "earlier_message", "retry", "rate", "provider", "backlog"]
    detail: str


def waits_of(tx: Transaction, runtime: Runtime, found: Sequence[Delivery]) -> dict[int, Wait]:
    """By delivery. One that is about to leave has none."""
    waiting = [each for each in found if each.status in WAITING]
    if not waiting:
        return {}
    heads = deliveries.heads(tx, {each.line for each in waiting if each.blocked})
    lanes = _Lanes(tx, runtime, waiting)

    def wait_of(delivery: Delivery) -> Wait | None:
        if stop := lanes.stop(delivery.lane, delivery.tenant):
            return stop
        if delivery.blocked and (head := heads.get(delivery.line)):
            return Wait("earlier_message", f"Waiting for their earlier message, {public_id('dlv', head.id)}, to leave.")
        if delivery.status == "retrying" and delivery.due_at > tx.now:
            return Wait("retry", f"Waiting to be tried again at {to_text(delivery.due_at)}.")
        return lanes.delay(delivery.lane, delivery.tenant)

    return {each.id: wait for each in waiting if (wait := wait_of(each))}


class _Lanes:
    def __init__(self, tx: Transaction, runtime: Runtime, waiting: Sequence[Delivery]) -> None:
        self._tx, self._runtime, self._carriers = tx, runtime, Carriers(tx, runtime)
        self._carriers.read({each.tenant for each in waiting})
        self._own = {own.full_name: own for each in waiting for own in self._carriers.own(each.lane, each.tenant)}
        self._paused, self._health = controls.pauses(tx), controls.health(tx, [*runtime.providers, *self._own])

    def stop(self, lane: Lane, tenant: str) -> Wait | None:
        """Why nothing in it is leaving."""
        if controls.is_lane_paused(self._paused, lane.channel, lane.priority):
            return Wait("pause", f"Waiting for the {lane.priority} lane of {lane.channel} to be resumed.")
        names = self._carriers.names(lane, tenant)
        if tenant and not names:
            return Wait("provider", f"Waiting for its tenant to have a provider for {lane.channel}.")
        if names and not self._unpaused(names):
            return Wait("pause", f"Waiting for the provider {' or '.join(names)} to be resumed.")
        if names and not self._up(lane, names):
            name = self._unpaused(names)[0]
            return Wait("breaker", f"Waiting for the provider {name}, which is down. {self._health[name].last_error}")
        return None

    def delay(self, lane: Lane, tenant: str) -> Wait | None:
        """Why it is moving slowly."""
        up = self._up(lane, self._carriers.names(lane, tenant))
        depth = self._depths.get((lane.channel, lane.priority), 0)
        limits = [self._limit(name, lane, depth) for name in up]
        if limits and all(limits):
            return limits[0]
        if up and all(self._health_of(name).last_error for name in up):
            return Wait("provider", f"The last call to the provider {up[0]} failed. {self._health[up[0]].last_error}")
        if self._fronts.get(lane, self._tx.now) < self._tx.now - LATE:
            return Wait("backlog", f"Waiting its turn among {depth:,} in the {lane.priority} lane of {lane.channel}.")
        return None

    def _limit(self, name: str, lane: Lane, depth: int) -> Wait | None:
        resting_until = self._health_of(name).resting_until
        if lane.priority != "transactional" and resting_until > self._tx.now:
            return Wait("rate", f"Waiting until {to_text(resting_until)}, as the provider {name} asked.")
        if (bucket := self._buckets.get(name)) and bucket.available(lane.priority) < max(depth, 1):
            return Wait("rate", f"Waiting its turn under `providers.{name}.rate`, with {depth:,} in its lane.")
        return None

    def _unpaused(self, names: list[str]) -> list[str]:
        return [name for name in names if controls.provider_pause(name) not in self._paused]

    def _up(self, lane: Lane, names: list[str]) -> list[str]:
        return [name for name in self._unpaused(names) if not self._health_of(name).is_down_for(lane)]

    def _health_of(self, name: str) -> Health:
        return self._health.get(name) or Health(name)

    @cached_property
    def _depths(self) -> dict[tuple[str, str], int]:
        return queue.depths(self._tx)

    @cached_property
    def _fronts(self) -> dict[Lane, Instant]:
        return queue.fronts(self._tx, self._runtime.every_lane)

    @cached_property
    def _buckets(self) -> dict[str, Bucket]:
        providers = (
            self._runtime.settings.providers | {name: settings_of(each) for name, each in self._own.items()}
        ).items()
        return controls.buckets(self._tx, {name: each.rate for name, each in providers if each.rate})
