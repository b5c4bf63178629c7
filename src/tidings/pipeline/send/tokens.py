"""A provider's `rate` is one bucket for all nodes, from which each worker leases a block of tokens before its turn.

The lease is a short transaction of its own, so workers that share a provider still take their turns side by side. What
a turn does not use goes back with the next lease.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tidings.model.deliveries import Lane
from tidings.model.statuses import PRIORITIES, Priority
from tidings.rules.limits import Bucket
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import controls, queue

SOON = 50  # What falls due by then may be due when the turn begins.


class Lease(Struct, frozen=True):
    bucket: Bucket  # As it was before the tokens were taken. It says how many of them each priority may use.
    tokens: int


def rates_of(runtime: Runtime, providers: Sequence[str]) -> dict[str, float]:
    return {name: rate for name in providers if (rate := runtime.providers[name].context.settings.rate)}


def lease(
    tx: Transaction, runtime: Runtime, lanes: Sequence[Lane], free_slots: Mapping[str, int], unused: Mapping[str, int]
) -> dict[str, Lease]:
    """For each provider in `free_slots`, as many tokens as it has slots and there is work for."""
    waiting, leases = _waiting(tx, runtime, lanes), {}
    for name, bucket in controls.buckets(tx, rates_of(runtime, list(free_slots))).items():
        was_set_back = bucket.follow_clock_back(tx.now)
        bucket.tokens = min(bucket.burst, bucket.tokens + unused.get(name, 0))
        left = replace(bucket)
        taken = 0
        for priority in PRIORITIES:
            more = min(waiting[name, priority], left.available(priority), free_slots[name] - taken)
            left.tokens, taken = left.tokens - more, taken + more
        if taken or was_set_back or unused.get(name):
            controls.save_bucket(tx, name, left)
        leases[name] = Lease(bucket, taken)
    return leases


def _waiting(tx: Transaction, runtime: Runtime, lanes: Sequence[Lane]) -> defaultdict[tuple[str, Priority], int]:
    """At most how many deliveries are due, by each provider that could take them."""
    paused, waiting = controls.pauses(tx), defaultdict[tuple[str, Priority], int](int)
    lanes = [lane for lane in lanes if not controls.is_lane_paused(paused, lane.channel, lane.priority)]
    due = [lane for lane, front in queue.fronts(tx, lanes).items() if front <= tx.now + SOON]
    depths = queue.depths(tx) if due else {}
    for lane in due:
        for name in runtime.routes.get((lane.channel, lane.platform), ()):
            waiting[name, lane.priority] += max(1, depths.get((lane.channel, lane.priority), 0))
    return waiting
