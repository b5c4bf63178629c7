"""What one worker process knows of a provider: its calls in flight, its breakers, and any plea to slow down.

One breaker watches all of a provider's calls. Each default and bulk lane has another, which only that lane's own
successes close. Otherwise login codes that get through would let a failing campaign out again and again.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tidings.config import ProviderSettings
from tidings.model.deliveries import Delivery, Lane
from tidings.model.messages import Outcome, Verdict
from tidings.model.statuses import PRIORITIES
from tidings.model.tenants import TenantProvider
from tidings.model.time import MINUTE, SECOND, Instant
from tidings.providers.tenants import settings_of
from tidings.rules.breaker import LONGEST_PAUSE, Breaker
from tidings.rules.limits import unreserved
from tidings.rules.outcomes import describe
from tidings.store.queries.controls import Health

LAST_RESORT_EVERY = SECOND
SPARED_FOR = 5 * MINUTE  # Lower priorities have this long to make a probe that may hang, before a login code does.
LONG_RUN = 10  # Different messages that are refused with none taken. By then it is hardly each one's own fault.

# A call to a provider that is not up. A last resort is transactional work with nowhere else to go. It keeps a
# pace of its own: others' timeouts must not lock login codes out, nor a poisoned code put off others' probes.
Probe = Literal["due", "last_resort"]
AlertName = Literal["breaker_open", "provider_misconfigured", "provider_refusing"]

_ABOUT_THE_RECIPIENT: frozenset[Verdict] = frozenset({"gone", "deferred"})


class News(Struct):
    health: Health
    alert: AlertName | None
    own: TenantProvider | None = None  # As it was at the call, where it is a tenant's.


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
    down_for: dict[Lane, Instant]  # While it is up for others: lanes whose own breaker is open, and their next probe.
    urgent: Access
    lower: Access
    last_resort_at: Instant
    refused_at: dict[Lane, Instant]  # When each lane last failed, while the breaker is open.

    @property
    def free_slots(self) -> int:
        return max(0, self.slots - sum(self.urgent.calls.values()) - sum(self.lower.calls.values()))


class Account:
    def __init__(self, name: str, settings: ProviderSettings, channels: list[str]) -> None:
        self._name, self._settings = name, settings
        self._breaker = Breaker(self._settings.breaker)
        self._lane_breakers: dict[Lane, Breaker] = {}  # Only of lanes whose last call failed.
        self._urgent = Access(calls=dict.fromkeys(channels, 0))
        self._lower = Access(calls=dict.fromkeys(channels, 0))
        self._access = dict.fromkeys(PRIORITIES, self._lower) | {"transactional": self._urgent}
        self._window = self._widest = unreserved(self._settings.concurrency)
        self._last_resort_at = 0
        self._refused_at: dict[Lane, Instant] = {}
        self._refused: set[int] = set()  # Deliveries that were refused since the last success, up to LONG_RUN.
        self._hangs = False
        self._is_well = False  # So that another success would change nothing.
        self._news: News | None = None  # None at first, so that a success clears what an earlier process reported.

    @property
    def has_calls(self) -> bool:
        return any(self._urgent.calls.values()) or any(self._lower.calls.values())

    def carried_to(self, settings: ProviderSettings, channels: list[str]) -> "Account":
        """After a change. Calls in flight keep their slots. New settings may be a cure, so they get closed breakers."""
        if settings == self._settings and set(channels) == self._urgent.calls.keys():
            return self
        new = Account(self._name, settings, channels)
        for ours, theirs in ((self._urgent, new._urgent), (self._lower, new._lower)):
            theirs.calls |= {channel: count for channel, count in ours.calls.items() if count}
        return new

    def offer(self) -> Offer:
        down = self._breaker.open
        probe_at = self._breaker.probe_at if down else 0
        return Offer(
            slots=self._settings.concurrency,
            lower_slots=self._window,
            down=down,
            down_for={} if down else self._open_lanes(),
            urgent=_copy(self._urgent, probe_at + SPARED_FOR if down and self._hangs else probe_at),
            lower=_copy(self._lower, probe_at),
            last_resort_at=self._last_resort_at,
            refused_at=dict(self._refused_at),
        )

    def begin(self, delivery: Delivery, now: Instant, probe: Probe | None) -> None:
        self._access[delivery.priority].calls[delivery.channel] += 1
        if probe == "due":
            own = None if self._breaker.open else self._lane_breakers.get(delivery.lane)
            (own or self._breaker).probing(now)
        elif probe:
            self._last_resort_at = now + LAST_RESORT_EVERY

    def end(self, delivery: Delivery) -> None:
        self._access[delivery.priority].calls[delivery.channel] -= 1

    def set_back(self, length: int) -> None:
        """The clock has gone back by this much, and no wait may grow by it."""
        self._last_resort_at -= length
        for access in (self._urgent, self._lower):
            access.resting_until = max(0, access.resting_until - length)
        for breaker in (self._breaker, *self._lane_breakers.values()):
            breaker.probe_at -= length

    def learn(self, delivery: Delivery, outcome: Outcome, began: Instant, now: Instant) -> News | None:
        """Take note of an outcome. Returns the provider's health, if there is news of it."""
        is_taken = outcome.verdict == "accepted"
        if is_taken and self._is_well and not (self._lane_breakers and delivery.lane in self._lane_breakers):
            return None
        was_open = self._breaker.open
        self._pace(delivery, outcome, now)
        self._breaker.record(delivery.id, outcome.verdict, now)
        self._record_in_lane(delivery, outcome, now)
        if was_open or self._breaker.open:
            self._guide_probes(delivery, outcome, began, now)
        if is_taken:
            self._refused.clear()
        elif outcome.verdict in ("rejected", "restricted") and len(self._refused) < LONG_RUN:
            self._refused.add(delivery.id)
        is_held_back = self._window < self._widest or self._urgent.resting_until or self._open_lanes()
        self._is_well = is_taken and not is_held_back
        last, self._news = self._news, self._assess(outcome, now)
        return None if self._news == last else self._news

    def _open_lanes(self) -> dict[Lane, Instant]:
        return {lane: breaker.probe_at for lane, breaker in list(self._lane_breakers.items()) if breaker.open}

    def _record_in_lane(self, delivery: Delivery, outcome: Outcome, now: Instant) -> None:
        breakers = self._lane_breakers
        if delivery.priority != "transactional":
            breaker = breakers.setdefault(delivery.lane, Breaker(self._settings.breaker))
            breaker.record(delivery.id, outcome.verdict, now)
            if not breaker.has_failures:
                del breakers[delivery.lane]
        # A lane that lets its probe go by has no work left, and its provider must not look down for ever.
        for lane, probe_at in self._open_lanes().items() if outcome.verdict == "accepted" else ():
            if now > probe_at + LONGEST_PAUSE and not self._lower.calls[lane.channel]:
                del breakers[lane]

    def _assess(self, outcome: Outcome, now: Instant) -> News:
        last = self._news or News(Health(self._name, at=now), None)
        lanes = [] if self._breaker.open else sorted(self._open_lanes())
        is_open = self._breaker.open or bool(lanes)
        health = replace(last.health, breaker_open=is_open, only_lanes=lanes, resting_until=self._lower.resting_until)
        if outcome.verdict != "accepted" and outcome.verdict not in _ABOUT_THE_RECIPIENT:
            health.last_error = health.last_failure = describe(outcome)
            health.last_failure_at = health.at = now
        elif not is_open and (outcome.verdict == "accepted" or last.health.breaker_open):
            health.last_error = None
            return News(health, None)
        if is_open:
            return News(health, "breaker_open")
        if outcome.verdict == "misconfigured":
            return News(health, "provider_misconfigured")
        return News(health, "provider_refusing" if len(self._refused) >= LONG_RUN else last.alert)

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
                self._urgent.resting_until = 0
            if not self._urgent.resting_until:
                self._last_resort_at = 0

    def _guide_probes(self, delivery: Delivery, outcome: Outcome, began: Instant, now: Instant) -> None:
        """Lanes take turns to probe, unless probes go unanswered: those are best left to what can be resent."""
        self._hangs = outcome.verdict == "unsure" or now - began > SECOND
        if outcome.verdict == "unsure" or not self._breaker.open:
            self._refused_at.clear()
        elif delivery.priority != "transactional":
            self._refused_at[delivery.lane] = now


class OwnAccounts:
    """Those of tenants' own providers. Each is opened at its first call, since most never have one on this node."""

    def __init__(self) -> None:
        self.by_name: dict[str, Account] = {}
        self._sealed: dict[str, str] = {}  # As each was when its account was last brought up to date.

    def offer(self, own: TenantProvider) -> Offer:
        """It changes nothing, since a turn runs on another thread."""
        return self._account(own).offer()

    def take(self, own: TenantProvider) -> Account:
        self.by_name[own.full_name] = account = self._account(own)
        self._sealed[own.full_name] = own.sealed
        return account

    def is_current(self, own: TenantProvider) -> bool:
        return self._sealed.get(own.full_name) == own.sealed

    def _account(self, own: TenantProvider) -> Account:
        if (known := self.by_name.get(own.full_name)) is None:
            return Account(own.full_name, settings_of(own), own.channels)
        return known if self.is_current(own) else known.carried_to(settings_of(own), own.channels)


def _copy(access: Access, probe_at: Instant) -> Access:
    return Access(calls=dict(access.calls), resting_until=access.resting_until, probe_at=probe_at)
