"""What a worker and whoever makes its calls say to each other. All of it can cross to another process."""

from collections.abc import Sequence
from typing import Protocol

import structlog
from msgspec import Struct

from tidings.model.ids import public_id
from tidings.model.messages import Attachment, Outcome
from tidings.model.templates import Content, Template
from tidings.model.tenants import TenantProvider
from tidings.model.time import Instant
from tidings.model.users import Device
from tidings.templates.composing import Brief

log = structlog.get_logger()


class Call(Struct, array_like=True, gc=False):
    ticket: int  # That its report comes back with.
    delivery_id: int
    provider: str
    start_by: Instant
    brief: Brief
    device: Device | None
    expires_at: Instant | None
    optional: bool
    sensitive: bool
    slow: bool  # The worker expects it to be slow to render, and wants to hear when that is done.
    attempt: int = 1
    tracks_clicks: bool = False
    attachments: list[Attachment] = []
    thread_id: str | None = None
    own: TenantProvider | None = None  # Its provider, where that is its tenant's.

    @property
    def is_urgent(self) -> bool:
        return self.brief.notification.priority == "transactional"


class Supplies(Struct):
    """What calls share."""

    templates: dict[int, Template]
    secret: bytes  # That seals unsubscribe links.


class Report(Struct, array_like=True, gc=False):
    """With no outcome, `template_error` or `fault`, it was too late and no call was made."""

    outcome: Outcome | None = None
    template_error: str | None = None
    fault: str | None = None  # Of our own, so it says nothing about the provider. With no outcome, before any call.
    segments: int = 0  # Of an SMS.
    item: Content | None = None  # For the inbox.


class Listener(Protocol):
    def rendered(self, ticket: int, seconds: float | None) -> None:
        """A slow message is ready. It has no time if it was kept from an earlier claim."""

    def ended(self, reports: list[tuple[int, Report]]) -> None:
        """Each call is reported once, on a later turn of the event loop than the one that started it."""


class Caller(Protocol):
    def start(self, calls: Sequence[Call], supplies: Supplies, listener: Listener) -> None:
        """Their claims are on disk."""

    def close(self) -> None: ...


def not_called(delivery_id: int | None, error: BaseException) -> Report:
    """For a fault of ours that came before the provider heard of the message."""
    log.error("call_not_made", delivery=delivery_id and public_id("dlv", delivery_id), exc_info=error)
    return Report(fault=type(error).__name__)


def call_failed(call: Call | None, error: BaseException) -> Report:
    """For a fault of an adapter's, which may have sent the message first."""
    about = {"delivery": public_id("dlv", call.delivery_id), "provider": call.provider} if call else {}
    log.error("call_failed", **about, exc_info=error)
    return Report(Outcome("unsure", f"the call raised {type(error).__name__}"))
