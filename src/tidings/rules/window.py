"""Which posts a webhook's sender may start.

While the backend works, each post that ends frees its slot for the next, and each priority leaves a few slots to
those above it. While the breaker is open only probes go: one after each pause, from each priority in turn, and the
newest event that is not bulk, one a second. That second kind keeps events that always fail, whether or not they
are being retried, from shutting out one that would be taken.
"""

from collections.abc import Collection
from typing import Literal

from tidings.config.settings import BreakerSettings
from tidings.model.messages import Outcome
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import SECOND, Instant
from tidings.rules.breaker import LONGEST_PAUSE, Breaker
from tidings.rules.limits import unreserved

NEWEST_EVERY = SECOND

Probe = Literal["due", "newest"]


class Window:
    def __init__(self, concurrency: int, breaker: BreakerSettings) -> None:
        self.breaker = Breaker(breaker)
        self.probes = 0  # That came due since the breaker opened.
        self._slots = dict(zip(PRIORITIES, _narrowing(concurrency), strict=True))
        self._resting_until: Instant = 0
        self._newest_at: Instant = 0

    def room(self, priority: Priority, in_flight: Collection[Priority]) -> int:
        """A post takes a slot of its own priority and of each one above it."""
        rank = PRIORITIES.index
        return min(
            self._slots[above] - sum(rank(each) >= rank(above) for each in in_flight)
            for above in PRIORITIES[: rank(priority) + 1]
        )

    def is_resting(self, now: Instant) -> bool:
        return now < self._resting_until

    def probes_allowed(self, now: Instant) -> list[tuple[Probe, Priority]]:
        """While the breaker is open: where to look for one event to post, in order."""
        turn = self.probes % len(PRIORITIES)
        in_turn = PRIORITIES[turn:] + PRIORITIES[:turn]
        due: list[tuple[Probe, Priority]] = [("due", each) for each in in_turn if now >= self.breaker.probe_at]
        return due + [("newest", each) for each in PRIORITIES if each != "bulk" and now >= self._newest_at]

    def probing(self, probe: Probe, now: Instant) -> None:
        self._newest_at = now + NEWEST_EVERY
        if probe == "due":
            self.probes += 1
            self.breaker.probing(now)

    def learn(self, event_id: int, outcome: Outcome, now: Instant) -> None:
        self.breaker.record(event_id, outcome.verdict, now)
        if not self.breaker.open:
            self.probes = self._newest_at = 0
        if outcome.verdict == "throttled":
            # The event itself waits for as long as was asked. The others find out sooner whether that still holds.
            rest = min(outcome.retry_after or SECOND, LONGEST_PAUSE)
            self._resting_until = max(self._resting_until, now + rest)


def _narrowing(concurrency: int) -> list[int]:
    return [concurrency, unreserved(concurrency), unreserved(unreserved(concurrency))]
