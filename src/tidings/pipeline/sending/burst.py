"""Gives a busy worker's calls a moment to come back together, since a turn for one costs as much as for thirty."""

import asyncio
import threading
from contextlib import suppress

from tidings.pipeline.accepting.throttle import BUSY_CALLS

GATHER_SECONDS = 0.02  # Longer than a crowd of single sends takes to be answered and to ask again.
LINGER_SECONDS = 0.004  # It holds the writer. Twice as long gains nothing.
MOST = 128  # Of those from earlier turns. Results that trickle in, as SMTP's do, would otherwise get many small turns.


class Burst:
    """The calls that are out after a large turn. Any that ends counts as one of them."""

    def __init__(self) -> None:
        self._calls = self._back = 0
        self._expects_intake = False
        self._worth_a_turn, self._mostly_back = asyncio.Event(), threading.Event()

    def begin(self, started: int, in_flight: int, *, with_crowd: bool) -> None:
        """After a turn that shared a crowd's commit, wait for intake's call. A turn alone would split the two."""
        self._calls, self._back = min(in_flight, max(started, MOST)) if started >= BUSY_CALLS // 4 else 0, 0
        self._expects_intake = with_crowd and started >= BUSY_CALLS
        self._worth_a_turn.clear()
        self._mostly_back.clear()
        self.end(0)

    def end(self, calls: int) -> None:
        self._back += calls
        if self._back >= self._calls // 2 and not self._expects_intake:
            self._worth_a_turn.set()
        if self._back >= self._calls * 7 // 8:
            self._mostly_back.set()

    async def gather(self) -> None:
        """Before a turn."""
        if not self._worth_a_turn.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(GATHER_SECONDS):
                    await self._worth_a_turn.wait()

    def stop_gathering(self) -> None:
        self._worth_a_turn.set()

    def linger(self) -> None:
        """Within a turn, on the writer's thread: what intake hands over is stored twice if it finds no slot."""
        if self._calls:
            self._mostly_back.wait(LINGER_SECONDS)
