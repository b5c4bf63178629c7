"""Sees each delivery through its call. It holds no state that matters: its claims are `sending` under a lease.

It all runs on the event loop, apart from `take_turn`, which is a transaction. A step leases tokens if a provider has a
rate, takes a turn, and starts the calls that the turn has claimed. A turn records the results in hand, renews the
leases of the calls in flight, and claims as much as there are free slots and tokens for. A call that ends during a turn
frees its slot at once and is recorded by the next. So at most twice a provider's `concurrency` is ever unsure.
"""

import asyncio
from collections import Counter
from collections.abc import Collection, Coroutine, Mapping, Sequence
from functools import partial
from itertools import count, groupby
from operator import attrgetter

from msgspec import Struct, field
from msgspec.structs import replace

from tidings.model.deliveries import START_WITHIN, Delivery, Lane
from tidings.model.messages import Verdict
from tidings.model.problems import Problem, Unavailable
from tidings.model.statuses import Priority
from tidings.model.tenants import TENANTS_OWN, owner_of
from tidings.model.time import SECOND, Instant
from tidings.pipeline.faults import end_delivery, end_faulty_deliveries, find_faulty, internal_error
from tidings.pipeline.ledger import traffic
from tidings.pipeline.send import tokens
from tidings.pipeline.send.accounts import Account, News, OwnAccounts
from tidings.pipeline.send.attachment_room import AttachmentRoom
from tidings.pipeline.send.calling import LocalCaller
from tidings.pipeline.send.calls import Call, Caller, Report, Supplies, not_called
from tidings.pipeline.send.capacity import Capacity, Offers, OwnOffers
from tidings.pipeline.send.claiming import LEASE, OWN_AT_ONCE, Claim, Claiming, earliest
from tidings.pipeline.send.render_time import RenderRoom, RenderTime
from tidings.pipeline.send.settling import Result, Settling
from tidings.pipeline.send.tokens import Lease
from tidings.rendering import RenderError
from tidings.rules.decisions import is_sensitive
from tidings.rules.rota import Rota, TenantRota
from tidings.runtime.commits import CommitScheduler
from tidings.runtime.events import end_alert, provider_subject, raise_alert
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import controls, notifications, suspects, tenants
from tidings.store.queries.deliveries import READY

RENEW_EVERY = 2 * SECOND
DRAIN_SECONDS = 0.05  # Between looks at the calls that began before a reload.


class Turn(Struct, kw_only=True):
    results: list[Result] = []
    health: list[News] = []
    outcomes: Counter[tuple[str, Verdict]] = field(default_factory=Counter)  # By provider, since the last turn.
    renewals: list[tuple[int, int]] = []
    offers: Offers
    own_offers: OwnOffers = field(default_factory=lambda: OwnAccounts().offer)
    tenant_rota: TenantRota = field(default_factory=TenantRota)
    lanes: list[Lane]
    attachment_room: AttachmentRoom = field(default_factory=AttachmentRoom)
    render_room: RenderRoom = field(default_factory=RenderRoom.unlimited)
    leases: Mapping[str, Lease] = {}


def take_turn(tx: Transaction, runtime: Runtime, turn: Turn) -> Claiming:
    capacity = Capacity(tx, runtime, turn.offers, turn.own_offers, turn.leases)
    for report in _still_true(tx, turn.health):
        _report(tx, runtime, report)
    if turn.outcomes:
        traffic.count_calls(tx, turn.outcomes)
    if turn.results:
        Settling(tx, runtime, capacity).settle(turn.results)
    if turn.renewals:
        tx.verbs.renew(turn.renewals, tx.now + LEASE)
    claiming = Claiming(tx, runtime, capacity, turn.attachment_room, turn.render_room, turn.tenant_rota)
    claiming.claim(turn.lanes)
    claiming.save()
    return claiming


class Worker(Loop):
    def __init__(
        self,
        runtime: Runtime,
        commits: CommitScheduler,
        channels: Collection[str] | None,
        priorities: Collection[Priority],
        caller: Caller | None = None,
    ) -> None:
        """Without `channels`, it sends on all that are configured."""
        super().__init__(runtime, READY)
        self._channels, self._priorities = channels, priorities
        self._accounts: dict[str, Account] = {}
        self._own, self._tenant_rota = OwnAccounts(), TenantRota()
        self._take_providers(caller)
        self.stepping = asyncio.Lock()
        self.calls: dict[int, Claim] = {}  # By ticket.
        self._tickets = count()
        self._unused_tokens: dict[str, int] = {}
        self._loading: dict[int, asyncio.Task[None]] = {}
        self._results: list[Result] = []
        self._commits = commits
        self._health: dict[str, News] = {}
        self._outcomes = Counter[tuple[str, Verdict]]()
        self._attachment_room = AttachmentRoom()
        self._render_time = RenderTime()
        self._renewed_at = 0
        self._recorded_at = runtime.clock.now()

    @property
    def finished(self) -> bool:
        """A graceful stop finishes the calls in flight, and records them unless the store stays away."""
        given_up = self.failure is not None and self.runtime.clock.now() > self._recorded_at + LEASE
        return self.stopping and not self.calls and (not self._results or given_up)

    def holds(self) -> set[int]:
        """The deliveries that this worker is still going to report on."""
        contexts = [claim.context for claim in self.calls.values()] + [result.context for result in self._results]
        return {context.delivery.id for context in contexts}

    async def run(self) -> None:
        await super().run()
        self._caller.close()

    def switch(self, caller: Caller | None) -> Coroutine[None, None, None]:
        """Go over to the runtime's new providers, while `stepping` is held. The result waits for the earlier calls."""
        old, tickets = self._caller, set(self.calls)
        self._take_providers(caller)
        self.wake.set()

        async def finish() -> None:
            while not tickets.isdisjoint(self.calls):
                await asyncio.sleep(DRAIN_SECONDS)
            old.close()

        return finish()

    def _take_providers(self, caller: Caller | None) -> None:
        runtime, earlier = self.runtime, self._accounts
        self._caller: Caller = caller or LocalCaller(
            runtime.settings, runtime.providers, runtime.clock, own=runtime.tenant_providers
        )
        pools = [pool for pool in runtime.pools if self._channels is None or pool[0] in self._channels]
        self._rota = Rota(pools, self._priorities)
        self.lanes = self._rota.lanes
        accounts = {
            name: earlier[name].carried_to(provider.context.settings, served)
            if name in earlier
            else Account(name, provider.context.settings, served)
            for name, provider in runtime.providers.items()
            if (
                served := [
                    channel for channel, platform in pools if name in runtime.routes.get((channel, platform), ())
                ]
            )
        }
        self._rated = list(tokens.rates_of(runtime, list(accounts)))
        # One that is no longer configured gets no work, but its last calls are still reported to it.
        self._accounts = {name: each for name, each in earlier.items() if each.has_calls} | accounts

    async def _try_step(self) -> Instant | None:
        async with self.stepping:
            return await super()._try_step()

    async def step(self) -> Instant | None:
        if self.set_back:
            self._renewed_at = 0
            for account in (*self._accounts.values(), *self._own.by_name.values()):
                account.set_back(self.set_back)
        leases = await self._lease_tokens() if self._rated else {}
        turn, claiming = await self.runtime.db.write(partial(self._take_turn, leases), "transactional")
        self._recorded_at = self.runtime.clock.now()
        del self._results[: len(turn.results)]
        self._health = {name: report for name, report in self._health.items() if report not in turn.health}
        self._outcomes -= turn.outcomes
        if turn.renewals:
            self._renewed_at = self._recorded_at
        self._unused_tokens = claiming.capacity.unused_tokens()
        self._commits.calls_started(len(claiming.claims), len(self.calls) + len(claiming.claims))
        self._start(claiming.claims)
        self._render_time.waiting = claiming.render_room.waiting
        if self._render_time.has_room_again:
            self.wake.set()
        self._rota.served(claiming.served)
        if claiming.again_at is None:
            await self._commits.worker_may_go()
        return earliest(claiming.again_at, claiming.next_tenants_at)

    async def end_faulty(self) -> bool:
        runtime, offers = self.runtime, self._offers()

        def settle(tx: Transaction, results: Sequence[Result]) -> None:
            Settling(tx, runtime, Capacity(tx, runtime, offers, self._own.offer, {})).settle(results)

        def claim(lane: Lane, tx: Transaction, found: list[Delivery]) -> None:
            capacity = Capacity(tx, runtime, offers, self._own.offer, {})
            Claiming(tx, runtime, capacity, AttachmentRoom(), RenderRoom.unlimited(), TenantRota()).try_out(lane, found)

        faulty = await find_faulty(runtime, list(self._results), settle, "transactional")
        for result, detail in faulty:
            await runtime.db.write(partial(end_delivery, runtime=runtime, id=result.context.delivery.id, detail=detail))
            self._results = [each for each in self._results if each is not result]
        found, slots = bool(faulty), sum(offer().slots for offer in offers.values())
        for lane in self._rota.lanes:
            for ids in await runtime.db.read(
                partial(suspects.ready, lane=lane, limit=max(slots, OWN_AT_ONCE)), lane.priority
            ):
                found |= await end_faulty_deliveries(runtime, ids, partial(claim, lane), lane.priority)
        return found

    def _offers(self) -> Offers:
        return {name: account.offer for name, account in self._accounts.items()}

    def _hurry(self) -> None:
        self.wake.set()
        self._commits.hurry_worker()

    async def _lease_tokens(self) -> dict[str, Lease]:
        free = {name: self._accounts[name].offer().free_slots for name in self._rated}
        lanes, unused, self._unused_tokens = [] if self.stopping else self._rota.lanes, self._unused_tokens, {}
        return await self.runtime.db.write(
            lambda tx: tokens.lease(tx, self.runtime, lanes, free, unused), "transactional"
        )

    def _take_turn(self, leases: Mapping[str, Lease], tx: Transaction) -> tuple[Turn, Claiming]:
        """On the writer's thread, so that it takes in the results that came while it waited for the writer."""
        due = list(self.calls.values()) if tx.now >= self._renewed_at + RENEW_EVERY else []
        turn = Turn(
            offers=self._offers(),
            own_offers=self._own.offer,
            tenant_rota=self._tenant_rota,
            results=list(self._results),
            health=list(self._health.values()),
            outcomes=Counter(dict(self._outcomes)),
            renewals=[(claim.context.delivery.id, claim.context.delivery.attempts) for claim in due],
            lanes=[] if self.stopping else self._rota.lanes,
            attachment_room=self._attachment_room.copy(),
            render_room=self._render_time.room(),
            leases=leases,
        )
        return turn, take_turn(tx, self.runtime, turn)

    def _start(self, claims: Sequence[Claim]) -> None:
        for composer, group in groupby(claims, attrgetter("composer")):
            supplies, calls, faults = Supplies(composer.templates, self.runtime.keyring.signing.current), [], []
            for claim, ticket in zip(group, self._tickets, strict=False):
                self._begin(ticket, claim)
                try:
                    call = _call_for(ticket, claim)
                except Exception as error:
                    faults.append((ticket, not_called(claim.context.delivery.id, error)))
                    continue
                if claim.attachment_bytes:
                    loading = self._call_with_attachments(self._caller, call, supplies)
                    self._loading[ticket] = asyncio.create_task(loading)
                else:
                    calls.append(call)
            self._caller.start(calls, supplies, self)
            if faults:
                self.ended(faults)

    def _begin(self, ticket: int, claim: Claim) -> None:
        delivery, self.calls[ticket] = claim.context.delivery, claim
        account = self._own.take(claim.own) if claim.own else self._accounts[delivery.provider or ""]
        account.begin(delivery, claim.at, claim.probe)
        if claim.render_seconds:
            self._render_time.book(ticket, claim.context, claim.render_seconds)
        if claim.attachment_bytes:
            self._attachment_room.take(claim.attachment_bytes, owner_of(delivery.provider))

    async def _call_with_attachments(self, caller: Caller, call: Call, supplies: Supplies) -> None:
        notification = call.brief.notification
        try:
            call.attachments = await self.runtime.db.read(
                lambda tx: notifications.attachments(tx, notification.id), notification.priority
            )
        except Exception as error:
            self.ended(
                [(call.ticket, Report() if isinstance(error, Unavailable) else not_called(call.delivery_id, error))]
            )
        else:
            caller.start([call], supplies, self)
        del self._loading[call.ticket]

    def rendered(self, ticket: int, seconds: float | None) -> None:
        self._render_time.free(ticket)
        if seconds is not None:
            self._render_time.learn(self.calls[ticket].context, seconds)
        if self._render_time.has_room_again:
            self._hurry()

    def ended(self, reports: list[tuple[int, Report]]) -> None:
        now = self.runtime.clock.now()
        for ticket, report in reports:
            claim = self.calls[ticket]
            context, delivery = claim.context, claim.context.delivery
            account = (self._own.by_name if claim.own else self._accounts)[delivery.provider or ""]
            if claim.render_seconds:
                self._render_time.free(ticket)
            if (outcome := report.outcome) and not report.fault:
                self.runtime.meter.count_call(context, outcome, report.segments, claim.at, now)
                self._outcomes[TENANTS_OWN if claim.own else delivery.provider or "", outcome.verdict] += 1
                is_current = claim.own is None or self._own.is_current(claim.own)
                if is_current and (news := account.learn(delivery, outcome, claim.at, now)):
                    self._health[news.health.provider] = replace(news, own=claim.own)
            if claim.attachment_bytes:
                self._attachment_room.give_back(claim.attachment_bytes, owner_of(delivery.provider))
            self._results.append(Result(context, outcome or _failure(report), report.item))
            account.end(delivery)
            del self.calls[ticket]
        self.wake.set()
        self._commits.calls_ended(len(reports))


def _call_for(ticket: int, claim: Claim) -> Call:
    context, delivery = claim.context, claim.context.delivery
    brief, start_by = claim.composer.brief(context), claim.at + START_WITHIN
    return Call(
        ticket,
        delivery.id,
        delivery.provider or "",
        start_by,
        brief,
        context.device,
        delivery.notes.expires_at,
        context.kind.optional,
        is_sensitive(context.kind, [delivery]),
        claim.render_seconds > 0,
        delivery.attempts,
        context.kind.track_clicks,
        thread_id=context.thread_id,
        own=claim.own,
    )


def _failure(report: Report) -> Problem | None:
    if report.template_error is not None:
        return RenderError(report.template_error)
    return None if report.fault is None else Problem(internal_error(report.fault))


def _still_true(tx: Transaction, news: Sequence[News]) -> list[News]:
    """A tenant's provider may have been changed or deleted since its call began."""
    stored = tenants.providers_of(tx, {each.own.tenant for each in news if each.own})
    sealed = {each.sealed for own in stored.values() for each in own}
    return [each for each in news if each.own is None or each.own.sealed in sealed]


def _report(tx: Transaction, runtime: Runtime, news: News) -> None:
    health = news.health
    controls.save_health(tx, health)
    subject = provider_subject(health.provider)
    if news.alert:
        raise_alert(tx, runtime, subject, news.alert, f"Provider {health.provider!r} is failing. {health.last_error}")
    elif health.last_error is None:
        end_alert(tx, subject)
