"""The default: a lane is a stretch of an index on the store's table of live deliveries."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext

from tidings.lanes.base import Stage
from tidings.model.deliveries import Delivery, Lane
from tidings.store import Transaction
from tidings.store.queries import queue
from tidings.store.queries.deliveries import READY
from tidings.store.queries.queue import Fronts


class TableLanes:
    def running(self, served: Collection[Lane], wake: asyncio.Event) -> AbstractAsyncContextManager[list[Stage]]:
        return nullcontext([])

    def offer(self, tx: Transaction, saved: Sequence[Delivery]) -> None:
        tx.announce(READY)

    def fronts(self, tx: Transaction, lanes: Sequence[Lane]) -> tuple[Fronts, Fronts]:
        return queue.fronts_apart(tx, lanes)

    def ready(self, tx: Transaction, lane: Lane, limit: int) -> list[Delivery]:
        return tx.verbs.ready(lane, limit)
