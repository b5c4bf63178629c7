"""Routes what a store of format 1 had accepted and not yet routed. Nothing adds to that now."""

from collections.abc import Sequence
from functools import partial

from tidings.model.statuses import PRIORITIES, Priority
from tidings.pipeline.core import Core
from tidings.pipeline.faults import find_faulty
from tidings.pipeline.loop import ends_the_task
from tidings.pipeline.routing.router import fail_unrouted, route
from tidings.store import Transaction, notifications, suspects

BATCH = 100


async def route_leftovers(core: Core) -> None:
    """Before the node accepts anything, so that nothing overtakes them."""
    for priority in PRIORITIES:
        await _route_all(core, priority)


async def _route_all(core: Core, priority: Priority) -> None:
    def route_these(tx: Transaction, ids: Sequence[int]) -> None:
        tx.lock("leftovers", [0])  # Nodes that start together take turns, which keeps each user's order.
        taken = notifications.by_id(tx, notifications.take_unrouted(tx, priority, ids))
        route(tx, core, [taken[id] for id in sorted(taken)])

    def fail(tx: Transaction, id: int, detail: str) -> None:
        if notifications.take_unrouted(tx, priority, [id]) and (found := suspects.salvage_notification(tx, id)):
            fail_unrouted(tx, core, found, detail)

    while ids := await core.db.read(partial(notifications.unrouted, priority=priority, limit=BATCH)):
        try:
            await core.db.write(partial(route_these, ids=ids))
        except BaseException as error:  # A panic in a compiled library is no Exception.
            if ends_the_task(error) or not (faulty := await find_faulty(core, ids, route_these, priority)):
                raise
            for id, detail in faulty:
                await core.db.write(partial(fail, id=id, detail=detail))
