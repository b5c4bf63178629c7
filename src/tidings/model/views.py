"""What callers see, in replies and in webhooks."""

from typing import Any, Generic, TypeVar

from msgspec import Struct

from tidings.model.deliveries import Delivery
from tidings.model.ids import public_id
from tidings.model.keys import Scope
from tidings.model.problems import ProblemDocument
from tidings.model.statuses import NotificationStatus, Priority, Status
from tidings.model.templates import Content
from tidings.model.time import Timestamp, to_datetime
from tidings.model.users import Platform, QuietHours, SuppressionReason, SuppressionScope

T = TypeVar("T")


class Page(Struct, Generic[T]):
    items: list[T]
    next: str | None


class Refusal(Struct):
    """In a batch's results, an item that was refused."""

    error: ProblemDocument


class AttemptView(Struct):
    provider: str
    to: str
    reference: str | None  # The provider's own id, where its receipts go by that.


class DeliveryView(Struct):
    id: str
    channel: str
    to: str | None
    status: Status
    reason: str | None  # Not a `Reason`, so that a client can read one that is newer than itself.
    provider: str | None
    attempts: int
    attempted: list[AttemptView]  # Oldest first.
    due_at: Timestamp
    merged_into: str | None
    waiting_for: str | None  # Only while it is queued or retrying.
    waiting_detail: str | None


class DeliveryReport(DeliveryView):
    """A delivery on its own, away from its notification."""

    notification: str
    user: str | None
    detail: str | None
    tenant: str | None = None


class DeadLetter(DeliveryView):
    notification: str
    user: str | None
    kind: str
    last_error: str | None
    ended_at: Timestamp
    tenant: str | None = None


class TimelineEntry(Struct):
    at: Timestamp
    delivery: str | None
    event: str
    provider: str | None
    detail: str | None


class NotificationView(Struct):
    id: str
    user: str | None
    template: str | None
    template_version: int | None
    kind: str
    priority: Priority
    status: NotificationStatus
    campaign: str | None
    created_at: Timestamp
    deliveries: list[DeliveryView]
    timeline: list[TimelineEntry]
    traceparent: str | None = None
    run: str | None = None
    read_at: Timestamp | None = None
    clicked_at: Timestamp | None = None
    tenant: str | None = None
    broadcast: str | None = None
    about: list[str] = []


class Prediction(Struct):
    channel: str
    to: str | None
    status: Status
    reason: str | None
    detail: str | None
    due_at: Timestamp | None
    locale: str | None
    content: Content | None
    segments: int | None
    waiting_for: str | None


class StepPrediction(Struct):
    """It assumes that what leaves is taken by its provider, and that nothing is read."""

    name: str
    template: str
    status: str
    reason: str | None
    detail: str | None  # Why it would be skipped, or else what could stop it or bring it forward.
    due_at: Timestamp
    deliveries: list[Prediction]


class Explanation(Struct):
    deliveries: list[Prediction]  # For a workflow, those of all its steps.
    steps: list[StepPrediction] | None = None


class Cancelled(Struct):
    cancelled: int


class LaneView(Struct):
    channel: str
    priority: Priority
    depth: int
    oldest_age: float  # Seconds.
    paused: bool


class Failure(Struct):
    detail: str
    at: Timestamp


class ProviderView(Struct):
    name: str
    type: str
    channels: list[str]
    paused: bool
    breaker_open: bool
    resting_until: Timestamp | None  # It has throttled us, and gets only transactional work until then.
    last_error: str | None  # Null again once it has taken a message.
    last_failure: Failure | None  # Stays.
    recent: dict[str, int]  # The last hour's calls, by outcome.


class Reloaded(Struct):
    changed: list[str]  # Settings and files.
    needs_restart: list[str]  # Settings that differ from those in force, and were not applied.


class Replayed(Struct):
    replayed: int


class AlertView(Struct):
    type: str
    subject: str
    detail: str
    raised_at: Timestamp
    recovered_at: Timestamp | None  # It stays listed a little longer, in case the trouble returns.


class SuppressionView(Struct):
    id: str
    channel: str
    address: str | None
    reason: SuppressionReason
    scope: SuppressionScope
    created_at: Timestamp
    tenant: str | None = None


class UserView(Struct):
    id: str
    name: str | None
    email: str | None
    phone: str | None
    locale: str | None
    timezone: str | None
    quiet_hours: QuietHours | None
    addresses: dict[str, str]
    attributes: dict[str, Any]
    suppressions: list[SuppressionView]
    created_at: Timestamp


class SavedUser(Struct):
    id: str


class DeviceView(Struct):
    id: str
    token: str
    platform: Platform
    app: str | None
    created_at: Timestamp


class PreferenceView(Struct, omit_defaults=True):
    kind: str  # `*` for a mute.
    channel: str
    enabled: bool
    source: str | None
    set_at: Timestamp
    digest: str | None
    tenant: str | None = None
    topic: str | None = None


class PreferencesView(Struct):
    preferences: list[PreferenceView]
    history: list[PreferenceView]  # Newest first.


class TemplateView(Struct):
    name: str
    version: int
    kind: str | None
    channels: dict[str, Content]
    locales: dict[str, dict[str, Content]]
    partials: list[str]
    read_only: bool
    created_at: Timestamp


class PartialView(Struct):
    name: str
    source: str
    read_only: bool


class KeyView(Struct):
    id: str
    name: str
    scope: Scope
    hint: str
    created_at: Timestamp
    revoked_at: Timestamp | None


class NewKeyView(KeyView):
    key: str


def delivery_fields(delivery: Delivery, wait: tuple[str, str] | None = None) -> dict[str, Any]:
    carrier = delivery.notes.merged_into if delivery.reason == "merged" else None
    return {
        "id": public_id("dlv", delivery.id),
        "channel": delivery.channel,
        "to": delivery.address,
        "status": delivery.status,
        "reason": delivery.reason,
        "provider": delivery.provider,
        "attempts": delivery.attempts,
        "attempted": [AttemptView(each.provider, each.address, each.reference) for each in delivery.attempted],
        "due_at": to_datetime(delivery.due_at),
        "merged_into": None if carrier is None else public_id("dlv", carrier),
        "waiting_for": wait and wait[0],
        "waiting_detail": wait and wait[1],
    }
