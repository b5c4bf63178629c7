"""Applies what providers report after the fact. Reports come early, late and twice, so status goes by rank."""

import random
from collections.abc import Collection, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from tidings.model.addresses import parse_address
from tidings.model.deliveries import Delivery, Event
from tidings.model.ids import parse_id
from tidings.model.messages import Outcome, Receipt, ReceiptEvent
from tidings.model.problems import Invalid, NotFound, Problem
from tidings.model.statuses import Reason, Status
from tidings.model.time import SECOND
from tidings.model.users import Suppression
from tidings.pipeline.accepting.batching import Batcher
from tidings.pipeline.core import Core
from tidings.pipeline.recipients import consent
from tidings.pipeline.recording import ledger
from tidings.providers import Callback
from tidings.rules.outcomes import Policy, apply_outcome
from tidings.store import Transaction, deliveries, notifications, receipts, suppressions
from tidings.store.receipts import Arrival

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
_RANK: dict[tuple[Status, Reason | None], int] = {
    ("failed", "rejected"): 1,
    ("delivered", None): 2,
    ("failed", "bounced"): 3,
}


class Receipts:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._batcher: Batcher[Arrival, None] = Batcher(self._store, BATCH)

    async def receive(self, provider: str, callback: Callback) -> None:
        """Returns once what the callback reports is on disk."""
        if provider not in self._core.settings.providers:
            raise NotFound(f"There is no provider {provider[:100]!r}. Check the URL given to it.")
        reported = await self._core.providers[provider].receipts(callback)
        arrivals = [Arrival(self._fingerprint(provider, each, callback), provider, each) for each in reported]
        for result in await self._batcher.submit(arrivals):
            if isinstance(result, Problem):
                raise result

    def _fingerprint(self, provider: str, receipt: Receipt, callback: Callback) -> int:
        # A receipt without a time can be told from a like one about another attempt only by the raw request.
        request = b"" if receipt.at else callback.headers.get("webhook-id", "").encode() + callback.body
        return self._core.keyring.hash(msgspec.json.encode((provider, receipt)) + request)

    async def _store(self, arrivals: list[Arrival]) -> list[None]:
        await self._core.db.write(lambda tx: _Application(tx, self._core).apply(arrivals))
        return [None] * len(arrivals)


def apply_early(tx: Transaction, core: Core, references: Collection[str]) -> None:
    """Receipts can outrun the record of the reference that they go by."""
    if early := receipts.take_early(tx, references):
        _Application(tx, core).apply(early)


class _Application:
    def __init__(self, tx: Transaction, core: Core) -> None:
        self._tx, self._core = tx, core
        self._gone: list[tuple[str, str]] = []
        self._suppressions: list[Suppression] = []
        self._bounces: list[tuple[Delivery, bool]] = []  # True for a soft bounce, False for a delivery.

    def apply(self, arrivals: Sequence[Arrival]) -> None:
        tx, changed = self._tx, {}
        ids = self._delivery_ids(arrivals)
        stored = deliveries.to_change(tx, {id for id in ids if id is not None})
        for arrival, id in zip(arrivals, ids, strict=True):
            delivery = stored.get(id or 0)
            if delivery is None or not _was_given_to(delivery, arrival.provider):
                self._apply_unmatched(arrival)
            elif arrival.fingerprint not in delivery.notes.receipts:
                self._apply_to(delivery, arrival)
                changed[delivery.id] = delivery
        self._count_soft_bounces()
        ledger.record(tx, self._core, list(changed.values()))
        consent.forget_recipients(tx, self._core, self._gone)
        if self._suppressions:
            suppressions.add(tx, self._suppressions)

    def _delivery_ids(self, arrivals: Sequence[Arrival]) -> list[int | None]:
        references = {
            each.receipt.reference for each in arrivals if each.receipt.reference and not each.receipt.delivery
        }
        known = receipts.deliveries_by_reference(self._tx, references)
        return [
            parse_id("dlv", each.receipt.delivery or "") or known.get((each.provider, each.receipt.reference or ""))
            for each in arrivals
        ]

    def _apply_to(self, delivery: Delivery, arrival: Arrival) -> None:
        receipt, event = arrival.receipt, f"receipt.{arrival.receipt.event}"
        seen = any(each.event == event and each.provider == arrival.provider for each in delivery.timeline)
        if seen and receipt.event != "deferred":
            return
        delivery.notes.receipts += (arrival.fingerprint,)
        self._core.meter.count_receipt(self._tx, arrival.provider, receipt.event)
        delivery.timeline.append(Event(self._tx.now, event, arrival.provider, receipt.detail))
        self._move(delivery, arrival)
        self._follow_up(delivery, arrival)

    def _move(self, delivery: Delivery, arrival: Arrival) -> None:
        receipt, is_current = arrival.receipt, arrival.provider == delivery.provider
        if receipt.event == "deferred":
            if is_current and delivery.status in ("sending", "sent", "uncertain") and not _stale(receipt, delivery):
                self._try_again(delivery, receipt)
            return
        status, reason = _ENDING.get(receipt.event, (delivery.status, delivery.reason))
        # One provider's failure says nothing about the attempt that another has made since.
        if (is_current or status == "delivered") and _RANK.get((status, reason), 0) > _rank(delivery):
            delivery.move(status, self._tx.now, reason=reason, provider=arrival.provider, detail=receipt.detail)

    def _try_again(self, delivery: Delivery, receipt: Receipt) -> None:
        """The one step back: the provider took the message, and then gave up for a passing reason."""
        tx, core = self._tx, self._core
        if delivery.notes.sensitive:
            delivery.move("failed", tx.now, reason="rejected", provider=delivery.provider, detail=receipt.detail)
            return
        others = set(core.routes.get((delivery.channel, delivery.platform), ())) - {delivery.provider}
        policy = Policy(
            waits=core.settings.retry_waits(delivery.channel),
            resends=True,
            can_fail_over=bool(others - delivery.notes.tried.keys()),
            chance=random.random(),
        )
        delivery.notes.landed = False
        apply_outcome(delivery, Outcome("temporary", receipt.detail), policy, tx.now)
        if delivery.line is None and core.settings.kind(self._kind(delivery)).keeps_order:
            delivery.join_line(tx.reserve_ids(1)[0])

    def _follow_up(self, delivery: Delivery, arrival: Arrival) -> None:
        event, channel, address = arrival.receipt.event, delivery.channel, delivery.address or ""
        if event == "bounced":
            self._gone.append((channel, address))
        elif event == "complained":
            self._suppressions.append(
                consent.suppression(self._tx, self._core, channel, address, "complained", "optional")
            )
        elif event == "unsubscribed":
            link = consent.Link(self._kind(delivery), channel, delivery.user_id, address)
            consent.unsubscribe(self._tx, self._core, link, f"receipt from {arrival.provider}")
        elif event in ("soft_bounced", "delivered"):
            self._bounces.append((delivery, event == "soft_bounced"))

    def _apply_unmatched(self, arrival: Arrival) -> None:
        receipt = arrival.receipt
        if receipt.reference and not receipt.delivery:
            # Without its address: the delivery may never turn up, because its user was erased.
            receipts.keep_early(self._tx, replace(arrival, receipt=replace(receipt, address=None)))
        elif receipt.address and not receipt.delivery and receipts.first_seen(self._tx, arrival):
            for channel, address in self._senders(arrival.provider, receipt.address):
                self._apply_reply(channel, address, receipt)

    def _senders(self, provider: str, text: str) -> list[tuple[str, str]]:
        """Whom a reply is from. It names no channel, so the form of the address decides where it can."""
        settings, found = self._core.settings, []
        for channel, configured in settings.channels.items():
            if provider in configured.providers:
                with suppress(Invalid):
                    found.append((channel, parse_address(channel, text, settings.defaults.phone_region, "to")))
        return [each for each in found if each[0] in ("email", "sms")] or found

    def _apply_reply(self, channel: str, address: str, receipt: Receipt) -> None:
        """STOP silences everything, as carriers require. START undoes that, and no decision of an operator's."""
        stop = consent.suppression(self._tx, self._core, channel, address, "unsubscribed", "all")
        said_at = min(receipt.at or self._tx.now, self._tx.now)
        if receipt.event == "unsubscribed":
            suppressions.add(self._tx, [replace(stop, created_at=said_at)])
        elif receipt.event == "resubscribed":
            # A text from a number proves that it works. Carriers also answer "gone" for one that has opted out.
            undone = ("unsubscribed", "bounced") if channel == "sms" else ("unsubscribed",)
            current = suppressions.by_key(self._tx, [stop.key]).get(stop.key)
            if current and current.reason in undone and current.created_at < said_at + SECOND:
                suppressions.remove(self._tx, stop.key)

    def _count_soft_bounces(self) -> None:
        if not self._bounces:
            return
        keys = [self._core.keyring.address(each.channel, each.address or "") for each, _ in self._bounces]
        before = receipts.soft_bounces(self._tx, keys)
        runs = dict(before)
        for key, (delivery, bounced) in zip(keys, self._bounces, strict=True):
            # A bounce outranks a delivery of the same message here too.
            runs[key] = runs.get(key, 0) + 1 if bounced else runs.get(key, 0) * (delivery.reason == "bounced")
            if runs[key] >= SOFT_BOUNCES:
                self._gone.append((delivery.channel, delivery.address or ""))
                runs[key] = 0
        receipts.save_soft_bounces(self._tx, {key: run for key, run in runs.items() if run != before.get(key, 0)})

    def _kind(self, delivery: Delivery) -> str:
        return notifications.by_id(self._tx, [delivery.notification_id])[delivery.notification_id].kind


def _rank(delivery: Delivery) -> int:
    return _RANK.get((delivery.status, delivery.reason), 0)


def _stale(receipt: Receipt, delivery: Delivery) -> bool:
    """Whether it is about an earlier attempt through the same provider. Providers give whole seconds."""
    began = [event.at for event in delivery.timeline if (event.event, event.provider) == ("sending", delivery.provider)]
    return len(began) > 1 and receipt.at is not None and receipt.at < began[-1] - began[-1] % SECOND


def _was_given_to(delivery: Delivery, provider: str) -> bool:
    return any(event.event == "sending" and event.provider == provider for event in delivery.timeline)
