"""Topics and broadcasts: as they are asked for, as they are kept, and as callers see them."""

from typing import Literal

from msgspec import Struct

from tidings.model.campaigns import Counts
from tidings.model.notifications import Notification, UserIds
from tidings.model.parsing import Input
from tidings.model.statuses import Priority
from tidings.model.time import Instant, Timestamp
from tidings.model.workflows import Run

BroadcastStatus = Literal["running", "finished", "cancelled"]


class SubscriberChanges(Input):
    add: UserIds = []
    remove: UserIds = []


class Mute(Input):
    muted: bool


class Plan(Struct):
    """What each subscriber gets: a copy of the run if there is one, and else of the notification."""

    notification: Notification
    run: Run | None
    channels: list[str]
    excluded: list[str]


class Broadcast(Struct, array_like=True):
    id: int
    tenant: str
    topics: list[str]
    sends: str | None  # The name of its template or its workflow.
    is_workflow: bool
    priority: Priority
    turn: int  # An id, of when it starts. It reaches those who subscribed before, and follows earlier broadcasts.
    created_at: Instant
    cancelled: bool = False
    expected: int = 0  # At most this many recipients, for as long as it is being fed.
    fed: int = 0
    fed_up_to: str = ""  # Subscribers go in the order of their ids.
    fed_at: Instant | None = None  # When no more were left to feed.
    swept_up_to: int = 0  # Once it is cancelled, the last of its notifications or runs that has been cancelled too.
    wake_at: Instant | None = None
    behind: int | None = None  # The earlier broadcast that it waits for.
    plan: Plan | None = None  # None once it is fed, and where it was not read.

    @property
    def pending(self) -> int:
        return max(self.expected - self.fed, 0) if self.fed_at is None else 0


class TopicView(Struct):
    name: str
    tenant: str | None
    subscribers: int


class SubscriberView(Struct):
    id: str
    subscribed_at: Timestamp


class SubscriptionView(Struct):
    name: str
    tenant: str | None
    muted: bool


class BroadcastView(Struct):
    id: str
    topics: list[str]
    tenant: str | None
    template: str | None
    workflow: str | None
    status: BroadcastStatus
    size: int
    counts: Counts
    created_at: Timestamp
