"""A send that is made again and again."""

from typing import Annotated

from msgspec import Meta, Struct

from tidings.model.notifications import SendRequest
from tidings.model.parsing import Input
from tidings.model.time import Instant, Timestamp


class ScheduleRequest(Input):
    cron: Annotated[str, Meta(max_length=500)]
    send: SendRequest
    timezone: Annotated[str, Meta(max_length=100)] | None = None
    starts_at: Timestamp | None = None
    ends_at: Timestamp | None = None


class Schedule(Struct, array_like=True):
    name: str
    cron: str
    timezone: str | None  # None for its recipient's own.
    starts_at: Instant | None
    ends_at: Instant | None
    user_id: str | None
    send: SendRequest
    created_at: Instant
    since: Instant  # When it was last given new times or resumed. What fell due before then was not missed.
    paused: bool = False
    next_at: Instant | None = None
    last_local: str = ""  # Its latest occurrence, on the local clock, so that a change of zone repeats none.
    last_at: Instant | None = None
    last_id: str | None = None
    last_error: str | None = None
    tenant: str = ""


class ScheduleView(Struct):
    name: str
    cron: str
    send: SendRequest
    timezone: str | None
    starts_at: Timestamp | None
    ends_at: Timestamp | None
    paused: bool
    upcoming: list[Timestamp]  # The next five.
    last_at: Timestamp | None
    last_id: str | None  # Of the notification or the run that its latest occurrence made.
    last_error: str | None  # Or why that was refused.
    created_at: Timestamp
