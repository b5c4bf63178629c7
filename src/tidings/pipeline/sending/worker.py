"""Sees each delivery through its call. It holds no state that matters: its claims are `sending` under a lease.

Each turn is one transaction that records the results in hand, renews the leases of the calls in flight,
and claims as much as there are free slots and tokens for. A call that ends during a turn frees its slot at once
and is recorded by the next. So at most twice a provider's `concurrency` is ever unsure.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import count, groupby
from operator import attrgetter

from msgspec import Struct, field

from tidings.model.deliveries import Delivery, Lane
from tidings.model.messages import Verdict
from tidings.model.problems import Problem, Unavailable
from tidings.model.statuses import Priority
from tidings.model.time import SECOND, Instant
from tidings.pipeline.core import Core
from tidings.pipeline.faults import end_delivery, end_faulty_deliveries, find_faulty, internal_error
from tidings.pipeline.loop import Loop
from tidings.pipeline.recording import traffic
from tidings.pipeline.recording.events import end_alert, provider_subject, raise_alert
from tidings.pipeline.sending.accounts import Account, News
from tidings.pipeline.sending.burst import Burst
from tidings.pipeline.sending.calling import LocalCaller
from tidings.pipeline.sending.calls import Call, Caller, Report, Supplies, not_called
from tidings.pipeline.sending.capacity import Capacity, Offers
from tidings.pipeline.sending.claiming import ATTACHMENT_MEMORY, LEASE, Claim, Claiming
from tidings.pipeline.sending.render_time import RenderRoom, RenderTime
from tidings.pipeline.sending.settling import Result, Settling
from tidings.rendering import RenderError
from tidings.rules.rota import Rota
from tidings.store import Transaction, controls, notifications, queue, suspects
from tidings.store.deliveries import READY

RENEW_EVERY = 2 * SECOND
START_WITHIN = SECOND  # After that, the last check is too old to act on.


class Turn(Struct, kw_only=True):
    results: list[Result]
    health: list[News]
    outcomes: Counter[tuple[str, Verdict]] = field(default_factory=Counter)  # By provider, since the last turn.
    renewals: list[tuple[int, int]]
    offers: Offers
    lanes: list[Lane]
    attachment_room: int
    render_room: Callable[[], RenderRoom]
    linger: Callable[[], object] = lambda: None  # For more slots to come free.
    prepare: Callable[[list[Claim]], object] = lambda claims: None


def take_turn(tx: Transaction, core: Core, turn: Turn) -> Claiming:
    arrivals = tx.handoff.take() if tx.handoff else []
    capacity = Capacity(tx, core, turn.offers)
    for report in turn.health:
        _report(tx, core, report)
    if turn.outcomes:
        traffic.count_calls(tx, turn.outcomes)
    if turn.results:
        Settling(tx, core, capacity).settle(turn.results)
    if turn.renewals:
        queue.renew(tx, turn.renewals, tx.now + LEASE)
    claiming = Claiming(tx, core, capacity, turn.attachment_room, turn.render_room(), arrivals)
    if arrivals:
        turn.linger()
    claiming.claim(turn.lanes)
    turn.prepare(claiming.claims)
    claiming.save()
    return claiming


class _Lot(Struct):
    """Claims of one turn that share their supplies."""

    supplies: Supplies
    claims: dict[int, Claim]  # By ticket.
    calls: list[Call] = []
    with_attachments: list[Call] = []  # These are read only once their claims are on disk.
    faults: list[tuple[int, Report]] = []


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
        self.calls: dict[int, Claim] = {}  # By ticket.
        self._tickets = count()
        self._prepared: list[_Lot] = []
        self._loading: dict[int, asyncio.Task[None]] = {}
        self._results: list[Result] = []
        self._burst = Burst()
        self._health: dict[str, News] = {}
        self._outcomes = Counter[tuple[str, Verdict]]()
        self._attachment_room = ATTACHMENT_MEMORY
        self._render_time = RenderTime()
        self._renewed_at = 0
        self._recorded_at = core.clock.now()
        core.throttle.call_worker = self._hurry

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
        if self.set_back:
            self._renewed_at = 0
            for account in self._accounts.values():
                account.set_back(self.set_back)
        self.core.throttle.worker_in_line.set()
        work = partial(self._take_turn, asyncio.get_running_loop())
        try:
            turn, claiming = await self.core.db.write(work, "transactional")
        except BaseException:
            self._forget()
            raise
        self.core.throttle.worker_in_line.clear()
        self._recorded_at = self.core.clock.now()
        del self._results[: len(turn.results)]
        self._health = {name: report for name, report in self._health.items() if report not in turn.health}
        self._outcomes -= turn.outcomes
        if turn.renewals:
            self._renewed_at = self._recorded_at
        self._start()
        self._render_time.waiting = claiming.render_room.waiting
        if self._render_time.has_room_again:
            self.wake.set()
        self._burst.begin(
            len(claiming.claims), len(self.calls), with_crowd=bool(claiming.arrivals) and self.core.throttle.has_crowd()
        )
        self._rota.served(claiming.served)
        self.core.throttle.started(len(claiming.claims), claiming.appetite)
        if claiming.again_at is None:
            await self._burst.gather()
        return claiming.again_at

    async def end_faulty(self) -> bool:
        core, offers = self.core, self._offers()

        def settle(tx: Transaction, results: Sequence[Result]) -> None:
            Settling(tx, core, Capacity(tx, core, offers)).settle(results)

        def claim(lane: Lane, tx: Transaction, found: list[Delivery]) -> None:
            room = RenderRoom.unlimited()
            Claiming(tx, core, Capacity(tx, core, offers), ATTACHMENT_MEMORY, room, []).try_out(lane, found)

        faulty = await find_faulty(core, list(self._results), settle, "transactional")
        for result, detail in faulty:
            await core.db.write(partial(end_delivery, core=core, id=result.case.delivery.id, detail=detail))
            self._results = [each for each in self._results if each is not result]
        found, slots = bool(faulty), sum(offer().slots for offer in offers.values())
        for lane in self._rota.lanes:
            ids = await core.db.read(partial(suspects.ready, lane=lane, limit=slots), lane.priority)
            found |= await end_faulty_deliveries(core, ids, partial(claim, lane), lane.priority)
        return found

    def _offers(self) -> Offers:
        return {name: account.offer for name, account in self._accounts.items()}

    def _hurry(self) -> None:
        self.wake.set()
        self._burst.stop_gathering()

    def _take_turn(self, loop: asyncio.AbstractEventLoop, tx: Transaction) -> tuple[Turn, Claiming]:
        """On the writer's thread, so that it takes in the results that came while it waited for the writer."""
        due = list(self.calls.values()) if tx.now >= self._renewed_at + RENEW_EVERY else []
        turn = Turn(
            offers=self._offers(),
            results=list(self._results),
            health=list(self._health.values()),
            outcomes=Counter(dict(self._outcomes)),
            renewals=[(claim.case.delivery.id, claim.case.delivery.attempts) for claim in due],
            lanes=[] if self.stopping else self._rota.lanes,
            attachment_room=self._attachment_room,
            render_room=self._render_time.room,
            linger=self._burst.linger,
            prepare=lambda claims: loop.call_soon_threadsafe(self._prepare, claims),
        )
        return turn, take_turn(tx, self.core, turn)

    def _prepare(self, claims: Sequence[Claim]) -> None:
        """While the turn is saved and synced, which the other core would otherwise spend idle."""
        self._forget()  # The turn may have been run again.
        for composer, group in groupby(claims, attrgetter("composer")):
            supplies = Supplies(composer.templates, self.core.keyring.signing.current)
            lot = _Lot(supplies, dict(zip(self._tickets, group, strict=False)))
            for ticket, claim in lot.claims.items():
                try:
                    call = _call_for(ticket, claim)
                except Exception as error:
                    lot.faults.append((ticket, not_called(claim.case.delivery.id, error)))
                else:
                    (lot.with_attachments if claim.attachment_bytes else lot.calls).append(call)
            self._caller.prepare(lot.calls, supplies)
            self._prepared.append(lot)

    def _forget(self) -> None:
        while self._prepared:
            self._caller.forget(self._prepared.pop().calls)

    def _start(self) -> None:
        lots, self._prepared = self._prepared, []
        for lot in lots:
            self._caller.start(lot.calls, lot.supplies, self)
            self.calls |= lot.claims
            for ticket, claim in lot.claims.items():
                delivery = claim.case.delivery
                self._accounts[delivery.provider or ""].begin(delivery, claim.at, claim.probe)
                if claim.render_seconds:
                    self._render_time.book(ticket, claim.case, claim.render_seconds)
                self._attachment_room -= claim.attachment_bytes
            for call in lot.with_attachments:
                self._loading[call.ticket] = asyncio.create_task(self._call_with_attachments(call, lot.supplies))
            if lot.faults:
                self.ended(lot.faults)

    async def _call_with_attachments(self, call: Call, supplies: Supplies) -> None:
        notification = call.brief.notification
        try:
            call.attachments = await self.core.db.read(
                lambda tx: notifications.attachments(tx, notification.id), notification.priority
            )
        except Exception as error:
            self.ended(
                [(call.ticket, Report() if isinstance(error, Unavailable) else not_called(call.delivery_id, error))]
            )
        else:
            self._caller.prepare([call], supplies)
            self._caller.start([call], supplies, self)
        del self._loading[call.ticket]

    def rendered(self, ticket: int, seconds: float | None) -> None:
        self._render_time.free(ticket)
        if seconds is not None:
            self._render_time.learn(self.calls[ticket].case, seconds)
        if self._render_time.has_room_again:
            self._hurry()

    def ended(self, reports: list[tuple[int, Report]]) -> None:
        now = self.core.clock.now()
        for ticket, report in reports:
            claim = self.calls[ticket]
            case, delivery = claim.case, claim.case.delivery
            account = self._accounts[delivery.provider or ""]
            if claim.render_seconds:
                self._render_time.free(ticket)
            if (outcome := report.outcome) and not report.fault:
                self.core.meter.count_call(case, outcome, report.segments, claim.at, now)
                self._outcomes[delivery.provider or "", outcome.verdict] += 1
                if news := account.learn(delivery, outcome, claim.at, now):
                    self._health[news.health.provider] = news
            self._attachment_room += claim.attachment_bytes
            self._results.append(Result(case, outcome or _failure(report), report.item))
            account.end(delivery)
            del self.calls[ticket]
        self.wake.set()
        self._burst.end(len(reports))


def _call_for(ticket: int, claim: Claim) -> Call:
    case, delivery = claim.case, claim.case.delivery
    brief, start_by = claim.composer.brief(case), claim.at + START_WITHIN
    return Call(
        ticket,
        delivery.id,
        delivery.provider or "",
        start_by,
        brief,
        case.device,
        delivery.notes.expires_at,
        case.kind.optional,
        case.kind.sensitive or delivery.notes.sensitive,
        claim.render_seconds > 0,
        delivery.attempts,
    )


def _failure(report: Report) -> Problem | None:
    if report.template_error is not None:
        return RenderError(report.template_error)
    return None if report.fault is None else Problem(internal_error(report.fault))


def _report(tx: Transaction, core: Core, news: News) -> None:
    health = news.health
    controls.save_health(tx, health)
    subject = provider_subject(health.provider)
    if news.alert:
        raise_alert(tx, core, subject, news.alert, f"Provider {health.provider!r} is failing. {health.last_error}")
    elif health.last_error is None:
        end_alert(tx, subject)
