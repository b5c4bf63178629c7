"""Renders messages and hands them to providers. It uses no store, so it can run in a process of its own."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import structlog
from msgspec import Struct
from msgspec.structs import replace

from tidings.config import Settings
from tidings.config.settings import INBOX
from tidings.model.ids import public_id
from tidings.model.messages import Attachment, Message, Outcome
from tidings.model.templates import Content, Template
from tidings.model.time import Clock, Instant
from tidings.model.users import Device
from tidings.pipeline.loop import ends_the_task
from tidings.pipeline.recipients.consent import link_url
from tidings.pipeline.sending import quotes
from tidings.pipeline.writing.composing import Brief, compose
from tidings.providers import Provider
from tidings.rendering import RenderError, sms_segments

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
    attachments: list[Attachment] = []
    message: Message | None = None  # If it was rendered ahead.


class Supplies(Struct):
    """What calls share."""

    templates: dict[int, Template]
    secret: bytes  # That signs unsubscribe links.
    public_url: str  # A sidecar's own settings are from before the port was chosen.


class Report(Struct, array_like=True, gc=False):
    """With neither an outcome nor a `template_error`, it was too late and no call was made."""

    outcome: Outcome | None = None
    template_error: str | None = None
    segments: int = 0  # Of an SMS.
    item: Content | None = None  # For the inbox.


Ended = Callable[[list[tuple[int, Report]]], None]


class Caller(Protocol):
    """Each call is prepared, and then either started or forgotten."""

    def prepare(self, calls: Sequence[Call], supplies: Supplies) -> None:
        """Their claims are not yet on disk, so no provider may hear of them."""

    def start(self, calls: Sequence[Call], supplies: Supplies, ended: Ended) -> None:
        """`ended` hears of each once, on a later turn of the event loop."""

    def forget(self, calls: Sequence[Call]) -> None: ...

    def close(self) -> None: ...


class LocalCaller:
    def __init__(self, settings: Settings, providers: Mapping[str, Provider[Any]], clock: Clock) -> None:
        self._settings, self._providers, self._clock = settings, providers, clock
        self._tasks: set[asyncio.Task[None]] = set()
        self._spare: list[asyncio.Future[tuple[Call, Supplies, Ended]]] = []

    def prepare(self, calls: Sequence[Call], supplies: Supplies) -> None:
        """Rendering here would take the GIL from the transaction that is trying to commit."""

    def render_ahead(self, call: Call, supplies: Supplies) -> None:
        try:
            call.message = self._message(call, supplies)
            call.message.packed = self._providers[call.provider].pack(call.message)
        except BaseException as error:  # The call will meet it again, and report it.
            if ends_the_task(error):
                raise

    def start(self, calls: Sequence[Call], supplies: Supplies, ended: Ended) -> None:
        for call in calls:
            if self._spare:
                self._spare.pop().set_result((call, supplies, ended))
            else:
                self._tasks.add(asyncio.create_task(self._keep_calling(call, supplies, ended)))

    def forget(self, calls: Sequence[Call]) -> None:
        """It has kept nothing."""

    def close(self) -> None:
        """Once every call has ended."""
        while self._spare:
            self._spare.pop().cancel()
        self._tasks.clear()

    async def _keep_calling(self, call: Call, supplies: Supplies, ended: Ended) -> None:
        """A task for each call would cost a tenth of the call."""
        loop = asyncio.get_running_loop()
        while True:
            ended([(call.ticket, await self._call(call, supplies))])
            del call  # It may hold attachments, and what must be erased.
            self._spare.append(next_call := loop.create_future())
            call, supplies, ended = await next_call

    async def _call(self, call: Call, supplies: Supplies) -> Report:
        try:
            message = call.message or self._message(call, supplies)
            in_time = self._clock.now() <= call.start_by
            report = Report(await self._providers[call.provider].send(message) if in_time else None)
            if report.outcome and report.outcome.detail:
                report.outcome = replace(
                    report.outcome, detail=self._discreet(report.outcome.detail, call, supplies, message)
                )
            if message.channel == "sms":
                report.segments = sms_segments(message.content.text or "")
            elif message.channel == INBOX:
                report.item = message.content
        except RenderError as error:
            report = Report(template_error=self._discreet(error.detail, call, supplies))
        except BaseException as error:
            if ends_the_task(error):
                raise
            report = failed(call, error)
        return report

    def _discreet(self, detail: str, call: Call, supplies: Supplies, message: Message | None = None) -> str:
        notification = call.brief.notification
        detail = quotes.without_link(detail, link_url(supplies.public_url, supplies.secret, call.brief.link))
        if not call.sensitive:
            return detail
        template = supplies.templates.get(notification.template_id or 0)
        source = template and (template.document, template.partials)
        return quotes.without_words(detail, secret=[message and message.content, notification.data], public=source)

    def _message(self, call: Call, supplies: Supplies) -> Message:
        settings, brief, device = self._settings, call.brief, call.device
        notification = brief.notification
        link = link_url(supplies.public_url, supplies.secret, brief.link)
        return Message(
            id=public_id("dlv", call.delivery_id),
            notification=public_id("ntf", notification.id),
            channel=brief.channel,
            to=brief.address,
            content=compose(settings, brief, supplies.templates, link).content,
            priority=notification.priority,
            optional=call.optional,
            user=notification.user_id,
            name=brief.profile.name if brief.profile else None,
            unsubscribe_url=link if brief.can_unsubscribe else None,
            receipt_url=settings.server.public_url and f"{settings.public_url}/v1/receipts/{call.provider}",
            attachments=call.attachments,
            platform=device.platform if device else None,
            keys=device.keys if device else None,
            collapse_key=notification.options.collapse_key,
            expires_at=call.expires_at,
        )


def failed(call: Call | None, error: BaseException) -> Report:
    """For a fault of ours or of an adapter's. Whatever it was, the claim must end."""
    about = {"delivery": public_id("dlv", call.delivery_id), "provider": call.provider} if call else {}
    log.error("call_failed", **about, exc_info=error)
    return Report(Outcome("unsure", f"the call raised {type(error).__name__}"))
