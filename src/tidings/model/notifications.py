"""A notification as it is asked for, and as it is kept."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from tidings.model.cells import Notation
from tidings.model.ids import BROADCASTS, CAMPAIGNS, RUNS, STEP
from tidings.model.messages import Attachment
from tidings.model.parsing import Input
from tidings.model.statuses import Priority
from tidings.model.templates import Content
from tidings.model.time import Instant, Timestamp
from tidings.model.users import NamedUser

MAX_BATCH = 1000
MAX_DATA = 256 * 1024
MAX_ATTACHMENTS = 10 * 1024 * 1024
MAX_TOPICS = 50
MAX_EXCEPT = 1000

Key = Annotated[str, Meta(min_length=1, max_length=255)]
Topics = Annotated[list[Key], Meta(max_length=MAX_TOPICS)]
UserIds = Annotated[list[Key | int], Meta(max_length=MAX_EXCEPT)]


class SendRequest(Input, omit_defaults=True, gc=False):
    user: str | int | NamedUser | None = None
    to: dict[str, str] | None = None
    template: Key | None = None
    data: dict[str, Any] = {}
    content: dict[str, Content] | None = None
    attachments: Annotated[list[Attachment], Meta(max_length=100)] = []
    mime_base64: bytes | None = None  # A whole mail. Decoded here; base64 on the wire.
    kind: Key | None = None
    priority: Priority | None = None
    channels: list[str] | None = None
    send_at: Timestamp | None = None
    expires_in: str | float | None = None
    collapse_key: Key | None = None
    idempotency_key: Key | None = None
    traceparent: str | None = None
    workflow: Key | None = None
    cancel_key: Key | None = None
    replace: bool = False
    topics: Topics | None = None
    excluded: UserIds | None = field(default=None, name="except")
    about: Topics | None = None
    tenant: Key | int | None = None


class CancelRequest(Input):
    cancel_key: Key
    user: str | int | None = None
    tenant: Key | int | None = None


class Options(Struct, omit_defaults=True, gc=False):
    """What most notifications leave out, kept together so that it costs them nothing."""

    to: dict[str, str] | None = None
    content: dict[str, Content] | None = None
    removed: dict[str, list[str]] | None = None  # What sanitising took out of the HTML of `content`, by channel.
    channels: list[str] | None = None
    send_at: Instant | None = None
    expires_at: Instant | None = None
    collapse_key: str | None = None
    attachments: int = 0  # Bytes.
    mime: bool = False  # Its one attachment is the whole mail, as its sender wrote it.
    size: int = 0  # Bytes of `data` and `content`, unless they are small.
    digest: bool = False  # Made by us, to carry other notifications.
    digest_template_id: int | None = None  # The version for a digest that it opens. The router may lack that file.
    cancelled: bool = False
    cells: dict[str, Notation] | None = None  # The values of `data` that came from a file and may spell more than text.
    traceparent: str | None = None
    name: str | None = None  # From `Name <address>` in `to.email`.
    sensitive: bool = False  # Whatever its kind says: it has the data of a run of which another step is sensitive.
    about: list[str] | None = None  # The topics that it concerns, which include those of its broadcast.
    topic: str | None = None  # The first of its broadcast's topics that its user subscribes to.


class Notification(Struct, array_like=True, gc=False):
    id: int
    user_id: str | None
    template_id: int | None
    kind: str
    priority: Priority
    data: dict[str, Any] | None  # None once erased.
    options: Options
    created_at: Instant
    origin_id: int | None = field(default=None, name="campaign_id")  # What made it, unless a request did.
    tenant: str = ""

    @property
    def campaign_id(self) -> int | None:
        return self.origin_id if self.origin_id and self.origin_id % STEP == CAMPAIGNS else None

    @property
    def run_id(self) -> int | None:
        return self.origin_id if self.origin_id and self.origin_id % STEP == RUNS else None

    @property
    def broadcast_id(self) -> int | None:
        return self.origin_id if self.origin_id and self.origin_id % STEP == BROADCASTS else None

    @property
    def is_campaign_without_kind(self) -> bool:
        return self.campaign_id is not None and self.kind == "default"


class Accepted(Struct, gc=False):
    id: str
    status: str = "queued"
    duplicate: bool = False
