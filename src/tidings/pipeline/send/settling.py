"""Records what came of each call. A result counts only for the attempt that it belongs to."""

import random
from collections.abc import Sequence

from msgspec import Struct

from tidings.config.settings import INBOX
from tidings.model.deliveries import Delivery, Event
from tidings.model.messages import Outcome
from tidings.model.problems import Problem
from tidings.model.statuses import LIVE, Status
from tidings.model.templates import Content
from tidings.model.tenants import owner_of
from tidings.model.transitions import Transition
from tidings.pipeline.feedback import receipts
from tidings.pipeline.ledger import ledger
from tidings.pipeline.send.capacity import Capacity
from tidings.recipients.consent import Gone, forget_recipients, suppression
from tidings.rendering import RenderError, address_of
from tidings.rules.decisions import DeliveryContext
from tidings.rules.outcomes import Policy, after_outcome
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import deliveries, inbox, polls, suppressions, threads
from tidings.store.queries.receipts import keep_references


class Result(Struct, gc=False):
    context: DeliveryContext  # As it was claimed.
    outcome: Outcome | Problem | None  # With no call made: why none could be, or None if it was released.
    content: Content | None = None


class Settling:
    def __init__(self, tx: Transaction, runtime: Runtime, capacity: Capacity) -> None:
        self._tx, self._runtime, self._capacity = tx, runtime, capacity
        self._changed: dict[int, Delivery] = {}
        self._inbox: list[tuple[Delivery, Content]] = []
        self._gone: list[Gone] = []
        self._polls: list[polls.Poll] = []
        self._threads: dict[int, str] = {}

    def settle(self, results: Sequence[Result]) -> None:
        tx = self._tx
        # A success is saved from the claim itself. It changes neither `attempts` nor `provider`, so a rerun is safe.
        taken = [each.context.delivery for each in results if _is_success(each.outcome)]
        stored = {each.id: each for each in tx.verbs.unchanged(taken)}
        stored |= deliveries.to_change(tx, {each.context.delivery.id for each in results} - stored.keys())
        self._capacity.carriers.read({owner_of(each.context.delivery.provider) for each in results if _reference(each)})
        for result in results:
            claimed = result.context.delivery
            if (delivery := stored.get(claimed.id)) is None:
                continue  # Its user was erased meanwhile.
            if result.outcome is None and delivery.notes.releases != claimed.notes.releases:
                continue  # A release gives its attempt's number back, so only this shows that it is an old one.
            if reference := _reference(result):
                # Whatever has become of the delivery meanwhile, later receipts may go by it.
                delivery.note_reference(claimed.attempts, reference)
                self._changed[delivery.id] = delivery
                self._note_poll(claimed, reference)
            if (key := result.context.thread_key) is not None:
                self._note_thread(key, result.outcome)
            if delivery.status == "sending" and delivery.attempts == claimed.attempts:
                self._note_gone_copies(delivery, result)
                self._apply(delivery, result)
            elif delivery.status == "uncertain" and claimed.attempts == delivery.attempts == delivery.notes.lapsed:
                self._resolve(delivery, result)
            elif claimed.attempts <= delivery.notes.lapsed:
                self._apply_late(delivery, result)
        ledger.record(tx, self._runtime, list(self._changed.values()))
        forget_recipients(tx, self._runtime, self._gone)
        if self._inbox:
            inbox.add(tx, self._inbox)
        if self._polls:
            polls.add(tx, self._polls)
        if self._threads:
            threads.keep(tx, self._threads)
        if references := {each.reference for each in self._changed.values() if each.reference}:
            keep_references(tx, self._changed.values())
            receipts.apply_early(tx, self._runtime, references)

    def _apply(self, delivery: Delivery, result: Result) -> None:
        outcome, now = result.outcome, self._tx.now
        self._changed[delivery.id] = delivery
        if _is_success(outcome):
            self._sent(delivery, result)
        elif delivery.notes.landed:
            delivery.move(Transition("sent", detail="An earlier attempt turned out to have been taken."), now)
        elif outcome is None:
            delivery.take_back_attempt()
            self._runtime.meter.count_release(self._tx, delivery.priority)
            detail = "Released, because its call could not start in time."
            delivery.move(Transition("queued", due_at=min(delivery.due_at, now), detail=detail), now)
        elif isinstance(outcome, RenderError):
            delivery.move(Transition("failed", reason="template_error", detail=outcome.detail), now)
        elif isinstance(outcome, Problem):
            delivery.move(Transition("dead", reason="internal_error", detail=outcome.detail), now)
        else:
            delivery.move(after_outcome(delivery, outcome, self._policy(delivery, result.context), now), now)
            self._suppress(result.context, outcome)

    def _note_poll(self, claimed: Delivery, reference: str) -> None:
        name, now = claimed.provider or "", self._tx.now
        if wait := self._capacity.carriers.poll_after(name):
            self._polls.append(polls.Poll(reference, name, claimed.id, now, now + wait))

    def _note_thread(self, key: int, outcome: Outcome | Problem | None) -> None:
        if isinstance(outcome, Outcome) and outcome.thread_id:
            self._threads.setdefault(key, outcome.thread_id)

    def _note_gone_copies(self, delivery: Delivery, result: Result) -> None:
        for address in map(address_of, result.outcome.gone_copies if isinstance(result.outcome, Outcome) else ()):
            self._gone.append((delivery.channel, address, delivery.provider))
            detail = f"The copy to {address} was refused, since there is no such address."
            delivery.timeline.append(Event(self._tx.now, "copy_bounced", delivery.provider, detail))

    def _suppress(self, context: DeliveryContext, outcome: Outcome) -> None:
        tx, channel, address = self._tx, context.delivery.channel, context.delivery.address or ""
        if outcome.verdict == "gone" and not _registered_since(context, outcome):
            self._gone.append((channel, address, context.delivery.provider))
        elif outcome.suppress:
            tenant = owner_of(context.delivery.provider)
            suppressions.add(
                tx, [suppression(tx, self._runtime, channel, address, outcome.suppress, "optional", tenant)]
            )

    def _resolve(self, delivery: Delivery, result: Result) -> None:
        """Its worker was only slow, and nothing has been tried since. So what it knows settles the doubt."""
        if delivery.notes.sensitive:  # Its data is gone, so it cannot go again.
            self._apply_late(delivery, result)
        elif not (isinstance(result.outcome, Outcome) and result.outcome.verdict == "unsure"):
            delivery.notes.lapsed -= 1
            self._apply(delivery, result)
            if delivery.status in LIVE and result.context.kind.keeps_order:
                delivery.join_line(result.context.delivery.position)

    def _apply_late(self, delivery: Delivery, result: Result) -> None:
        """From a worker whose lease lapsed. Only a success is news: it stops further attempts."""
        if not _is_success(result.outcome) or delivery.channel == INBOX:
            return
        if delivery.status == "sending":
            delivery.notes.landed = True
        elif delivery.status in ("sent", "delivered", "failed"):
            return
        else:
            self._sent(delivery, result)
        self._changed[delivery.id] = delivery

    def _sent(self, delivery: Delivery, result: Result) -> None:
        delivery.readdress(result.context.delivery.address)
        delivery.provider = result.context.delivery.provider
        if delivery.channel == INBOX and result.content:
            self._inbox.append((delivery, result.content))
        status: Status = "delivered" if delivery.channel == INBOX else "sent"
        # It names any copies that were refused. Otherwise it is mere small talk, which would be stored for each mail.
        detail = result.outcome.detail if delivery.notes.copies and isinstance(result.outcome, Outcome) else None
        delivery.move(Transition(status, detail=detail, provider=delivery.provider), self._tx.now)

    def _policy(self, delivery: Delivery, context: DeliveryContext) -> Policy:
        pool = self._capacity.pool(delivery.lane, delivery.tenant)
        return Policy(
            waits=self._runtime.settings.retry_waits(delivery.channel),
            resends=context.kind.resends(delivery.priority),
            can_fail_over=pool.can_fail_over({*delivery.notes.tried, delivery.provider or ""}),
            chance=random.random(),
            providers=self._capacity.carriers.names(delivery.lane, delivery.tenant),
        )


def _is_success(outcome: Outcome | Problem | None) -> bool:
    return isinstance(outcome, Outcome) and outcome.verdict == "accepted"


def _reference(result: Result) -> str | None:
    return result.outcome.reference if isinstance(result.outcome, Outcome) else None


def _registered_since(context: DeliveryContext, outcome: Outcome) -> bool:
    """An app that was installed again may hold the very token that its provider has just called dead."""
    return bool(context.device and outcome.gone_since and context.device.created_at > outcome.gone_since)
