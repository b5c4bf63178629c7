"""Sees each delivery through its call. It holds no state that matters: its claims are `sending` under a lease.

Each turn is one transaction that records the results in hand, renews the leases of the calls in flight,
and claims as much as there are free slots and tokens for. So no more than a provider's `concurrency` is
ever unsure. No transaction is open during a call.
"""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct

from tidings.model.deliveries import Lane
from tidings.model.messages import Attachment
from tidings.model.problems import Unavailable
from tidings.model.statuses import Priority
from tidings.model.time import SECOND, Instant
from tidings.pipeline.accepting.throttle import BUSY_CALLS
from tidings.pipeline.core import Core
from tidings.pipeline.loop import Loop
from tidings.pipeline.recording.events import end_alert, raise_alert
from tidings.pipeline.sending.accounts import Account, Offer
from tidings.pipeline.sending.calling import Call, Caller, LocalCaller, Report, Supplies, failed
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
GATHER_SECONDS = 0.01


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
        self._caller = caller or LocalCaller(core.settings, core.providers, core.clock)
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
        self._awaited, self._gathered = 0, asyncio.Event()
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

    async def run(self) -> None:
        await super().run()
        self._caller.close()

    async def step(self) -> Instant | None:
        turn, claiming = await self.core.db.write(self._take_turn, "transactional")
        self._recorded_at = self.core.clock.now()
        del self._results[: len(turn.results)]
        self._health = {name: report for name, report in self._health.items() if report not in turn.health}
        if turn.renewals:
            self._renewed_at = self._recorded_at
        self._start(claiming.claims)
        if len(claiming.claims) >= BUSY_CALLS and claiming.again_at is None:
            await self._gather(len(claiming.claims) // 2)
        return claiming.again_at

    async def _gather(self, count: int) -> None:
        """Give a burst of calls a moment to come back together: a turn for one costs as much as for thirty."""
        self._awaited = count
        self._gathered.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(GATHER_SECONDS):
                await self._gathered.wait()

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
        composer, secret, public_url = None, self.core.keyring.signing.current, self.core.settings.public_url
        for claim in claims:
            delivery = claim.case.delivery
            if claim.composer is not composer:
                composer, supplies = claim.composer, Supplies(claim.composer.templates, secret, public_url)
            self._accounts[delivery.provider or ""].begin(delivery, claim.at, claim.probe)
            self.calls[id(claim)] = claim
            if size := attachment_bytes(claim.case):
                self._attachment_room -= size
                self._loading[id(claim)] = asyncio.create_task(self._call_with_attachments(claim, supplies))
            else:
                self._call(claim, supplies)
        self._rota.served(claim.case.delivery for claim in claims)
        self.core.throttle.started(len(claims))

    async def _call_with_attachments(self, claim: Claim, supplies: Supplies) -> None:
        notification = claim.case.notification
        try:
            files = await self.core.db.read(
                lambda tx: notifications.attachments(tx, notification.id), notification.priority
            )
        except Exception as error:
            self._end(claim, Report() if isinstance(error, Unavailable) else failed(_call_for(claim), error))
        else:
            self._call(claim, supplies, files)
        del self._loading[id(claim)]

    def _call(self, claim: Claim, supplies: Supplies, attachments: Sequence[Attachment] = ()) -> None:
        call = _call_for(claim, attachments)
        try:
            self._caller.start(call, supplies, partial(self._end, claim))
        except Exception as error:
            self._end(claim, failed(call, error))

    def _end(self, claim: Claim, report: Report) -> None:
        case, delivery = claim.case, claim.case.delivery
        account = self._accounts[delivery.provider or ""]
        if outcome := report.outcome:
            now = self.core.clock.now()
            self.core.meter.count_call(case, outcome, report.segments, claim.at, now)
            if news := account.learn(delivery, outcome, claim.at, now):
                self._health[news.provider] = news
        self._attachment_room += attachment_bytes(case)
        fault = None if report.template_error is None else RenderError(report.template_error)
        self._results.append(Result(case, outcome or fault, report.item))
        account.end(delivery)
        del self.calls[id(claim)]
        self.wake.set()
        if len(self._results) >= self._awaited:
            self._gathered.set()


def _call_for(claim: Claim, attachments: Sequence[Attachment] = ()) -> Call:
    case, delivery = claim.case, claim.case.delivery
    return Call(
        delivery.id,
        delivery.provider or "",
        claim.at + START_WITHIN,
        claim.composer.brief(case),
        case.device,
        delivery.notes.expires_at,
        list(attachments),
    )


def _report(tx: Transaction, core: Core, health: Health) -> None:
    controls.save_health(tx, health)
    subject = f"provider/{health.provider}"
    if health.last_error is None:
        end_alert(tx, subject)
    else:
        name = "breaker_open" if health.breaker_open else "provider_misconfigured"
        raise_alert(tx, core, subject, name, f"Provider {health.provider!r} is failing. {health.last_error}")
