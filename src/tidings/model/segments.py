"""A segment: the users for whom some conditions hold, as it is asked for and as its preview shows it."""

from typing import Any

from msgspec import Struct

from tidings.model.campaigns import FileWarning
from tidings.model.notifications import Key
from tidings.model.parsing import Input


class Segment(Input, omit_defaults=True):
    """All that is given must hold."""

    where: dict[str, Any] | None = None
    subscribed_to: Key | None = None
    channel: Key | None = None  # For `subscribed_to`. Default: on any channel.
    name: Key | None = None
    topic: Key | None = None  # Only its subscribers.
    tenant: Key | int | None = None  # Whose topic that is.


class SampledUser(Struct):
    id: str
    name: str | None
    email: str | None
    phone: str | None
    values: dict[str, Any]  # Theirs, for each key of `where`.


class SegmentPreview(Struct):
    size: int
    checked: int  # Users, whether they matched or not.
    sample: list[SampledUser]
    warnings: list[FileWarning]  # Each has a key of `where` as its `column`, and counts users.
