"""Applies what providers report after the fact. Reports come early, late and twice, so status goes by rank."""

import random
from collections.abc import Collection, Sequence

import msgspec
from msgspec.structs import replace

from tidings.model.deliveries import Attempt, Delivery, Event
from tidings.model.ids import digest, parse_id
from tidings.model.messages import Outcome, Receipt, ReceiptEvent
from tidings.model.problems import Conflict, NotFound, Problem, Unavailable
from tidings.model.statuses import Reason, Status
from tidings.model.tenants import owner_of
from tidings.model.transitions import Transition
from tidings.pipeline.carriers import Carriers
from tidings.pipeline.feedback import engagement, quotes, readers
from tidings.pipeline.feedback.readers import Others
from tidings.pipeline.feedback.untraced import apply_untraced
from tidings.pipeline.ledger import ledger, reporting
from tidings.providers import Callback
from tidings.recipients import consent
from tidings.rules.attempts import candidates
from tidings.rules.outcomes import Policy, after_outcome
from tidings.runtime.batching import Batcher
from tidings.runtime.kinds import Kinds
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import deliveries, notifications, receipts, suppressions, tenants
from tidings.store.queries.receipts import Arrival

BATCH = 300
SOFT_BOUNCES = 5

_ENDING: dict[ReceiptEvent, tuple[Status, Reason | None]] = {
    "failed": ("failed", "rejected"),
    "delivered": ("delivered", None),
    "complained": ("delivered", None),
    "unsubscribed": ("delivered", None),
    "soft_bounced": ("failed", "bounced"),
    "bounced": ("failed", "bounced"),
}
_MAY_RECUR: frozenset[ReceiptEvent] = frozenset({"deferred", "unsubscribed", "resubscribed"})
_UNCLEAR = "Its attempts went to different addresses, and the provider does not say which this is about."
_RANK: dict[tuple[Status, Reason | None], int] = {
    ("failed", "rejected"): 1,
    ("delivered", None): 2,
    ("failed", "bounced"): 3,
}


class Receipts:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._batcher: Batcher[Arrival, None] = Batcher(self._store, BATCH)

    async def receive(self, provider: str, callback: Callback) -> None:
        """Returns once what the callback reports is on disk."""
        reported = await self._read(provider, callback)
        arrivals = [Arrival(self._fingerprint(provider, each, callback), provider, each) for each in reported]
        for result in await self._batcher.submit(arrivals):
            if isinstance(result, Problem):
                raise result

    async def _read(self, provider: str, callback: Callback) -> list[Receipt]:
        runtime = self._runtime
        if provider in runtime.settings.providers:
            return await runtime.providers[provider].receipts(callback)
        own = await runtime.db.read(lambda tx: tenants.provider(tx, provider)) if owner_of(provider) else None
        if own:
            try:
                async with runtime.tenant_providers.using(own) as adapter:
                    return await adapter.receipts(callback)
            except Conflict as problem:  # Its key is missing. Providers post again after a 5xx.
                raise Unavailable(problem.detail) from None
        raise NotFound(f"There is no provider {provider[:100]!r}. Check the URL given to it.")

    def _fingerprint(self, provider: str, receipt: Receipt, callback: Callback) -> int:
        # A receipt without a time can be told from a like one about another attempt only by the raw request.
        request = b"" if receipt.at else callback.headers.get("webhook-id", "").encode() + callback.body
        return self._runtime.keyring.hash(msgspec.json.encode((provider, receipt)) + request)

    async def _store(self, arrivals: list[Arrival]) -> list[None]:
        await self._runtime.db.write(
            lambda tx: apply_arrivals(tx, self._runtime, [each for each in arrivals if self._spend_nonce(tx, each)])
        )
        return [None] * len(arrivals)

    def _spend_nonce(self, tx: Transaction, arrival: Arrival) -> bool:
        """False if it was spent before: by the same receipt, or by another whose signature this one has borrowed."""
        if (nonce := arrival.receipt.nonce) is None:
            return True
        keyring = self._runtime.keyring
        fingerprint = keyring.within(owner_of(arrival.provider), keyring.hash(msgspec.json.encode(("nonce", nonce))))
        return receipts.first_seen(tx, replace(arrival, fingerprint=fingerprint))


def apply_arrivals(tx: Transaction, runtime: Runtime, arrivals: Sequence[Arrival]) -> None:
    _Application(tx, runtime).apply(arrivals)


def apply_early(tx: Transaction, runtime: Runtime, references: Collection[str]) -> None:
    """Receipts can outrun the record of the reference that they go by."""
    if early := receipts.take_early(tx, references):
        apply_arrivals(tx, runtime, early)


class _Application:
    def __init__(self, tx: Transaction, runtime: Runtime) -> None:
        self._tx, self._runtime = tx, runtime
        self._gone: list[consent.Gone] = []
        self._bounces: list[tuple[Delivery, consent.Gone, bool]] = []  # Last, True for a soft bounce.
        self._complained: list[Delivery] = []

    def apply(self, arrivals: Sequence[Arrival]) -> None:
        tx, changed = self._tx, {}
        for arrival, delivery in zip(arrivals, self._deliveries(arrivals), strict=True):
            attempts = delivery.attempted if delivery else ()
            if delivery is None or not (meant := candidates(attempts, arrival.provider, arrival.receipt)):
                self._apply_unmatched(arrival)
                continue
            others = readers.others_meant(self._runtime.keyring, delivery, arrival.receipt)
            if _is_news(delivery, arrival, attempts.index(meant[-1]), others):
                self._apply_to(delivery, arrival, meant, others)
                changed[delivery.id] = delivery
        self._count_soft_bounces()
        ledger.record(tx, self._runtime, list(changed.values()))
        reporting.count(tx, "complained", self._complained)
        receipts.keep_references(tx, changed.values())
        consent.forget_recipients(tx, self._runtime, self._gone)

    def _deliveries(self, arrivals: Sequence[Arrival]) -> list[Delivery | None]:
        """The one that each names, by its id or else by the reference of one of its attempts."""
        ids = [parse_id("dlv", each.receipt.delivery or "") or 0 for each in arrivals]
        references = {each.receipt.reference or "" for each in arrivals if not each.receipt.delivery} - {""}
        stored = deliveries.to_change(self._tx, {*ids, *receipts.deliveries_by_reference(self._tx, references)} - {0})
        known = {
            (attempt.provider, attempt.reference): delivery
            for delivery in (stored.values() if references else ())
            for attempt in delivery.attempted
            if attempt.reference
        }
        return [
            stored.get(id) if id else known.get((each.provider, each.receipt.reference or ""))
            for id, each in zip(ids, arrivals, strict=True)
        ]

    def _apply_to(self, delivery: Delivery, arrival: Arrival, meant: list[Attempt], others: Others | None) -> None:
        receipt = arrival.receipt
        own = [] if others and others.is_clear else sorted({attempt.address for attempt in meant})
        addresses = [*own, *others.copies] if others else own
        detail = receipt.detail and quotes.of_receipt(receipt.detail, sensitive=delivery.notes.sensitive)
        is_clear = others.is_clear if others else len(own) == 1
        remark = others.remark if others else None if is_clear else _UNCLEAR
        told = f"{detail or ''} {remark}".lstrip() if remark else detail
        self._runtime.meter.count_receipt(self._tx, arrival.provider, receipt.event)
        delivery.timeline.append(Event(self._tx.now, f"receipt.{receipt.event}", arrival.provider, told))
        if others is None:
            self._move(delivery, replace(receipt, detail=detail), meant[-1], is_clear)
            if receipt.event == "complained" and not delivery.notes.complained:
                delivery.notes.complained = True
                self._complained.append(delivery)
        # Where it is unclear, a no holds for each address, and a bounce for none: one of them may work well.
        for address in addresses:
            self._heed_wish(delivery, arrival, address, delivery.user_id if address in own else None)
        if is_clear and receipt.event == "bounced":
            self._gone.append((delivery.channel, addresses[0], arrival.provider))
        elif is_clear and receipt.event in ("soft_bounced", "delivered"):
            self._bounces.append(
                (delivery, (delivery.channel, addresses[0], arrival.provider), receipt.event == "soft_bounced")
            )

    def _move(self, delivery: Delivery, receipt: Receipt, attempt: Attempt, is_clear: bool) -> None:
        # One attempt's failure says nothing about another that has been made since.
        is_latest = is_clear and attempt == delivery.attempted[-1]
        if receipt.event == "deferred":
            if is_latest and delivery.status in ("sending", "sent", "uncertain"):
                self._try_again(delivery, receipt)
            return
        status, reason = _ENDING.get(receipt.event, (delivery.status, delivery.reason))
        if (is_latest or status == "delivered") and _RANK.get((status, reason), 0) > _rank(delivery):
            delivery.readdress(attempt.address)
            delivery.move(
                Transition(status, reason=reason, provider=attempt.provider, detail=receipt.detail), self._tx.now
            )

    def _try_again(self, delivery: Delivery, receipt: Receipt) -> None:
        """The one step back: the provider took the message, and then gave up for a passing reason.

        It is taken only once, because providers bill for each message that they take.
        """
        tx, runtime, notes = self._tx, self._runtime, delivery.notes
        if notes.deferred or notes.sensitive:  # A sensitive one's data is gone.
            delivery.move(
                Transition("failed", reason="rejected", provider=delivery.provider, detail=receipt.detail), tx.now
            )
            return
        others = set(Carriers(tx, runtime).names(delivery.lane, delivery.tenant)) - {delivery.provider}
        policy = Policy(
            waits=runtime.settings.retry_waits(delivery.channel),
            resends=True,
            can_fail_over=bool(others - notes.tried.keys()),
            chance=random.random(),
        )
        notes.deferred, notes.landed, notes.segments_counted = True, False, False
        delivery.move(after_outcome(delivery, Outcome("temporary", receipt.detail), policy, tx.now), tx.now)
        if delivery.line is None and Kinds(tx, runtime.settings).rules(self._kind(delivery)).keeps_order:
            delivery.join_line(tx.reserve_ids(1)[0])

    def _heed_wish(self, delivery: Delivery, arrival: Arrival, address: str, user_id: str | None) -> None:
        tx, runtime, receipt = self._tx, self._runtime, arrival.receipt
        if reason := "complained" if receipt.event == "complained" else receipt.suppress:
            tenant = owner_of(arrival.provider)
            suppressions.add(
                tx, [consent.suppression(tx, runtime, delivery.channel, address, reason, "optional", tenant)]
            )
        elif receipt.event in ("unsubscribed", "resubscribed"):
            change = consent.unsubscribe if receipt.event == "unsubscribed" else consent.resubscribe
            link = consent.Link(self._kind(delivery), delivery.channel, user_id, address, tenant=delivery.tenant)
            change(tx, runtime, link, f"receipt from {arrival.provider}")
            if receipt.event == "unsubscribed" and user_id == delivery.user_id:
                engagement.unsubscribed(tx, runtime, replace(link, notification_id=delivery.notification_id))

    def _apply_unmatched(self, arrival: Arrival) -> None:
        receipt = arrival.receipt
        if receipt.reference and not receipt.delivery:
            # Without its address: the delivery may never turn up, because its user was erased.
            receipts.keep_early(
                self._tx, replace(arrival, receipt=readers.without_address(self._runtime.keyring, receipt))
            )
        elif receipt.address and not receipt.delivery and receipts.first_seen(self._tx, arrival):
            apply_untraced(self._tx, self._runtime, arrival.provider, receipt)

    def _count_soft_bounces(self) -> None:
        if not self._bounces:
            return
        keyring = self._runtime.keyring
        keys = [keyring.within(owner_of(gone[2]), keyring.address(*gone[:2])) for _, gone, _ in self._bounces]
        before = receipts.soft_bounces(self._tx, keys)
        runs = dict(before)
        for key, (delivery, gone, bounced) in zip(keys, self._bounces, strict=True):
            # A bounce outranks a delivery of the same message here too.
            runs[key] = runs.get(key, 0) + 1 if bounced else runs.get(key, 0) * (delivery.reason == "bounced")
            if runs[key] >= SOFT_BOUNCES:
                self._gone.append(gone)
                runs[key] = 0
        receipts.save_soft_bounces(self._tx, {key: run for key, run in runs.items() if run != before.get(key, 0)})

    def _kind(self, delivery: Delivery) -> str:
        return notifications.by_id(self._tx, [delivery.notification_id])[delivery.notification_id].kind


def _is_news(delivery: Delivery, arrival: Arrival, attempt: int, others: Others | None) -> bool:
    """Also remembers it. Most events count once for each attempt and reader, however a provider words its repeats."""
    event = arrival.receipt.event
    about = f"{attempt}/{event}/{others.key}" if others else f"{attempt}/{event}"
    marks = [arrival.fingerprint] if event in _MAY_RECUR else [arrival.fingerprint, digest(about)]
    if any(mark in delivery.notes.receipts for mark in marks):
        return False
    delivery.notes.receipts += tuple(marks)
    return True


def _rank(delivery: Delivery) -> int:
    return _RANK.get((delivery.status, delivery.reason), 0)
