"""A clock that moves only when a test says so."""

import asyncio
import multiprocessing
from datetime import datetime

from tidings.model.time import Clock, Duration, to_instant


def instant(text):
    return to_instant(datetime.fromisoformat(text))


class ManualClock(Clock):
    def __init__(self, start="2027-01-13T12:00:00Z"):
        self._shared = multiprocessing.RawValue("q", instant(start))  # So that a child process has the same time.
        self._skew = 0
        self.waiting = {}  # The instant that each waiter's event is waited on until.

    def __getstate__(self):
        return vars(self) | {"waiting": {}}

    def now(self):
        return self._shared.value

    def skew(self):
        return self._skew

    async def wait(self, event, until):
        if until <= self.now():
            return
        self.waiting[event] = until
        try:
            await event.wait()
        finally:
            del self.waiting[event]

    def advance(self, duration):
        self.set(self.now() + (Duration.parse(duration) if isinstance(duration, str) else duration))

    def set(self, moment):
        self._shared.value = instant(moment) if isinstance(moment, str) else moment
        for event, until in self.waiting.items():
            if until <= self.now():
                event.set()

    def step(self, length):
        """Set it forward or back while no time passes, so each wait lasts as long as it was going to."""
        self._shared.value += length
        self._skew += length
        self.waiting = {event: until + length for event, until in self.waiting.items()}


async def until(condition, seconds=90):
    """Wait for something that happens on another thread, socket or process. Returns the condition's value."""
    async with asyncio.timeout(seconds):
        while True:
            value = condition()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            await asyncio.sleep(0.002)
