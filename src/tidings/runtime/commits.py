"""Decides when intake and the worker go to the store, so that under load each commit is worth its cost.

All of it runs on the event loop, before a transaction begins. An idle service never waits here. Under load:

- A worker with many calls out waits for a few to end before its next turn. Waiting for more would leave the child idle.
  But while many single requests keep the event loop busy, it waits for half, since each turn takes the GIL from them.
- Where there is one writer, intake and the worker take turns at it. Accepting is cheaper than sending, so a flood that
  was left alone would only build a backlog, and would hold the writer just when results are waiting. Behind a deep
  lane, intake takes three requests for every four calls that were started, so that the lane shrinks.
  The scheduler, when much falls due at once, is paced in the same way.
- Transactional requests are never held, and the worker does not keep them waiting either.
"""

import asyncio
import time
from contextlib import suppress

from tidings.model.statuses import Priority
from tidings.store import Database

FEW = 16  # Results.
FEW_SECONDS, HALF_SECONDS = 0.01, 0.025  # The longest waits for a few results, and for half of them.
MANY = 16  # Callers in one batch.
SHORT, DEEP = 100, 400  # Deliveries in a lane.
# A worker is busy for this long after it has started this many calls at once. A slow provider thus sets no pace.
BUSY_CALLS, BUSY_SECONDS = 32, 0.05


class Gathering:
    """Waits, though never for long, until a number of things have arrived."""

    def __init__(self) -> None:
        self._missing = 0
        self._enough = asyncio.Event()

    def expect(self, count: int) -> None:
        self._missing = count
        self._enough.clear()

    def arrived(self, count: int) -> None:
        self._missing -= count
        if self._missing <= 0:
            self._enough.set()

    def cut_short(self) -> None:
        self.arrived(max(self._missing, 0))

    async def wait(self, seconds: float) -> None:
        if self._missing > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._enough.wait()
            self._missing = 0


class CommitScheduler:
    def __init__(self, db: Database) -> None:
        self._has_one_writer = db.has_one_writer
        self._results, self._calls = Gathering(), Gathering()
        self._started = 0  # Calls, since intake last had its turn.
        self._busy_until = 0.0
        self._has_many_callers = False

    async def worker_may_go(self) -> None:
        await self._results.wait(HALF_SECONDS if self._has_many_callers else FEW_SECONDS)

    def hurry_worker(self) -> None:
        self._results.cut_short()

    def calls_started(self, count: int, in_flight: int) -> None:
        wanted = max(count // 2, FEW) if self._has_many_callers else FEW
        self._results.expect(wanted if count and in_flight >= 2 * FEW else 0)
        self._started += count
        self._calls.arrived(count)
        if count >= BUSY_CALLS:
            self._busy_until = time.monotonic() + BUSY_SECONDS

    def calls_ended(self, count: int) -> None:
        self._results.arrived(count)

    async def room_for(self, priority: Priority, most: int, depth: int, callers: int = 1) -> int:
        """Waits for a turn to add to lanes of which the deepest had this depth, and says how many it may add."""
        if priority == "transactional":
            return most
        self._has_many_callers = callers >= MANY
        if self._has_one_writer and depth > SHORT and (patience := self._busy_until - time.monotonic()) > 0:
            await self._calls.wait(patience)
            if depth > DEEP and self._started >= BUSY_CALLS:
                most = min(most, self._started * 3 // 4)
        self._started = 0
        self._calls.expect(BUSY_CALLS)
        return most
