"""Posts stored events to the caller's backend, at least once each."""

import asyncio
import random
from collections.abc import Sequence

import structlog

from tidings.config import ConfigError, Settings
from tidings.config.settings import default_retry
from tidings.model.ids import public_id
from tidings.model.messages import Outcome
from tidings.model.problems import Invalid
from tidings.model.standard_webhooks import Signer
from tidings.model.time import DAY, Instant
from tidings.pipeline.core import Core
from tidings.pipeline.loop import Loop
from tidings.pipeline.recording.events import check_subscriptions, end_alert, raise_alert
from tidings.pipeline.sending.claiming import LEASE
from tidings.providers.replies import Reply
from tidings.providers.transport import Transport
from tidings.rules.outcomes import jittered
from tidings.store import Transaction, events
from tidings.store.events import EVENTS, WebhookEvent

log = structlog.get_logger()

BATCH = 64
KEPT_FOR = 3 * DAY  # Events have no dead letters to be replayed from, so they outlast a weekend's outage instead.
ALERT_AT_TRY = 5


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
        self._waits = _default_waits() if self._webhook.retry is None else self._webhook.retry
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
        outcomes = await asyncio.gather(*map(self._post, due))
        await self.core.db.write(lambda tx: self._settle(tx, list(zip(due, outcomes, strict=True))))
        return 0

    def _claim(self, tx: Transaction) -> list[WebhookEvent]:
        """Putting an event off is its lease: should we die, it comes due again."""
        due = events.due(tx, self._name, BATCH)
        for event in due:
            event.tries += 1
            event.due_at = tx.now + max(LEASE, self._webhook.timeout + LEASE // 5)
        events.postpone(tx, due)
        return due

    async def _post(self, event: WebhookEvent) -> Outcome:
        body, clock = bytes(event.body), self.core.clock
        signed = self._signer.headers(public_id("evt", event.id), body, clock.now())
        reply = await self._transport.post(self._webhook.url, {"content-type": "application/json", **signed}, body)
        # The body of a refusal is left out, since it may echo what was posted.
        return reply.outcome(clock.now(), cause="") if isinstance(reply, Reply) else reply

    def _settle(self, tx: Transaction, results: Sequence[tuple[WebhookEvent, Outcome]]) -> None:
        failed = [(event, outcome) for event, outcome in results if outcome.verdict != "accepted"]
        again = {event.id: event for event, outcome in failed if self._try_again(tx, event, outcome)}
        events.postpone(tx, list(again.values()))
        events.remove(tx, [event.id for event, _ in results if event.id not in again])
        subject = f"webhook/{self._name}"
        if lasting := [outcome for event, outcome in failed if event.tries >= ALERT_AT_TRY or event.id not in again]:
            detail = f"Webhook {self._name!r} is failing: {lasting[-1].detail}. Check `webhooks.{self._name}.url`."
            raise_alert(tx, self.core, subject, "webhook_failing", detail)
        elif not failed and any(event.tries > 1 for event, _ in results):
            end_alert(tx, subject)

    def _try_again(self, tx: Transaction, event: WebhookEvent, outcome: Outcome) -> bool:
        if event.tries > len(self._waits):
            id = public_id("evt", event.id)
            tx.after_commit(lambda: log.error("webhook_abandoned", webhook=self._name, event_id=id))
            return False
        event.due_at = tx.now + jittered(max(self._waits[event.tries - 1], outcome.retry_after or 0), random.random())
        return True


def _default_waits() -> Sequence[int]:
    waits = default_retry()
    return waits + waits[-1:] * ((KEPT_FOR - sum(waits)) // waits[-1] + 1)
