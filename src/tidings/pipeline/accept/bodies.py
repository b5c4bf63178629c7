"""One budget for the bodies of all requests in flight, from their first byte until they are answered."""

import asyncio
from bisect import bisect_left
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from tidings.model.problems import Overloaded
from tidings.model.sizes import SMALL

KB, MB = 2**10, 2**20

# A body is small, middling or large. Each grade may fill the budget only up to its own ceiling, so that there is always
# a reserve for the smaller ones. A login code is small, and an ordinary batch is middling.
GRADES = (SMALL, 256 * KB)
CEILINGS = (96 * MB, 80 * MB, 64 * MB)
WAIT_SECONDS = 5  # For room, before a request is refused. Well within the clients' timeout.
RESERVED_SECONDS = 2  # After that, room is kept only for what has arrived, or a few slow clients would hold it all.


class Busy(Overloaded):
    retry_after = 2

    def __init__(self) -> None:
        super().__init__("Too many large requests are under way. Send this again shortly, or fewer at a time.")


def grade(size: int) -> int:
    return bisect_left(GRADES, size)


class BodyBudget:
    def __init__(self) -> None:
        self.used = 0
        self.waiting: dict[asyncio.Event, int] = {}  # The size that each asks for, in order of arrival.

    def take(self, more: int, size: int) -> bool:
        """Count more bytes of a body of this size, if there is room for them."""
        if fits := self.used + more <= CEILINGS[grade(size)]:
            self.used += more
        return fits

    def give_back(self, size: int) -> None:
        self.used -= size
        if self.waiting:
            self._admit()

    async def take_in_turn(self, size: int) -> None:
        """Wait for room for a whole body, or raise Busy."""
        admitted = asyncio.Event()
        self.waiting[admitted] = size
        self._admit()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(WAIT_SECONDS):
                    await admitted.wait()
        except asyncio.CancelledError:
            self.used -= size if admitted.is_set() else 0
            raise
        finally:
            self.waiting.pop(admitted, None)
            self._admit()
        if not admitted.is_set():
            raise Busy

    @asynccontextmanager
    async def holding(self, size: int) -> AsyncIterator[None]:
        """For a body that has arrived whole. Raises Busy."""
        await self.take_in_turn(size)
        try:
            yield
        finally:
            self.give_back(size)

    def _admit(self) -> None:
        """None overtakes another of its grade, or the largest would never find room."""
        blocked = set()
        for admitted, size in list(self.waiting.items()):
            if grade(size) not in blocked and self.take(size, size):
                del self.waiting[admitted]
                admitted.set()
            else:
                blocked.add(grade(size))


class Share:
    """What one request has of the budget. Closing it gives that back."""

    def __init__(self, budget: BodyBudget) -> None:
        self._budget = budget
        self._taken = self._arrived = 0
        self._lapse: asyncio.TimerHandle | None = None

    async def reserve(self, size: int) -> None:
        """Ahead of a body's arrival, so that those under way can finish. Raises Busy."""
        await self._budget.take_in_turn(size)
        self._taken += size
        self._lapse = asyncio.get_running_loop().call_later(RESERVED_SECONDS, lambda: self.set(self._arrived))

    def add(self, size: int) -> None:
        """Count bytes that have arrived. Raises Busy."""
        self._arrived += size
        if self._arrived > self._taken:
            if not self._budget.take(self._arrived - self._taken, self._arrived):
                raise Busy
            self._taken = self._arrived

    def set(self, size: int) -> None:
        """Count this many from now on, whether or not there is room."""
        self._budget.give_back(self._taken - size)
        self._taken = self._arrived = size

    def close(self) -> None:
        if self._lapse:
            self._lapse.cancel()
        self.set(0)
