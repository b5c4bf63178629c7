"""What callers see of webhooks: how each is doing, and the events that it never took."""

from typing import Any

from msgspec import Struct

from tidings.model.statuses import Priority
from tidings.model.time import Timestamp


class WebhookBacklog(Struct):
    priority: Priority
    depth: int
    oldest_age: float  # Seconds since it happened or was replayed. A failed try does not reset it.


class WebhookView(Struct):
    name: str
    events: list[str]
    depth: int
    oldest_age: float
    backlog: list[WebhookBacklog]
    dead: int
    breaker_open: bool
    last_error: str | None
    last_error_at: Timestamp | None


class DeadEvent(Struct):
    id: str
    type: str
    timestamp: Timestamp
    data: dict[str, Any]
    tries: int
    last_error: str | None
    ended_at: Timestamp
