"""Asks a provider for the receipts that it does not post.

The transaction that records a send also notes its reference, with the time to ask. A poller takes the references that
are due and, in the same transaction, puts their time off. So no other node asks about them too, and after a crash, a
failed call or a receipt that is not ready, they simply come due again. A reference is removed in the transaction that
applies its receipt, or by retention once the provider can no longer have one.
"""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

import structlog
from msgspec.structs import replace

from tidings.model.ids import digest, public_id
from tidings.model.messages import Outcome, Receipt
from tidings.model.problems import Conflict, Invalid
from tidings.model.tenants import TenantProvider
from tidings.model.time import MINUTE, Instant
from tidings.pipeline.feedback.receipts import apply_arrivals
from tidings.providers.base import Provider
from tidings.runtime.loop import Loop
from tidings.store import Transaction
from tidings.store.queries import deliveries, polls, tenants, users
from tidings.store.queries.polls import Poll
from tidings.store.queries.receipts import Arrival

log = structlog.get_logger()

BATCH = 300  # As many as Expo's own SDK asks for at once.
TENANTS_AT_ONCE = 256


class ReceiptPoller(Loop):
    poll = MINUTE

    async def step(self) -> Instant | None:
        # A reload may add or remove providers, so each step looks which there are.
        due = [await self._ask(name, each) for name, each in self.runtime.providers.items() if each.poll_after]
        if self.runtime.settings.server.encryption_key:
            own = await self.runtime.db.read(lambda tx: tenants.providers_to_poll(tx, TENANTS_AT_ONCE), "bulk")
            due += await asyncio.gather(*map(self._ask_own, own))  # Side by side, since any of them may hang.
        return min((each for each in due if each is not None), default=None)

    async def _ask_own(self, own: TenantProvider) -> Instant | None:
        try:
            async with self.runtime.tenant_providers.using(own) as provider:
                return await self._ask(own.full_name, provider) if provider.poll_after else None
        except (Conflict, Invalid) as problem:  # It cannot be built, as when its key is missing.
            log.warning("receipts_not_polled", provider=own.full_name, detail=problem.detail)
            return None

    async def _ask(self, name: str, provider: Provider[Any]) -> Instant | None:
        db = self.runtime.db
        due_at = await db.read(lambda tx: polls.next_due(tx, name), "bulk")
        if due_at is None or due_at > self.runtime.clock.now():
            return due_at
        asked = await db.write(lambda tx: polls.take(tx, name, BATCH, tx.now + (provider.poll_after or 0)), "bulk")
        if not asked:
            return None
        answer = await provider.poll([each.reference for each in asked])
        if isinstance(answer, Outcome):
            log.warning("receipts_not_polled", provider=name, detail=answer.detail)
            return None
        answered = [each for each in asked if each.reference in answer]
        await db.write(lambda tx: self._apply(tx, name, answered, answer), "bulk")
        # While a campaign's receipts keep coming due, a pause lets them gather into full batches.
        return 0 if len(asked) == BATCH else None

    def _apply(
        self, tx: Transaction, name: str, answered: Sequence[Poll], answer: Mapping[str, Receipt | None]
    ) -> None:
        news = [(each, receipt) for each in answered if (receipt := answer[each.reference])]
        alive = _registered_since(tx, [each for each, receipt in news if receipt.event == "bounced"])
        arrivals = []
        for each, receipt in news:
            about = replace(receipt, delivery=public_id("dlv", each.delivery_id), reference=each.reference)
            about.event = "failed" if each.reference in alive else receipt.event
            arrivals.append(Arrival(digest(each.reference), name, about))
        if arrivals:
            apply_arrivals(tx, self.runtime, arrivals)
        polls.remove(tx, name, [each.reference for each in answered])


def _registered_since(tx: Transaction, bounced: Sequence[Poll]) -> set[str]:
    """The references of pushes whose token was registered again after they left, as when an app is installed anew."""
    sent = deliveries.to_change(tx, {each.delivery_id for each in bounced})
    tokens = {id: each.address or "" for id, each in sent.items() if each.platform}
    devices = users.devices_by_token(tx, set(tokens.values()))
    return {
        each.reference
        for each in bounced
        if (device := devices.get(tokens.get(each.delivery_id, ""))) and device.created_at > each.sent_at
    }
