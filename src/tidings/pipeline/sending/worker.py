"""Sees each delivery through its call. It holds no state that matters: its claims are `sending` under a lease.

Each turn is one transaction that records the results in hand, renews the leases of the calls in flight,
and claims as much as there are free slots and tokens for. So no more than a provider's `concurrency` is
ever unsure. No transaction is open during a call.
"""

import asyncio
from collections.abc import Collection, Sequence
from functools import partial

from msgspec import Struct

from tidings.model.deliveries import Lane
from tidings.model.ids import public_id
from tidings.model.messages import Attachment, Message, Outcome
from tidings.model.problems import Unavailable
from tidings.model.statuses import Priority
from tidings.model.templates import Content
from tidings.model.time import SECOND, Instant
from tidings.pipeline.core import Core
from tidings.pipeline.loop import Loop
from tidings.pipeline.recording.events import end_alert, raise_alert
from tidings.pipeline.sending.accounts import Account, Offer
from tidings.pipeline.sending.calling import Call, Caller, LocalCaller, failed
from tidings.pipeline.sending.capacity import Capacity
from tidings.pipeline.sending.claiming import ATTACHMENT_MEMORY, LEASE, Claim, Claiming, attachment_bytes
from tidings.pipeline.sending.settling import Result, Settling
from tidings.rendering import RenderError
from tidings.rules.rota import Rota
from tidings.store import Transaction, controls, notifications, queue
from tidings.store.controls import Health
from tidings.store.deliveries import READY

RENEW_EVERY = 2 * SECOND
START_WITHIN = SECOND  # After that, the last check is too old to act on.


class Turn(Struct, kw_only=True):
    results: list[Result]
    health: list[Health]
    renewals: list[tuple[int, int]]
    offers: dict[str, Offer]
    lanes: list[Lane]
    attachment_room: int


def take_turn(tx: Transaction, core: Core, turn: Turn) -> Claiming:
    capacity = Capacity(tx, core, turn.offers)
    for report in turn.health:
        _report(tx, core, report)
    if turn.results:
        Settling(tx, core, capacity).settle(turn.results)
    if turn.renewals:
        queue.renew(tx, turn.renewals, tx.now + LEASE)
    claiming = Claiming(tx, core, capacity, turn.attachment_room)
    claiming.claim(turn.lanes)
    return claiming


class Worker(Loop):
    def __init__(
        self, core: Core, channels: Collection[str], priorities: Collection[Priority], caller: Caller | None = None
    ) -> None:
        super().__init__(core, READY)
        self._caller = caller or LocalCaller(core.providers, core.clock)
        pools = [pool for pool in core.routes if pool[0] in channels]
        self._rota = Rota(pools, priorities)
        self.lanes = self._rota.lanes
        self._accounts = {
            name: Account(provider, served)
            for name, provider in core.providers.items()
            if (served := [channel for channel, platform in pools if name in core.routes[channel, platform]])
        }
        self.calls: dict[int, Claim] = {}  # By identity.
        self._loading: dict[int, asyncio.Task[None]] = {}
        self._results: list[Result] = []
        self._health: dict[str, Health] = {}
        self._attachment_room = ATTACHMENT_MEMORY
        self._renewed_at = 0
        self._recorded_at = core.clock.now()

    @property
    def finished(self) -> bool:
        """A graceful stop finishes the calls in flight, and records them unless the store stays away."""
        given_up = self.failure is not None and self.core.clock.now() > self._recorded_at + LEASE
        return self.stopping and not self.calls and (not self._results or given_up)

    def holds(self) -> set[int]:
        """The deliveries that this worker is still going to report on."""
        cases = [claim.case for claim in self.calls.values()] + [result.case for result in self._results]
        return {case.delivery.id for case in cases}

    async def step(self) -> Instant | None:
        turn, claiming = await self.core.db.write(self._take_turn, "transactional")
        self._recorded_at = self.core.clock.now()
        del self._results[: len(turn.results)]
        self._health = {name: report for name, report in self._health.items() if report not in turn.health}
        if turn.renewals:
            self._renewed_at = self._recorded_at
        self._start(claiming.claims)
        return claiming.again_at

    def _take_turn(self, tx: Transaction) -> tuple[Turn, Claiming]:
        """On the writer's thread, so that it takes in the results that came while it waited for the writer.

        Calls end meanwhile, but none starts. Slots are read before results, so a slot is never seen free
        while the result that freed it is missed.
        """
        due = list(self.calls.values()) if tx.now >= self._renewed_at + RENEW_EVERY else []
        turn = Turn(
            offers={name: account.offer() for name, account in self._accounts.items()},
            results=list(self._results),
            health=list(self._health.values()),
            renewals=[(claim.case.delivery.id, claim.case.delivery.attempts) for claim in due],
            lanes=[] if self.stopping else self._rota.lanes,
            attachment_room=self._attachment_room,
        )
        return turn, take_turn(tx, self.core, turn)

    def _start(self, claims: Sequence[Claim]) -> None:
        for claim in claims:
            delivery = claim.case.delivery
            self._accounts[delivery.provider or ""].begin(delivery, claim.at, claim.probe)
            self.calls[id(claim)] = claim
            if size := attachment_bytes(claim.case):
                self._attachment_room -= size
                self._loading[id(claim)] = asyncio.create_task(self._call_with_attachments(claim))
            else:
                self._call(claim, [])
        self._rota.served(claim.case.delivery for claim in claims)

    async def _call_with_attachments(self, claim: Claim) -> None:
        notification = claim.case.notification
        try:
            files = await self.core.db.read(
                lambda tx: notifications.attachments(tx, notification.id), notification.priority
            )
        except Exception as error:
            self._end(claim, None, None if isinstance(error, Unavailable) else _failed(claim, error))
        else:
            self._call(claim, files)
        del self._loading[id(claim)]

    def _call(self, claim: Claim, attachments: list[Attachment]) -> None:
        try:
            message = _message(self.core, claim, attachments)
            call = Call(claim.case.delivery.provider or "", message, claim.at + START_WITHIN)
            self._caller.start(call, partial(self._end, claim, message.content))
        except Exception as error:
            self._end(claim, None, error if isinstance(error, RenderError) else _failed(claim, error))

    def _end(self, claim: Claim, content: Content | None, outcome: Outcome | RenderError | None) -> None:
        case, delivery = claim.case, claim.case.delivery
        account = self._accounts[delivery.provider or ""]
        if isinstance(outcome, Outcome):
            now = self.core.clock.now()
            self.core.meter.count_call(case, outcome, content, claim.at, now)
            if news := account.learn(delivery, outcome, claim.at, now):
                self._health[news.provider] = news
        self._attachment_room += attachment_bytes(case)
        self._results.append(Result(case, outcome, content))
        account.end(delivery)
        del self.calls[id(claim)]
        self.wake.set()


def _failed(claim: Claim, error: Exception) -> Outcome:
    return failed(public_id("dlv", claim.case.delivery.id), error)


def _message(core: Core, claim: Claim, attachments: list[Attachment]) -> Message:
    case, settings = claim.case, core.settings
    delivery, device = case.delivery, case.device
    link = claim.composer.unsubscribe_url(case)
    return Message(
        id=public_id("dlv", delivery.id),
        notification=public_id("ntf", case.notification.id),
        channel=delivery.channel,
        to=delivery.address or "",
        content=claim.composer.compose(case, link).content,
        priority=delivery.priority,
        user=delivery.user_id,
        name=case.user.profile.name if case.user else None,
        unsubscribe_url=link if case.kind.optional and delivery.priority != "transactional" else None,
        receipt_url=settings.server.public_url and f"{settings.public_url}/v1/receipts/{delivery.provider}",
        attachments=attachments,
        platform=device.platform if device else None,
        keys=device.keys if device else None,
        collapse_key=case.notification.options.collapse_key,
        expires_at=delivery.notes.expires_at,
    )


def _report(tx: Transaction, core: Core, health: Health) -> None:
    controls.save_health(tx, health)
    subject = f"provider/{health.provider}"
    if health.last_error is None:
        end_alert(tx, subject)
    else:
        name = "breaker_open" if health.breaker_open else "provider_misconfigured"
        raise_alert(tx, core, subject, name, f"Provider {health.provider!r} is failing. {health.last_error}")
