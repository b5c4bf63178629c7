"""Cancels what has not left yet."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tidings.model.deliveries import START_WITHIN, Delivery
from tidings.model.ids import STEP
from tidings.model.statuses import LIVE, Priority
from tidings.model.time import SECOND
from tidings.pipeline.ledger import history, ledger
from tidings.pipeline.route.merging import take_out_of_collapse, take_out_of_digest
from tidings.rules.decisions import CANCELLED
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import deliveries, notifications

_NOT_STARTED = LIVE - {"sending"}


class Cancelling(NamedTuple):
    stopped: int  # How many of those asked for had anything pending.
    claimed: list[int]  # Deliveries that a worker had got to first.


async def priority_for(runtime: Runtime, id: str) -> Priority:
    """Cancelling may wait for a scheduler or a worker, so only a transactional one may use the connections of codes.

    Bulk work is cancelled at `default`, or the cancel would queue behind the very work that it is meant to stop.
    """
    notification = await runtime.db.read(lambda tx: history.get_notification(tx, id), "transactional")
    return "transactional" if notification.priority == "transactional" else "default"


def cancel(tx: Transaction, runtime: Runtime, ids: Collection[int]) -> Cancelling:
    """Notifications, and origins with all that they have made.

    A call in flight cannot be recalled. The mark on its notification keeps it from being tried again.
    """
    if not ids:
        return Cancelling(0, [])
    own = {id for id in ids if id % STEP == 0}
    pending_origins, theirs = runtime.origins.cancel(tx, set(ids) - own)
    notifications.mark_cancelled(tx, every := [*own, *theirs])
    made = [each.id for group in deliveries.of_notifications(tx, every).values() for each in group]
    found = deliveries.to_change(tx, made).values()
    stopped = {each.notification_id for each in _cancel_waiting(tx, runtime, found) if each.status == "cancelled"}
    return Cancelling(pending_origins + len(stopped & own), [each.id for each in found if each.status == "sending"])


async def until_started(runtime: Runtime, claimed: Collection[int]) -> None:
    """A claim's call starts a moment after it, or not at all. Waiting that out makes a cancel final when answered."""
    with suppress(TimeoutError):
        async with asyncio.timeout(START_WITHIN / SECOND):
            while claimed := [
                each.id
                for each in await runtime.db.read(partial(deliveries.live, ids=claimed))
                if each.status == "sending"
            ]:
                await asyncio.sleep(0.02)


def cancel_deliveries(tx: Transaction, runtime: Runtime, ids: Collection[int]) -> bool:
    """Those that wait, by themselves or as an item of another. Returns whether there were any."""
    return bool(_cancel_waiting(tx, runtime, deliveries.to_change(tx, ids).values()))


def _cancel_waiting(tx: Transaction, runtime: Runtime, found: Collection[Delivery]) -> list[Delivery]:
    """Returns all that have changed, which includes the carriers that have lost an item."""
    changed = {each.id: each for each in found if each.status in _NOT_STARTED}
    for delivery in changed.values():
        delivery.move(CANCELLED, tx.now)
    for item, carrier in _take_out(tx, [each for each in found if each.reason == "merged"], found):
        changed |= {item.id: item, carrier.id: carrier}
    ledger.record(tx, runtime, list(changed.values()))
    return list(changed.values())


def _take_out(
    tx: Transaction, items: list[Delivery], in_hand: Collection[Delivery]
) -> Iterator[tuple[Delivery, Delivery]]:
    """Yields each item that could still be taken out, with its carrier."""
    known = {each.id: each for each in in_hand}  # A carrier may be among them, and must then be the same object.

    def carriers_of(merged: Collection[Delivery]) -> dict[int, Delivery]:
        ids = _carrier_ids(merged)
        known.update(deliveries.to_change(tx, ids - known.keys()))
        return {id: known[id] for id in ids if id in known}

    named = carriers_of(items)
    onward = carriers_of(named.values())  # From the first of a collapse to its carrier.
    carried = notifications.by_id(tx, {each.notification_id for each in (named | onward).values()})
    for item in items:
        first = named.get(item.notes.merged_into or 0)
        carrier = onward.get(first.notes.merged_into or 0, first) if first else None
        if carrier is None or carrier.status not in _NOT_STARTED:
            continue
        if not carried[carrier.notification_id].options.digest:
            take_out_of_collapse(carrier, item, tx.now)
        elif carrier is first:
            take_out_of_digest(carrier, item, CANCELLED, tx.now)
        else:
            continue  # Its collapse went into a digest whole, which lists only the newest.
        yield item, carrier


def _carrier_ids(merged: Collection[Delivery]) -> set[int]:
    return {id for each in merged if (id := each.notes.merged_into)}
