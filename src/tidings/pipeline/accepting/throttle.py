"""Has a flood take turns with a busy worker, where the two share one writer.

Accepting is cheaper than sending, so left alone a flood builds a backlog, whose rows must be read back from
scattered pages. It also holds the writer just when results are waiting, and the provider's slots stand empty.
So intake gets the writer while the calls are out, for as many requests as would fill the slots that come free.
Behind a backlog none would, and it gets three for every four calls, so that the backlog shrinks.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from tidings.model.statuses import Priority

SHORT = 100  # A lane no deeper than this holds nothing up.
# A worker is busy while it starts this many calls at once, this often. A slow provider thus sets no pace.
BUSY_CALLS, BUSY_SECONDS = 32, 0.05
JOIN_SECONDS = 0.004  # It holds the writer.


class Throttle:
    def __init__(self) -> None:
        self.depths: dict[Priority, int] = {}  # Of the deepest lane that each queue of intake last added to.
        self.call_worker: Callable[[], None] = lambda: None  # To take its turn next, in intake's commit.
        self.has_crowd: Callable[[], bool] = lambda: False  # Whether intake has one, and so will call again soon.
        self.worker_in_line = threading.Event()
        self.worker_in_line.set()  # Until there is a worker, there is none to wait for.
        self._room = 0
        self._busy_until = 0.0
        self._started = asyncio.Event()

    def started(self, calls: int, wanted: int) -> None:
        self._room = max(wanted, self._room + calls * 3 // 4)
        if calls >= BUSY_CALLS:
            self._busy_until = time.monotonic() + BUSY_SECONDS
        if self._room >= BUSY_CALLS:
            self._started.set()

    def wait_for_worker(self) -> None:
        """On the writer's thread. The loop may share its core, and would then hear the call only after the commit."""
        self.worker_in_line.wait(JOIN_SECONDS)

    async def room(self, priority: Priority, most: int) -> int:
        """Wait for intake's turn, and say how many it may take."""
        if priority == "transactional":
            return most
        patience = self._busy_until - time.monotonic()
        if self.depths.get(priority, 0) > SHORT and patience > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await self._started.wait()
                most = min(most, max(self._room, BUSY_CALLS))
        self._room = 0
        self._started.clear()
        return most
