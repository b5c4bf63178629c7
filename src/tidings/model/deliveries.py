"""One notification, on one channel, to one address or device."""

from collections.abc import Container
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple, Self

from msgspec import Struct, field

from tidings.model.ids import digest, notification_of
from tidings.model.messages import Verdict
from tidings.model.statuses import Priority, Reason, Status
from tidings.model.time import SECOND, Instant
from tidings.model.transitions import NEXT, IllegalTransitionError, Transition

_HELD: frozenset[Status] = frozenset({"scheduled", "dead", "uncertain"})

MAX_ITEMS = 100  # That a merged message lists. It counts the rest.
START_WITHIN = SECOND  # Of its claim, or a call is not made: the last check would be too old to act on.

size_of = attrgetter("notes.size")
_UNTIL_RELEASED = ("campaign", "unknown_kind")  # The clock does not end these holds.


class Lane(NamedTuple):
    """Push lanes are split by platform, so that one platform's outage is not in the way of another.

    An app that has providers of its own has its own lanes too. Their `platform` is like `apns.shop-dev`.
    """

    channel: str
    platform: str
    priority: Priority


class Event(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    at: Instant
    event: str
    provider: str | None = None
    detail: str | None = None


_plain_event = lru_cache(maxsize=16)(Event)  # A batch moves together, and can share one.


class Attempt(Struct, array_like=True, omit_defaults=True, gc=False):
    """One call to one provider."""

    provider: str
    address: str
    began_at: Instant = 0  # Left out for the first, which no receipt can come before.
    reference: str | None = None


class Notes(Struct, omit_defaults=True, gc=False):
    """What only some deliveries need to remember."""

    attempts: tuple[Attempt, ...] = ()  # Read them through `Delivery.attempted`.
    releases: int = 0  # Claims that were given back with no call made. They are not attempts.
    deferred: bool = False  # A provider has taken it and given up, which earns one more try.
    tenant_counted: bool = False  # It has been counted against its tenant's `daily_limit`.
    segments_counted: bool = False  # Its next attempt has been counted against `daily_limit` already.
    complained: bool = False
    size: int = 0  # As in its notification's options, so that a batch can be bounded before those are read.
    free_at: Instant | None = None  # When it was last let go from a hold, or replayed.
    tries: int = 0  # Rounds of providers that counted against the retry schedule.
    tried: dict[str, Verdict] = {}  # This round's failures, by provider.
    lapsed: int = 0  # The last attempt whose lease ran out; its worker may still report.
    landed: bool = False  # Such a worker reported success while a newer attempt was under way.
    expires_at: Instant | None = None
    counted: bool = False  # Holds a place under its kind's cap.
    count: int = 0  # How many notifications it carries, once it has been through merging.
    sources: tuple[int, ...] = ()  # For a digest its notifications; for a collapse the deliveries folded into it.
    # Of a digest's items, each that has an origin, after that origin's id.
    origin_items: tuple[tuple[int, int], ...] = field(default=(), name="campaign_items")
    topic_items: tuple[tuple[str, int], ...] = ()  # Likewise those that a mute could stop, after each of their topics.
    merged_into: int | None = None
    receipts: tuple[int, ...] = ()  # Fingerprints of those applied, so that a repeat is harmless.
    sensitive: bool = False
    origin_id: int | None = field(default=None, name="campaign_id")
    copies: tuple[str, ...] = ()  # The addresses in `cc` and `bcc` that any attempt has gone to.
    left_out: tuple[str, ...] = ()  # Those of them that its latest attempt did not.

    @property
    def stoppable_items(self) -> list[int]:
        return list(dict.fromkeys(id for _, id in (*self.origin_items, *self.topic_items)))

    def forget_items(self, ids: Container[int]) -> None:
        self.origin_items = tuple(pair for pair in self.origin_items if pair[1] not in ids)
        self.topic_items = tuple(pair for pair in self.topic_items if pair[1] not in ids)


class Delivery(Struct, array_like=True, gc=False):
    id: int
    user_id: str | None
    channel: str
    platform: str
    priority: Priority
    address: str | None
    due_at: Instant
    status: Status = "queued"
    reason: Reason | None = None
    provider: str | None = None
    attempts: int = 0  # Calls begun. It also fences leases: a result counts only for the current attempt.
    reference: str | None = None
    timeline: list[Event] = []
    notes: Notes = field(default_factory=Notes)
    tenant: str = ""

    # Only while it is live:
    line: int | None = None  # Deliveries in one line leave one at a time, by position and then id.
    position: int = 0
    blocked: bool = False  # Behind another in its line.
    wake_at: Instant | None = None  # When the scheduler must look at it.
    lease_until: Instant | None = None
    merge_key: int | None = None
    retrying_since: Instant | None = None  # When it was first due, if a provider has failed it since.

    # As last read from the store, so that saving can tell what changed:
    was: Status | None = None
    was_line: int | None = None
    was_address: str | None = None
    was_provider: str | None = None  # These two only for one that had ended.
    was_due_at: Instant = 0

    @property
    def notification_id(self) -> int:
        return notification_of(self.id)

    @property
    def lane(self) -> Lane:
        return Lane(self.channel, self.platform, self.priority)

    @property
    def recipient(self) -> str:
        """Whom order and merging go by: the user, or one device of theirs, or else the bare address.

        Each tenant has them to itself.
        """
        address = self.address if self.user_id is None or self.channel == "push" else ""
        whom = f"{self.channel}\n{self.user_id or ''}\n{address}"
        return f"{whom}\n{self.tenant}\n" if self.tenant else whom

    @property
    def attempted(self) -> tuple[Attempt, ...]:
        """Oldest first. Most deliveries have one attempt, which takes no room because their own fields describe it."""
        if self.notes.attempts or not self.attempts:
            return self.notes.attempts
        return (Attempt(self.provider or "", self.address or "", 0, self.reference),)

    def readdress(self, address: str | None) -> None:
        if address != self.address:
            self.notes.attempts, self.address = self.attempted, address

    def begin_attempt(self, provider: str, now: Instant) -> None:
        if self.attempts:
            self.notes.attempts = (*self.attempted, Attempt(provider, self.address or "", now))
        self.move(Transition("sending", provider=provider), now)
        self.provider = provider
        self.attempts += 1

    def take_back_attempt(self) -> None:
        """No call was made after all."""
        self.attempts -= 1
        self.notes.attempts = self.notes.attempts[:-1]
        self.notes.releases += 1

    def note_reference(self, attempt: int, reference: str) -> None:
        """Attempts are numbered from 1."""
        if self.notes.attempts:
            self.notes.attempts[attempt - 1].reference = reference
        self.reference = reference

    def as_stored(self) -> Self:
        """For one that was saved, and is to be changed again without being read back."""
        self.was, self.was_line, self.was_address = self.status, self.line, self.address
        self.was_provider, self.was_due_at = self.provider, self.due_at
        return self

    def join_line(self, position: int) -> None:
        self.line = digest(f"{self.priority}\n{self.recipient}")
        self.position = position

    def move(self, transition: Transition, now: Instant) -> None:
        """The only way to another status. It says so in the timeline."""
        status, reason, detail, provider = transition.status, transition.reason, transition.detail, transition.provider
        if status not in NEXT[before := self.status if self.timeline or self.was else None]:
            raise IllegalTransitionError(f"A delivery cannot go from {before} to {status}.")
        if status == "queued" and self.status in _HELD:
            self.notes.free_at = now
        self.status, self.reason, self.lease_until = status, reason, None
        if transition.due_at is not None:
            self.due_at = transition.due_at
        # Two nodes' transactions may commit in another order than they began.
        if (timeline := self.timeline) and timeline[-1].at > now:
            now = timeline[-1].at
        timeline.append(_plain_event(now, status, provider) if detail is None else Event(now, status, provider, detail))
        expires_at = self.notes.expires_at
        if status == "scheduled":
            self.retrying_since = None
            self.line = self.line if reason == "quiet_hours" else None  # No other hold keeps its place in line.
            ends = [] if reason in _UNTIL_RELEASED else [self.due_at]
            self.wake_at = min(ends if expires_at is None else [*ends, expires_at], default=None)
        else:
            self.wake_at = None if status == "sending" else expires_at
