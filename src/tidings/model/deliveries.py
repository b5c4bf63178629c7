"""One notification, on one channel, to one address or device."""

from functools import lru_cache
from typing import NamedTuple, Self

from msgspec import Struct, field

from tidings.model.ids import digest, notification_of
from tidings.model.messages import Verdict
from tidings.model.statuses import Priority, Reason, Status
from tidings.model.time import Instant


class Lane(NamedTuple):
    """Push lanes are split by platform, so that one platform's outage is not in the way of another."""

    channel: str
    platform: str
    priority: Priority


class Event(Struct, array_like=True, omit_defaults=True, frozen=True, gc=False):
    at: Instant
    event: str
    provider: str | None = None
    detail: str | None = None


_plain_event = lru_cache(maxsize=16)(Event)  # A batch moves together, and can share one.


class Notes(Struct, omit_defaults=True, gc=False):
    """What only some deliveries need to remember."""

    tries: int = 0  # Rounds of providers that counted against the retry schedule.
    tried: dict[str, Verdict] = {}  # This round's failures, by provider.
    lapsed: int = 0  # The last attempt whose lease ran out; its worker may still report.
    landed: bool = False  # Such a worker reported success while a newer attempt was under way.
    expires_at: Instant | None = None
    counted: bool = False  # Holds a place under its kind's cap.
    count: int = 0  # How many notifications it carries, once it has been through merging.
    sources: tuple[int, ...] = ()  # For a digest its items; after a collapse, the delivery that opened the window.
    merged_into: int | None = None
    receipts: tuple[int, ...] = ()  # Fingerprints of those applied, so that a repeat is harmless.
    sensitive: bool = False
    campaign_id: int | None = None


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

    # Only while it is live:
    line: int | None = None  # Deliveries in one line leave one at a time, by position and then id.
    position: int = 0
    blocked: bool = False  # Behind another in its line.
    wake_at: Instant | None = None  # When the scheduler must look at it.
    lease_until: Instant | None = None
    merge_key: int | None = None

    # As last read from the store, so that saving can tell what changed:
    was: Status | None = None
    was_line: int | None = None
    was_address: str | None = None

    @property
    def notification_id(self) -> int:
        return notification_of(self.id)

    @property
    def recipient(self) -> str:
        """Whom order and merging go by: the user, or one device of theirs, or else the bare address."""
        address = self.address if self.user_id is None or self.channel == "push" else ""
        return f"{self.channel}\n{self.user_id or ''}\n{address}"

    def as_stored(self) -> Self:
        """For one that was saved, and is to be changed again without being read back."""
        self.was, self.was_line, self.was_address = self.status, self.line, self.address
        return self

    def join_line(self, position: int) -> None:
        self.line = digest(f"{self.priority}\n{self.recipient}")
        self.position = position

    def move(
        self,
        status: Status,
        now: Instant,
        *,
        reason: Reason | None = None,
        due_at: Instant | None = None,
        provider: str | None = None,
        detail: str | None = None,
    ) -> None:
        """Change the status and say so in the timeline."""
        self.status, self.reason, self.lease_until = status, reason, None
        if due_at is not None:
            self.due_at = due_at
        # Two nodes' transactions may commit in another order than they began.
        if (timeline := self.timeline) and timeline[-1].at > now:
            now = timeline[-1].at
        timeline.append(_plain_event(now, status, provider) if detail is None else Event(now, status, provider, detail))
        expires_at = self.notes.expires_at
        if status == "scheduled":
            self.wake_at = self.due_at if expires_at is None else min(self.due_at, expires_at)
        else:
            self.wake_at = None if status == "sending" else expires_at
