"""A service on a thread of its own, so that blocking and async tests can both call it and ask what it sent."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from anyio.from_thread import BlockingPortal, start_blocking_portal

from tidings.client import Client
from tidings.model.messages import Message
from tidings.model.statuses import PRIORITIES
from tidings.model.time import Clock, Duration, Instant
from tidings.server import serving
from tidings.service import Duties, Service
from tidings.store import Transaction
from tidings.store.queries import broadcasts, keys, queue, runs, schedules
from tidings.testing.sandbox import sandbox_settings, watch

PATIENCE = 30  # Seconds.


class _SkippingClock(Clock):
    skipped = 0

    def now(self) -> Instant:
        return super().now() + self.skipped


class Outbox:
    """`client` and `key` have the admin scope."""

    def __init__(self, portal: BlockingPortal, service: Service, clock: _SkippingClock) -> None:
        self._portal, self._service, self._clock = portal, service, clock
        self._messages: list[Message] = []
        watch(service, self._messages.append)
        self.url = service.runtime.settings.public_url
        _, self.key = portal.call(service.runtime.db.write, lambda tx: keys.create(tx, "tests", "admin"))
        self.client = Client(self.url, self.key)

    def sent(
        self, channel: str | None = None, *, to: str | None = None, user: str | None = None, tenant: str | None = None
    ) -> list[Message]:
        """What has left, oldest first. It waits for all that is on its way, so an empty list is the last word."""
        self._portal.call(self._settle)
        return [
            each
            for each in self._messages
            if channel in (None, each.channel)
            and to in (None, each.to)
            and user in (None, each.user)
            and tenant in (None, each.tenant)
        ]

    def one(
        self, channel: str | None = None, *, to: str | None = None, user: str | None = None, tenant: str | None = None
    ) -> Message:
        """The only message that matches. Otherwise the test fails, saying what became of each notification."""
        __tracebackhide__ = True
        found = self.sent(channel, to=to, user=user, tenant=tenant)
        if len(found) != 1:
            raise AssertionError(f"Expected one message, but {len(found)} match.\n{self._fates()}")
        return found[0]

    def clear(self) -> None:
        """Forget what has been sent so far."""
        self._portal.call(self._settle)
        self._messages.clear()

    def mark_read(self, message: Message) -> None:
        """As when its recipient opens it in the bell."""
        self.client.mark_read(message.notification)

    def advance(self, duration: str) -> None:
        """Move the service's clock on, by "90s" or "1h", with a stop at each step, schedule or hold that falls due."""
        self._portal.call(self._advance, Duration.parse(duration))

    async def _advance(self, duration: Duration) -> None:
        await self._settle()
        end = self._clock.now() + duration
        while (now := self._clock.now()) < end:
            wakes = await self._service.runtime.db.read(_wakes)
            self._clock.skipped += max(0, min([end, *wakes]) - now)
            for loop in self._service.loops:
                loop.wake.set()
            await self._settle()

    async def _settle(self) -> None:
        try:
            async with asyncio.timeout(PATIENCE):
                while await self._service.runtime.db.read(_is_busy):
                    await asyncio.sleep(0.005)
        except TimeoutError:
            raise AssertionError(f"Messages are still on their way after {PATIENCE} s. Is a lane paused?") from None

    def _fates(self) -> str:
        fates = [
            f"  {notification.template or 'content'}: {each.channel} to {each.to}: {each.status} {each.reason or ''}"
            for notification in self.client.list_notifications()
            for each in notification.deliveries
        ]
        return "\n".join(["The newest deliveries:", *fates[:20]]) if fates else "Tidings was asked to send nothing."


@contextmanager
def open_outbox(config: Path | None = None) -> Iterator[Outbox]:
    """With no configuration, it has the usual channels and the kind `default`."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="tidings-")))
        settings = sandbox_settings(config, scratch, every_channel=config is None)
        settings.defaults.quiet_hours = None  # Or tests would pass by day and fail by night.
        clock, portal = _SkippingClock(), stack.enter_context(start_blocking_portal())
        service = stack.enter_context(portal.wrap_async_context_manager(serving(settings, clock, Duties())))
        outbox = Outbox(portal, service, clock)
        stack.enter_context(outbox.client)
        yield outbox


def _wakes(tx: Transaction) -> list[Instant]:
    found = [table.next_wake(tx, priority) for table in (queue, runs, broadcasts) for priority in PRIORITIES]
    return [at for at in (*found, schedules.next_at(tx)) if at is not None]


def _is_busy(tx: Transaction) -> bool:
    return any(at <= tx.now for at in _wakes(tx)) or any(queue.depths(tx).values())
