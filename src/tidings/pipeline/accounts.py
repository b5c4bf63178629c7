"""What one worker process knows of a provider: its calls in flight, its breaker, and any plea to slow down."""

from collections import Counter
from typing import Any

from msgspec import Struct

from tidings.model.deliveries import Delivery
from tidings.model.messages import Outcome
from tidings.model.time import SECOND, Instant
from tidings.providers import Provider
from tidings.rules.breaker import Breaker
from tidings.rules.limits import unreserved
from tidings.rules.outcomes import describe
from tidings.store.controls import Health


class Offer(Struct, kw_only=True):
    """An account as it stood when a turn began. Slots only free up meanwhile, so it errs on the safe side."""

    slots: int
    lower_slots: int  # For priorities below transactional.
    calls: dict[str, int]  # By channel.
    lower_calls: dict[str, int]
    resting_until: Instant
    probe_at: Instant | None  # None while the breaker is closed.
    urgent_probe_at: Instant | None


class Account:
    def __init__(self, provider: Provider[Any], channels: list[str]) -> None:
        self.provider = provider
        self._settings = provider.context.settings
        self._breaker = Breaker(self._settings.breaker)
        self._calls = Counter(dict.fromkeys(channels, 0))
        self._lower_calls = self._calls.copy()
        self._window = unreserved(self._settings.concurrency)
        self._resting_until = 0
        self._troubled = True  # So that the first success clears what an earlier process reported.

    def offer(self) -> Offer:
        breaker = self._breaker
        return Offer(
            slots=self._settings.concurrency,
            lower_slots=self._window,
            calls=dict(self._calls),
            lower_calls=dict(self._lower_calls),
            resting_until=self._resting_until,
            probe_at=breaker.probe_at(urgent=False) if breaker.open else None,
            urgent_probe_at=breaker.probe_at(urgent=True) if breaker.open else None,
        )

    def begin(self, delivery: Delivery, now: Instant, *, probe: bool) -> None:
        self._count(delivery, +1)
        if probe:
            self._breaker.probing(now)

    def end(self, delivery: Delivery) -> None:
        self._count(delivery, -1)

    def learn(self, delivery: Delivery, outcome: Outcome, now: Instant) -> Health | None:
        """Take note of an outcome. Returns the provider's health, if there is news of it."""
        self._pace(outcome, now)
        self._breaker.record(delivery.id, outcome.verdict, now)
        name = self.provider.context.name
        if self._breaker.open or outcome.verdict == "misconfigured":
            self._troubled = True
            return Health(name, self._breaker.open, describe(outcome), now)
        if self._troubled and outcome.verdict == "accepted":
            self._troubled = False
            return Health(name, False, None, now)
        return None

    def _pace(self, outcome: Outcome, now: Instant) -> None:
        """When throttled, lower priorities rest and then return at half strength, growing with each success."""
        if outcome.verdict == "throttled":
            if now >= self._resting_until:
                self._window = max(1, self._window // 2)
            self._resting_until = max(self._resting_until, now + (outcome.retry_after or SECOND))
        elif outcome.verdict == "accepted":
            self._window = min(self._window + 1, unreserved(self._settings.concurrency))

    def _count(self, delivery: Delivery, change: int) -> None:
        self._calls[delivery.channel] += change
        if delivery.priority != "transactional":
            self._lower_calls[delivery.channel] += change
