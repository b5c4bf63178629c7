"""How a provider's rate and slots are shared, so that neither bulk nor one channel takes it all."""

from collections.abc import Mapping
from math import ceil, floor

from msgspec import Struct

from tidings.model.statuses import Priority
from tidings.model.time import LEAST_STEP, SECOND, Instant

RESERVE = 0.1  # Of a second's rate, and of the slots: out of reach of all but transactional work.


class Bucket(Struct):
    """A token bucket, full when it is new."""

    rate: float
    tokens: float
    at: Instant

    @property
    def burst(self) -> float:
        # Half of the second's worth that is promised; the rest absorbs the gap between claim and call.
        return max(1, self.rate / 2)

    def refill(self, now: Instant) -> None:
        self.tokens = min(self.burst, self.tokens + max(0, now - self.at) * self.rate / SECOND)
        self.at = max(self.at, now)

    def follow_clock_back(self, now: Instant) -> bool:
        """Whether it had to. Otherwise no token would come until the clock had caught up with where it was."""
        if is_ahead := self.at > now + LEAST_STEP:
            self.at = now
        return is_ahead

    def available(self, priority: Priority) -> int:
        if self.tokens < self._threshold(priority):
            return 0
        return floor(self.tokens - self._reserve(priority))

    def ready_at(self, priority: Priority) -> Instant:
        return self.at + ceil(max(0, self._threshold(priority) - self.tokens) / self.rate * SECOND)

    def _reserve(self, priority: Priority) -> int:
        return 0 if priority == "transactional" else floor(self.rate * RESERVE)

    def _threshold(self, priority: Priority) -> float:
        # Lower priorities wait for 10 ms of tokens, so that they are claimed in batches.
        return 1 if priority == "transactional" else self._reserve(priority) + max(1, self.rate / 100)


def unreserved(concurrency: int) -> int:
    """The slots that lower priorities may fill. Priority cannot free a slot that a slow call holds."""
    return max(1, concurrency - max(1, floor(concurrency * RESERVE)))


def free_slots(slots: int, in_flight: Mapping[str, int], channel: str) -> int:
    """What a channel may take, keeping a few slots for each other channel in `in_flight`."""
    share = max(1, slots // (8 * len(in_flight))) if slots >= len(in_flight) else 0
    kept = sum(max(share, calls) for other, calls in in_flight.items() if other != channel)
    return max(0, slots - kept - in_flight[channel])
