"""Renders messages and hands them to providers. It uses no store, so it can run in a process of its own."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

from msgspec.structs import replace

from tidings.config import Settings
from tidings.config.settings import INBOX
from tidings.model.messages import Message, Outcome
from tidings.model.problems import Invalid, Problem
from tidings.model.tenants import TenantProvider
from tidings.model.time import Clock
from tidings.pipeline.send.calls import Call, Listener, Report, Supplies, call_failed, not_called
from tidings.pipeline.send.messages import Renderer
from tidings.pipeline.send.render_pool import RenderPool
from tidings.providers import Provider
from tidings.providers.email.unpacking import unpack
from tidings.providers.tenants import TenantProviders
from tidings.rendering import RenderError, sms_segments
from tidings.runtime.loop import ends_the_task


class LocalCaller:
    def __init__(
        self,
        settings: Settings,
        providers: Mapping[str, Provider[Any]],
        clock: Clock,
        pool: RenderPool | None = None,
        *,
        own: TenantProviders | None = None,
    ) -> None:
        self._providers, self._renderer = providers, Renderer(settings, clock, pool)
        self._own = own
        self._tasks: set[asyncio.Task[None]] = set()
        self._spare: list[asyncio.Future[tuple[Call, Supplies, Listener]]] = []

    def start(self, calls: Sequence[Call], supplies: Supplies, listener: Listener) -> None:
        for call in calls:
            if self._spare:
                self._spare.pop().set_result((call, supplies, listener))
            else:
                self._tasks.add(asyncio.create_task(self._keep_calling(call, supplies, listener)))

    def close(self) -> None:
        """Once every call has ended."""
        while self._spare:
            self._spare.pop().cancel()
        self._tasks.clear()
        self._renderer.close()

    async def _keep_calling(self, call: Call, supplies: Supplies, listener: Listener) -> None:
        """A task for each call would cost a tenth of the call."""
        loop = asyncio.get_running_loop()
        while True:
            listener.ended([(call.ticket, await self._call(call, supplies, listener))])
            del call  # It may hold attachments, and what must be erased.
            self._spare.append(next_call := loop.create_future())
            call, supplies, listener = await next_call

    async def _call(self, call: Call, supplies: Supplies, listener: Listener) -> Report:
        renderer, message = self._renderer, None
        try:
            if renderer.is_slow(call):
                message = await renderer.render_aside(call, supplies, listener)
            elif not renderer.is_late(call):
                message = renderer.render(call, supplies)
            if message is None:
                return Report()
            if renderer.is_late(call):
                renderer.keep(call, message)
                return Report()
            if call.own:
                return await self._send_through_own(call.own, call, supplies, message)
            return await self._send(self._providers[call.provider], call, supplies, message)
        except RenderError as error:
            return Report(template_error=renderer.without_secrets(error.detail, call, supplies))
        except BaseException as error:  # A panic in a compiled library is no Exception.
            if ends_the_task(error):
                raise
            return not_called(call.delivery_id, error) if message is None else call_failed(call, error)

    async def _send_through_own(self, own: TenantProvider, call: Call, supplies: Supplies, message: Message) -> Report:
        assert self._own
        async with AsyncExitStack() as stack:
            try:
                provider = await stack.enter_async_context(self._own.using(own))
            except Problem as problem:
                return Report(Outcome("misconfigured", problem.detail))
            return await self._send(provider, call, supplies, message)

    async def _send(self, provider: Provider[Any], call: Call, supplies: Supplies, message: Message) -> Report:
        if message.mime and not provider.takes_mime:
            try:
                message = await asyncio.to_thread(unpack, message)
            except Invalid as problem:
                return Report(Outcome("rejected", problem.detail))
        message.packed = provider.pack(message)
        outcome = await provider.send(message)
        if outcome.detail:
            outcome = replace(outcome, detail=self._renderer.without_secrets(outcome.detail, call, supplies, message))
        report = Report(outcome)
        if message.channel == "sms":
            report.segments = sms_segments(message.content.text or "")
        elif message.channel == INBOX:
            report.item = message.content
        return report
