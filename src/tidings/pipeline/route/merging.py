"""Collapses and digests. The store holds at most one open carrier for each merge key.

In a collapse the newest request is the carrier, so it has the newest data. In a digest the carrier is a
notification of our own. Either way it closes by being released, in the transaction that queues it.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import msgspec

from tidings.model.deliveries import MAX_ITEMS, Delivery, Notes
from tidings.model.ids import digest, request_id
from tidings.model.notifications import Notification, Options
from tidings.model.statuses import WAITING
from tidings.model.templates import Template
from tidings.model.time import Instant, to_text
from tidings.model.transitions import Transition
from tidings.pipeline.contexts import stopped_items
from tidings.rendering import channels_of
from tidings.rules.decisions import CANCELLED, DeliveryContext, chosen_frequency, digest_closes
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import deliveries, queue, templates

_REPLACED = Transition("skipped", "merged", "Replaced by a newer one with its collapse key.")
_EMPTIED = Transition("cancelled", detail="Every item has been taken out of it.")
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class Merger:
    def __init__(
        self, tx: Transaction, runtime: Runtime, contexts: Sequence[DeliveryContext], new_id: Callable[[], int]
    ) -> None:
        self._tx, self._runtime, self._new_id = tx, runtime, new_id
        self.changed: dict[int, Delivery] = {}  # Besides the contexts' own.
        self.digests: list[Notification] = []
        contexts = [context for context in contexts if context.kind.digest or context.notification.options.collapse_key]
        pinned = (
            (context.notification.template_id, context.notification.options.digest_template_id) for context in contexts
        )
        self._versions = runtime.catalog.versions(tx, {id for ids in pinned for id in ids})
        self._latest = cache(partial(_latest_template, tx, runtime))
        keys = {
            key
            for context in contexts
            for key in (self._collapse_key(context), _digest_key(context))
            if key is not None
        }
        tx.lock("merges", keys)
        # A stored carrier may be one of this very batch, and must then be the same object.
        self._known = {context.delivery.id: context.delivery for context in contexts}
        stored = [self._known.get(each.id, each) for each in queue.with_merge_keys(tx, keys)]
        self._carriers = {carrier.merge_key: carrier for carrier in stored if self._is_open(carrier)}
        self._held: defaultdict[int | None, list[Delivery]] = defaultdict(list)  # Until their `send_at`.
        for each in stored:
            if each.reason == "send_at" and each.id not in self._known:
                self._held[each.merge_key].append(each)

    def hold(self, context: DeliveryContext, decision: Transition | None) -> Transition | None:
        """Gives one that waits for its `send_at` its key, so that a newer request can find and replace it."""
        if decision and decision.reason == "send_at" and (key := self._collapse_key(context)) is not None:
            context.delivery.merge_key = key
            self._held[key].append(context.delivery)
        return decision

    def merge(self, context: DeliveryContext) -> Transition | None:
        if context.delivery.id not in self._known or context.delivery.notes.count or context.delivery.attempts:
            return None
        only_overflow = context.kind.cap and context.kind.cap.over == "digest" and not _gathering_choice(context)
        return (None if only_overflow else self.gather(context)) or self._collapse(context)

    def gather(self, context: DeliveryContext) -> Transition | None:
        """Fold a delivery into its digest, opening one if need be."""
        key, delivery = _digest_key(context), context.delivery
        template = None if key is None else self._digest_template(context)
        if key is None or template is None or delivery.channel not in channels_of(template.document):
            return None
        carrier = self._open_carrier(key) or self._open_digest(context, key, template.id)
        carrier.notes.count += delivery.notes.count or 1
        if len(carrier.notes.sources) < MAX_ITEMS:
            carrier.notes.sources += (context.notification.id,)
        if origin_id := delivery.notes.origin_id:
            carrier.notes.origin_items += ((origin_id, delivery.id),)
        if context.user and context.kind.optional:
            carrier.notes.topic_items += tuple((each, delivery.id) for each in context.notification.options.about or ())
        self.changed[carrier.id] = carrier
        delivery.notes.merged_into = carrier.id
        return Transition(
            "skipped", "merged", f"Gathered into a digest due at {to_text(carrier.due_at)}.", carrier.due_at
        )

    def take_out_stopped(self, contexts: Sequence[DeliveryContext]) -> None:
        """From these digests, take the items that their origins or a mute have stopped. That may end a digest."""
        stops = stopped_items(self._tx, self._runtime, contexts)
        items = deliveries.to_change(self._tx, list(stops))
        for context in contexts:
            carrier, context.has_stopped_items = context.delivery, False
            for id in [id for id in carrier.notes.stoppable_items if id in items]:
                take_out_of_digest(carrier, items[id], stops[id], self._tx.now)
                self.changed[id] = items[id]
            # One that retention has deleted cannot be taken out, and must not bring its digest back here.
            carrier.notes.forget_items(stops)

    def _digest_template(self, context: DeliveryContext) -> Template | None:
        assert context.kind.digest
        pinned = context.notification.options.digest_template_id
        return self._versions[pinned] if pinned else self._latest(context.kind.digest.template)

    def _collapse(self, context: DeliveryContext) -> Transition | None:
        key, delivery = self._collapse_key(context), context.delivery
        if key is None:
            return None
        carrier = self._open_carrier(key)
        delivery.notes.count = 1
        if carrier and _request_of(carrier) > _request_of(
            delivery
        ):  # It was asked for earlier, and has only fallen due later.
            return self._fold(delivery, carrier)
        self._carriers[key], delivery.merge_key = delivery, key
        window_ends = self._tx.now + context.kind.collapse_window
        closes = carrier.due_at if carrier else window_ends
        if carrier:
            carrier.move(self._fold(carrier, delivery), self._tx.now)
        # Otherwise an older request would fall due just after this one has left, and be the last word.
        for older in self._held[key]:
            if _request_of(older) < _request_of(delivery) and older.reason == "send_at" and older.due_at <= window_ends:
                older.notes.count = 1
                older.move(self._fold(older, delivery), self._tx.now)
        if delivery.priority == "transactional" or closes <= self._tx.now:
            return None
        return Transition("scheduled", "merging", f"Held until {to_text(closes)} for others with its key.", closes)

    def _fold(self, older: Delivery, newer: Delivery) -> Transition:
        """All point to the first that was folded in, and it to the carrier, so two writes keep every pointer right."""
        sources = (*newer.notes.sources, *older.notes.sources, older.id)
        newer.notes.count += older.notes.count
        newer.notes.sources, older.notes.sources = (sources[0], *sorted(sources[1:])[:MAX_ITEMS]), ()
        older.notes.merged_into = first_id = sources[0]
        self.changed |= {older.id: older, newer.id: newer}
        in_hand = self.changed.get(first_id)
        for first in [in_hand] if in_hand else deliveries.to_change(self._tx, [first_id]).values():
            first.notes.merged_into = newer.id
            self.changed[first.id] = first
        return _REPLACED

    def _open_digest(self, context: DeliveryContext, key: int, template_id: int) -> Delivery:
        assert context.kind.digest
        item, now, priority = context.delivery, self._tx.now, context.kind.digest.priority
        to = context.notification.options.to and {item.channel: item.address or ""}
        options = Options(to=to, channels=[item.channel], digest=True)
        kind, data = context.notification.kind, grouped_by(context)
        made = Notification(
            self._new_id(), item.user_id, template_id, kind, priority, data, options, now, None, item.tenant
        )
        self.digests.append(made)
        carrier = Delivery(
            made.id + 1,
            item.user_id,
            item.channel,
            item.platform,
            priority,
            item.address,
            now,
            notes=Notes(),
            tenant=item.tenant,
            merge_key=key,
        )
        frequency = context.kind.digest_choices.get(_gathering_choice(context) or "", context.kind.digest)
        closes = digest_closes(frequency, context.timezone(self._runtime.settings), now)
        carrier.move(Transition("scheduled", "merging", f"Gathering until {to_text(closes)}.", closes), now)
        self._carriers[key] = carrier
        return carrier

    def _open_carrier(self, key: int) -> Delivery | None:
        carrier = self._carriers.get(key)
        return carrier if carrier and self._is_open(carrier) else None

    def _is_open(self, carrier: Delivery) -> bool:
        if carrier.reason == "merging":
            return carrier.due_at > self._tx.now
        return carrier.priority == "transactional" and carrier.status in WAITING

    def _collapse_key(self, context: DeliveryContext) -> int | None:
        notification, delivery = context.notification, context.delivery
        if (key := notification.options.collapse_key) is None:
            return None
        name = self._versions[notification.template_id].name if notification.template_id else ""
        if about := notification.options.about:  # Or muting or leaving one topic would decide for another's messages.
            key += f"\n{sorted(about)}\n{notification.options.topic}"
        return digest(
            f"{delivery.recipient}\n{delivery.address}\n{delivery.priority}\n{notification.kind}\n{name}\n{key}"
        )


def take_out_of_digest(carrier: Delivery, item: Delivery, decision: Transition, now: Instant) -> None:
    notes = carrier.notes
    notes.count -= item.notes.count or 1
    notes.sources = tuple(id for id in notes.sources if id != item.notification_id)
    notes.forget_items([item.id])
    item.notes.merged_into = None
    item.move(decision, now)
    if not notes.count:
        carrier.move(_EMPTIED, now)


def take_out_of_collapse(carrier: Delivery, item: Delivery, now: Instant) -> None:
    """The item keeps its pointer, since others may find the carrier through it. Rendering leaves it out."""
    carrier.notes.count -= 1
    item.move(CANCELLED, now)


def _request_of(delivery: Delivery) -> int:
    return request_id(delivery.id, delivery.notes.origin_id)


def _latest_template(tx: Transaction, runtime: Runtime, name: str) -> Template | None:
    """For what has no version pinned, as when its kind got a digest after it was accepted."""
    return runtime.catalog.current(tx, [name]).get(name) or next(templates.versions_from_files(tx, name), None)


def _digest_key(context: DeliveryContext) -> int | None:
    """None for one that goes into no digest."""
    delivery, kind = context.delivery, context.kind
    if kind.digest is None or delivery.priority == "transactional" or context.notification.options.digest:
        return None
    choice = _gathering_choice(context)
    takes_overflow = kind.cap and kind.cap.over == "digest"
    is_instant = kind.digest.is_instant or (chosen_frequency(context) and not takes_overflow)
    if delivery.notes.sensitive or (is_instant and not choice):
        return None
    group = _encode_sorted([choice, grouped_by(context)]).decode() if choice or kind.digest.by else ""
    return digest(f"{delivery.recipient}\n{delivery.address}\n{context.notification.kind}{group}")


def _gathering_choice(context: DeliveryContext) -> str | None:
    """The frequency that the user has chosen, unless that is to get each message at once."""
    name = chosen_frequency(context)
    return None if name is None or context.kind.digest_choices[name].is_instant else name


def grouped_by(context: DeliveryContext) -> dict[str, Any]:
    """It is also the digest's own data, so that its template can print the value."""
    by = context.kind.digest and context.kind.digest.by
    return {by: (context.notification.data or {}).get(by)} if by else {}
