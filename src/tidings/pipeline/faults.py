"""Finds the row that makes a whole batch fail, so that it can end alone and the rest go on.

A stage that has failed tries its work again on halves of its batch, in transactions that are always rolled back. What
still fails by itself ends with the reason `internal_error`, as a dead letter where that is safe to replay.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import structlog

from tidings.model.deliveries import Delivery
from tidings.model.ids import public_id
from tidings.model.problems import Unavailable
from tidings.model.statuses import Priority, Status
from tidings.model.transitions import Transition
from tidings.pipeline.ledger import ledger
from tidings.runtime.loop import ends_the_task
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import deliveries, suspects

log = structlog.get_logger()

T = TypeVar("T")
Trial = Callable[[Transaction, Sequence[T]], object]


class _WorkedError(Exception):
    """Rolls back a trial that went well."""


def internal_error(type_name: str) -> str:
    return f"Tidings itself failed on this, with {type_name}. Its log says where."


async def find_faulty(runtime: Runtime, items: Sequence[T], trial: Trial[T], priority: Priority) -> list[tuple[T, str]]:
    """Each item on which the trial fails, and what to say of it. None is to blame if it fails with no items too."""

    async def error_with(some: Sequence[T]) -> BaseException | None:
        def roll_back(tx: Transaction) -> None:
            trial(tx, some)
            raise _WorkedError

        try:
            await runtime.db.write(roll_back, priority)
        except BaseException as error:
            if ends_the_task(error) or isinstance(error, Unavailable | MemoryError):
                raise
            return None if isinstance(error, _WorkedError) else error
        return None

    async def search(some: Sequence[T]) -> list[tuple[T, str]]:
        if not (error := await error_with(some)):
            return []
        if len(some) == 1:
            log.error("row_failed", exc_info=error)
            return [(some[0], internal_error(type(error).__name__))]
        return await search(some[: len(some) // 2]) + await search(some[len(some) // 2 :])

    return await search(items) if items and not await error_with([]) else []


async def end_faulty_deliveries(
    runtime: Runtime, ids: Sequence[int], work: Callable[[Transaction, list[Delivery]], object], priority: Priority
) -> bool:
    """`work` is what a stage does with live deliveries. Returns whether any has ended."""
    faulty = await find_faulty(runtime, ids, lambda tx, some: work(tx, deliveries.live(tx, some)), priority)
    for id, detail in faulty:
        await runtime.db.write(partial(end_delivery, runtime=runtime, id=id, detail=detail), priority)
    return bool(faulty)


def end_delivery(tx: Transaction, runtime: Runtime, id: int, detail: str) -> None:
    found = suspects.salvage_delivery(tx, id)
    for delivery in found:
        # One that was being sent may have left, so a replay of the dead letters must not send it again.
        status: Status = "uncertain" if delivery.status == "sending" else "dead"
        delivery.move(Transition(status, reason="internal_error", detail=detail), tx.now)
        tx.after_commit(partial(log.error, "delivery_given_up", delivery=public_id("dlv", id)))
    ledger.record(tx, runtime, found)
