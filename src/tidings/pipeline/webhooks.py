"""Posts stored events to the caller's backend, at least once each."""

import asyncio
import random

import structlog

from tidings.config import ConfigError, Settings
from tidings.config.settings import default_retry
from tidings.model.ids import public_id
from tidings.model.problems import Invalid
from tidings.model.time import Instant
from tidings.pipeline.claiming import LEASE
from tidings.pipeline.core import Core
from tidings.pipeline.events import check_subscriptions
from tidings.pipeline.loop import Loop
from tidings.providers.standard_webhooks import Signer
from tidings.providers.transport import Reply, Transport
from tidings.rules.outcomes import jittered
from tidings.store import Transaction, events
from tidings.store.events import EVENTS, WebhookEvent

log = structlog.get_logger()

BATCH = 64


def check_webhooks(settings: Settings) -> None:
    check_subscriptions(settings)
    for name, webhook in settings.webhooks.items():
        try:
            Signer(webhook.secret)
        except Invalid as problem:
            raise ConfigError(f"`webhooks.{name}`: {problem.detail}") from None


class WebhookSender(Loop):
    def __init__(self, core: Core, name: str) -> None:
        super().__init__(core, EVENTS)
        self._name, self._webhook = name, core.settings.webhooks[name]
        self._waits = default_retry() if self._webhook.retry is None else self._webhook.retry
        self._signer = Signer(self._webhook.secret)
        self._transport = Transport(timeout=self._webhook.timeout)

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            await self._transport.close()

    async def step(self) -> Instant | None:
        due = await self.core.db.write(self._claim)
        if not due:
            return None
        waits = await asyncio.gather(*map(self._post, due))
        await self.core.db.write(lambda tx: self._settle(tx, list(zip(due, waits, strict=True))))
        return 0

    def _claim(self, tx: Transaction) -> list[WebhookEvent]:
        """Putting an event off is its lease: should we die, it comes due again."""
        due = events.due(tx, self._name, BATCH)
        for event in due:
            event.tries, event.due_at = (
                event.tries + 1,
                tx.now + max(LEASE, self._webhook.timeout + LEASE // 5),
            )
        events.postpone(tx, due)
        return due

    async def _post(self, event: WebhookEvent) -> int | None:
        """Returns how long to wait before the next try, or None if there is to be none."""
        id, body = public_id("evt", event.id), bytes(event.body)
        headers = {
            "content-type": "application/json",
            **self._signer.headers(id, body, self.core.clock.now()),
        }
        reply = await self._transport.post(self._webhook.url, headers, body)
        if isinstance(reply, Reply) and reply.ok:
            return None
        if event.tries > len(self._waits):
            answer = reply.status if isinstance(reply, Reply) else reply.verdict
            log.error("webhook_abandoned", webhook=self._name, event_id=id, answer=answer)
            return None
        asked = reply.outcome(self.core.clock.now()).retry_after if isinstance(reply, Reply) else None
        return jittered(max(self._waits[event.tries - 1], asked or 0), random.random())

    def _settle(self, tx: Transaction, results: list[tuple[WebhookEvent, int | None]]) -> None:
        for event, wait in results:
            event.due_at = tx.now + (wait or 0)
        events.postpone(tx, [event for event, wait in results if wait is not None])
        events.remove(tx, [event.id for event, wait in results if wait is None])
