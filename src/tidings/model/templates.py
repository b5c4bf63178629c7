"""A template as it is written, and a version of it as it is kept."""

from typing import Any

from msgspec import Struct, field

from tidings.model.parsing import Input
from tidings.model.time import Instant


class Content(Input, omit_defaults=True, gc=False):
    """One channel's message: template source before rendering, final text after."""

    subject: str | None = None
    title: str | None = None
    text: str | None = None
    html: str | None = None
    url: str | None = None
    sender: str | None = field(default=None, name="from")
    reply_to: str | None = None
    data: dict[str, Any] | None = None
    cc: list[str] | None = None
    bcc: list[str] | None = None
    headers: dict[str, str] | None = None
    thread: str | None = None
    subtitle: str | None = None
    image: str | None = None
    sound: str | None = None
    badge: int | str | None = None  # Text only until it is rendered.
    android_channel: str | None = None
    actions: list[dict[str, str]] | None = None
    blocks: list[dict[str, Any]] | None = None
    content_sid: str | None = None
    content_variables: dict[str, str] | None = None

    @property
    def copies(self) -> list[str]:
        return [*(self.cc or ()), *(self.bcc or ())]


class TemplateDocument(Input, omit_defaults=True):
    channels: dict[str, Content]
    kind: str | None = None
    locales: dict[str, dict[str, Content]] = {}

    @property
    def has_copies(self) -> bool:
        mails = (channels.get("email") for channels in (self.channels, *self.locales.values()))
        return any(mail.cc or mail.bcc for mail in mails if mail)


class Template(Struct):
    """One version. It never changes, so it carries its own copy of each layout and partial it uses."""

    id: int
    name: str
    version: int
    document: TemplateDocument
    partials: dict[str, str]
    from_file: bool
    created_at: Instant
