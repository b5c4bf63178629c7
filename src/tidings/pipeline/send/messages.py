"""Makes each call's message, and keeps slow templates out of the way of everything else.

A quick template is rendered on the event loop. A slow one goes to a thread, so that the loop goes on starting other
calls and reading their answers. Transactional messages have a thread of their own, and so never wait for a campaign's.
A long run of slow bulk mail goes on to a pool of processes.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter, thread_time
from urllib.parse import quote

from tidings.config import Settings
from tidings.model.ids import public_id
from tidings.model.messages import Message
from tidings.model.templates import Content
from tidings.model.time import Clock
from tidings.pipeline.feedback import clicks, quotes
from tidings.pipeline.send.calls import Call, Listener, Supplies
from tidings.pipeline.send.render_pool import WORTH_SECONDS, RenderPool
from tidings.pipeline.send.render_time import SLOW_SECONDS
from tidings.recipients.consent import link_url
from tidings.templates.composing import Brief, compose

LATE_KEPT = 16
QUOTABLE = 256 * 2**10  # Bytes of a written mail in which its text is looked for. Attachments come after.


class Renderer:
    def __init__(self, settings: Settings, clock: Clock, pool: RenderPool | None) -> None:
        self._settings, self._clock, self._pool = settings, clock, pool
        self._public_url = settings.public_url
        self._threads = {urgent: ThreadPoolExecutor(1, "tidings-render") for urgent in (False, True)}
        self._slow: dict[tuple[int | None, str], float] = {}  # The CPU seconds of each slow template and channel.
        self._late: dict[int, tuple[Brief, Content]] = {}  # By delivery.

    def is_slow(self, call: Call) -> bool:
        return call.slow or _key(call) in self._slow

    def is_late(self, call: Call) -> bool:
        return self._clock.now() > call.start_by

    def render(self, call: Call, supplies: Supplies) -> Message:
        brief, link = call.brief, self._link(call, supplies)
        began = perf_counter()
        try:
            return self._message(call, supplies, compose(self._settings, brief, supplies.templates, link).content, link)
        finally:
            if perf_counter() - began > SLOW_SECONDS and brief.notification.template_id:
                self._slow.setdefault(_key(call), 0)

    async def render_aside(self, call: Call, supplies: Supplies, listener: Listener) -> Message | None:
        """None if its turn on the thread came too late."""
        brief, content = self._late.pop(call.delivery_id, (None, None))
        if content and brief == call.brief:
            listener.rendered(call.ticket, None)
            return self._message(call, supplies, content, self._link(call, supplies))
        message, seconds = await self._in_pool(call, supplies) or await self._on_thread(call, supplies)
        if message:
            listener.rendered(call.ticket, seconds)
        return message

    def keep(self, call: Call, message: Message) -> None:
        """For its next claim. Otherwise a message that takes longer to render than a claim lasts could never leave."""
        if self.is_slow(call):
            self._late[call.delivery_id] = call.brief, message.content
        if len(self._late) > LATE_KEPT:
            del self._late[next(iter(self._late))]

    def without_secrets(self, detail: str, call: Call, supplies: Supplies, message: Message | None = None) -> str:
        detail = quotes.without_link(detail, self._link(call, supplies))
        if not call.sensitive:
            return detail
        notification = call.brief.notification
        template = supplies.templates.get(notification.template_id or 0)
        source = template and (template.document, template.partials)
        written = message and message.mime and message.mime[:QUOTABLE].decode(errors="replace")
        secret = [message and message.content, written, notification.data]
        return quotes.without_words(detail, secret=secret, public=source)

    def close(self) -> None:
        for thread in self._threads.values():
            thread.shutdown(wait=False, cancel_futures=True)

    async def _in_pool(self, call: Call, supplies: Supplies) -> tuple[Message, float] | None:
        if not self._pool or call.is_urgent or self._slow.get(_key(call), 0) < WORTH_SECONDS:
            return None
        template, link = supplies.templates[call.brief.notification.template_id or 0], self._link(call, supplies)
        if not (answer := await self._pool.render(call.brief, template, link, lambda: self.is_late(call))):
            return None
        content, self._slow[_key(call)] = answer
        return self._message(call, supplies, content, link), answer[1]

    async def _on_thread(self, call: Call, supplies: Supplies) -> tuple[Message | None, float]:
        thread = self._threads[call.is_urgent]
        message, seconds = await asyncio.get_running_loop().run_in_executor(thread, self._timed, call, supplies)
        if self._pool and not call.is_urgent:
            self._pool.note(self._slow.get(_key(call), 0))
        return message, seconds

    def _timed(self, call: Call, supplies: Supplies) -> tuple[Message | None, float]:
        if self.is_late(call):
            return None, 0
        began, cpu = perf_counter(), thread_time()
        message = self.render(call, supplies)
        # The time on the clock includes waiting for the GIL, which is no fault of the template's.
        self._slow[_key(call)] = cpu = thread_time() - cpu
        if cpu <= SLOW_SECONDS:
            self._slow.pop(_key(call), None)
            return message, cpu
        return message, perf_counter() - began

    def _link(self, call: Call, supplies: Supplies) -> str:
        return link_url(self._public_url, supplies.secret, call.brief.link)

    def _message(self, call: Call, supplies: Supplies, content: Content, link: str) -> Message:
        brief, device, notification = call.brief, call.device, call.brief.notification
        if call.tracks_clicks and not call.sensitive:
            content = clicks.tracked(content, brief.channel, notification, self._public_url, supplies.secret)
        key = notification.options.collapse_key  # A phone is shared by all tenants, and must not mix up their keys.
        return Message(
            id=public_id("dlv", call.delivery_id),
            notification=public_id("ntf", notification.id),
            channel=brief.channel,
            to=brief.address,
            content=content,
            priority=notification.priority,
            optional=call.optional,
            user=notification.user_id,
            tenant=notification.tenant or None,
            name=_name(brief),
            attempt=call.attempt,
            unsubscribe_url=link if brief.can_unsubscribe and not brief.copies else None,
            receipt_url=self._settings.server.public_url and f"{self._public_url}/v1/receipts/{quote(call.provider)}",
            attachments=[] if notification.options.mime else call.attachments,
            mime=call.attachments[0].content_base64 if notification.options.mime else None,
            platform=device.platform if device else None,
            keys=device.keys if device else None,
            app=device.app if device else None,
            collapse_key=key and (f"{notification.tenant}/{key}" if notification.tenant else key),
            expires_at=call.expires_at,
            thread_id=call.thread_id,
        )


def _key(call: Call) -> tuple[int | None, str]:
    return call.brief.notification.template_id, call.brief.channel


def _name(brief: Brief) -> str | None:
    given = brief.notification.options.name if brief.channel == "email" else None
    return given or (brief.profile.name if brief.profile else None)
