"""What one worker process knows of a provider: its calls in flight, its breaker, and any plea to slow down."""

from typing import Any, Literal

from msgspec import Struct

from tidings.model.deliveries import Delivery, Lane
from tidings.model.messages import Outcome
from tidings.model.statuses import PRIORITIES
from tidings.model.time import MINUTE, SECOND, Instant
from tidings.providers import Provider
from tidings.rules.breaker import Breaker
from tidings.rules.limits import unreserved
from tidings.rules.outcomes import describe
from tidings.store.controls import Health

LAST_RESORT_EVERY = SECOND
SPARED_FOR = 5 * MINUTE  # Lower priorities have this long to make a probe that may hang, before a login code does.

# A call to a provider that is not up. A last resort is transactional work with nowhere else to go. It keeps a
# pace of its own: others' timeouts must not lock login codes out, nor a poisoned code put off others' probes.
Probe = Literal["due", "last_resort"]


class Access(Struct, kw_only=True):
    """Where one class of work stands with a provider: transactional, or all the lower priorities."""

    calls: dict[str, int]  # In flight, by channel.
    resting_until: Instant = 0
    probe_at: Instant = 0


class Offer(Struct, kw_only=True):
    """An account as it stood at some point in a turn. Slots only free up meanwhile, so it errs on the safe side."""

    slots: int
    lower_slots: int
    down: bool
    urgent: Access
    lower: Access
    last_resort_at: Instant
    refused_at: dict[Lane, Instant]  # When each lane last failed, while the breaker is open.


class Account:
    def __init__(self, provider: Provider[Any], channels: list[str]) -> None:
        self.provider = provider
        self._settings = provider.context.settings
        self._breaker = Breaker(self._settings.breaker)
        self._urgent = Access(calls=dict.fromkeys(channels, 0))
        self._lower = Access(calls=dict.fromkeys(channels, 0))
        self._access = dict.fromkeys(PRIORITIES, self._lower) | {"transactional": self._urgent}
        self._window = self._widest = unreserved(self._settings.concurrency)
        self._last_resort_at = 0
        self._refused_at: dict[Lane, Instant] = {}
        self._hangs = False
        self._is_well = False  # So that another success would change nothing.
        self._troubled = True  # So that the first success clears what an earlier process reported.

    def offer(self) -> Offer:
        down = self._breaker.open
        probe_at = self._breaker.probe_at if down else 0
        return Offer(
            slots=self._settings.concurrency,
            lower_slots=self._window,
            down=down,
            urgent=_copy(self._urgent, probe_at + SPARED_FOR if down and self._hangs else probe_at),
            lower=_copy(self._lower, probe_at),
            last_resort_at=self._last_resort_at,
            refused_at=dict(self._refused_at),
        )

    def begin(self, delivery: Delivery, now: Instant, probe: Probe | None) -> None:
        self._access[delivery.priority].calls[delivery.channel] += 1
        if probe == "due":
            self._breaker.probing(now)
        elif probe:
            self._last_resort_at = now + LAST_RESORT_EVERY

    def end(self, delivery: Delivery) -> None:
        self._access[delivery.priority].calls[delivery.channel] -= 1

    def learn(self, delivery: Delivery, outcome: Outcome, began: Instant, now: Instant) -> Health | None:
        """Take note of an outcome. Returns the provider's health, if there is news of it."""
        if outcome.verdict == "accepted" and self._is_well:
            return None
        was_open, name = self._breaker.open, self.provider.context.name
        is_held_back = self._window < self._widest or self._urgent.resting_until
        self._is_well = outcome.verdict == "accepted" and not is_held_back
        self._pace(delivery, outcome, now)
        self._breaker.record(delivery.id, outcome.verdict, now)
        if was_open or self._breaker.open:
            self._guide_probes(delivery, outcome, began, now)
        if self._breaker.open or outcome.verdict == "misconfigured":
            self._troubled = True
            return Health(name, self._breaker.open, describe(outcome), now)
        if was_open or (self._troubled and outcome.verdict == "accepted"):
            self._troubled = False
            return Health(name, False, None, now)
        return None

    def _pace(self, delivery: Delivery, outcome: Outcome, now: Instant) -> None:
        """When throttled, lower priorities rest and then return at half strength, growing with each success.

        Transactional work rests only once it has been refused itself, and only until some of it is taken.
        """
        urgent = delivery.priority == "transactional"
        if outcome.verdict == "throttled":
            if now >= self._lower.resting_until:
                self._window = max(1, self._window // 2)
            for access in (self._lower, self._access[delivery.priority]):
                access.resting_until = max(access.resting_until, now + (outcome.retry_after or SECOND))
            if urgent:
                self._last_resort_at = now + LAST_RESORT_EVERY
        elif outcome.verdict == "accepted":
            self._window = min(self._window + 1, self._widest)
            if urgent:
                self._urgent.resting_until = self._last_resort_at = 0

    def _guide_probes(self, delivery: Delivery, outcome: Outcome, began: Instant, now: Instant) -> None:
        """Lanes take turns to probe, unless probes go unanswered: those are best left to what can be resent."""
        self._hangs = outcome.verdict == "unsure" or now - began > SECOND
        if outcome.verdict == "unsure" or not self._breaker.open:
            self._refused_at.clear()
        elif delivery.priority != "transactional":
            self._refused_at[Lane(delivery.channel, delivery.platform, delivery.priority)] = now


def _copy(access: Access, probe_at: Instant) -> Access:
    return Access(calls=dict(access.calls), resting_until=access.resting_until, probe_at=probe_at)
