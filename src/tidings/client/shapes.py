"""What the clients take, as plain dicts that a type checker can follow. The service checks them."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Any, Literal, NotRequired, Required, TypedDict

from tidings.model.statuses import NotificationStatus, Priority, Status
from tidings.model.users import Platform

Moment = datetime | str  # With an offset.
Content = Mapping[str, Any]  # One channel's fields, as in a template: subject, title, text and so on.


class QuietHours(TypedDict):
    start: str
    end: str


class UserChanges(TypedDict, total=False):
    name: str | None
    email: str | None
    phone: str | None
    locale: str | None
    timezone: str | None
    quiet_hours: QuietHours | None
    addresses: Mapping[str, str | None] | None
    attributes: Mapping[str, Any] | None


class NamedUser(UserChanges):
    id: str | int


class Choice(TypedDict):
    kind: str
    channel: str
    enabled: bool
    source: NotRequired[str]
    set_at: NotRequired[Moment]
    digest: NotRequired[str]
    tenant: NotRequired[str | int]


class TopicChoice(TypedDict):
    """With `enabled` false, a mute."""

    topic: str
    enabled: bool
    channel: NotRequired[str]
    source: NotRequired[str]
    set_at: NotRequired[Moment]
    tenant: NotRequired[str | int]


class Default(TypedDict):
    """What holds in a tenant for a user who has made no choice."""

    kind: str
    channel: str
    enabled: bool
    digest: NotRequired[str]


class Device(TypedDict):
    token: str
    platform: Platform
    keys: NotRequired[Mapping[str, str]]
    app: NotRequired[str]


class ImportedUser(NamedUser, total=False):
    preferences: Sequence[Choice | TopicChoice]
    devices: Sequence[Device]


class Attachment(TypedDict, total=False):
    filename: Required[str]
    content_base64: Required[bytes | str]  # Bytes are encoded for you.
    content_type: str
    content_id: str


class Send(TypedDict, total=False):
    user: str | int | NamedUser | None
    to: Mapping[str, str] | None
    template: str | None
    data: Mapping[str, Any]
    content: Mapping[str, Content] | None
    attachments: Sequence[Attachment]
    mime_base64: bytes | str | None  # A whole mail. Bytes are encoded for you.
    kind: str | None
    priority: Priority | None
    channels: Sequence[str] | None
    send_at: Moment | None
    expires_in: timedelta | str | float | None
    collapse_key: str | None
    idempotency_key: str | None
    traceparent: str | None
    workflow: str | None
    cancel_key: str | None
    replace: bool
    topics: Sequence[str] | None
    except_: Sequence[str | int] | None  # The field `except`.
    about: Sequence[str] | None
    tenant: str | int | None


Step = TypedDict(
    "Step",
    {
        "name": Required[str],
        "template": Required[str],
        "channels": Sequence[str],
        "after": str,
        "at": str,
        "sooner_if": str,
        "if": str,
        "unless": str,
    },
    total=False,
)


class Search(TypedDict, total=False):
    user: str | None
    to: str | None
    address: str | None
    status: NotificationStatus | None
    delivery_status: Status | None
    channel: str | None
    kind: str | None
    campaign: str | None
    broadcast: str | None
    template: str | None
    tenant: str | int | None
    topic: str | None
    idempotency_key: str | None
    since: Moment | None
    until: Moment | None


class ReportSelection(TypedDict, total=False):
    since: Moment | date | None  # As text, also how long ago: "7d".
    until: Moment | date | None
    template: str | None
    kind: str | None
    channel: str | None
    provider: str | None
    tenant: str | int | None
    campaign: str | None


class Selection(TypedDict, total=False):
    status: Literal["dead", "uncertain"]
    channel: str | None
    provider: str | None
    kind: str | None
    user: str | None
    tenant: str | None
    topic: str | None
    template: str | None
    since: Moment | None
    until: Moment | None


class FileOptions(TypedDict, total=False):
    sheet: str
    encoding: str
    columns: Mapping[str, str]


class Segment(TypedDict, total=False):
    where: Mapping[str, Any]
    subscribed_to: str
    channel: str
    name: str
    topic: str
    tenant: str | int
