"""Routes what a store of format 1 had accepted and not yet routed. Nothing adds to that now."""

from collections.abc import Sequence
from functools import partial

from tidings.model.statuses import PRIORITIES, Priority
from tidings.pipeline.faults import find_faulty
from tidings.pipeline.route.router import fail_unrouted, route
from tidings.runtime.loop import ends_the_task
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import notifications, suspects

BATCH = 100


async def route_leftovers(runtime: Runtime) -> None:
    """Before the node accepts anything, so that nothing overtakes them."""
    for priority in PRIORITIES:
        await _route_all(runtime, priority)


async def _route_all(runtime: Runtime, priority: Priority) -> None:
    def route_these(tx: Transaction, ids: Sequence[int]) -> None:
        tx.lock("leftovers", [0])  # Nodes that start together take turns, which keeps each user's order.
        taken = notifications.by_id(tx, notifications.take_unrouted(tx, priority, ids))
        route(tx, runtime, [taken[id] for id in sorted(taken)])

    def fail(tx: Transaction, id: int, detail: str) -> None:
        if notifications.take_unrouted(tx, priority, [id]) and (found := suspects.salvage_notification(tx, id)):
            fail_unrouted(tx, runtime, found, detail)

    while ids := await runtime.db.read(partial(notifications.unrouted, priority=priority, limit=BATCH)):
        try:
            await runtime.db.write(partial(route_these, ids=ids))
        except BaseException as error:  # A panic in a compiled library is no Exception.
            if ends_the_task(error) or not (faulty := await find_faulty(runtime, ids, route_these, priority)):
                raise
            for id, detail in faulty:
                await runtime.db.write(partial(fail, id=id, detail=detail))
