"""Keeps work moving when the clock is set back.

Moments that somebody chose, such as `send_at` or the end of quiet hours, stay where they are. Waits that we chose (a
place in a lane, a retry, a lease, a collapse window, a campaign's pace) are moved back with the clock, or each would
last longer by the size of the step.
"""

from functools import partial

import structlog

from tidings.model.ids import LAST_ID
from tidings.model.time import SECOND, Instant
from tidings.pipeline.send.claiming import LEASE
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store.queries import clock_steps

log = structlog.get_logger()

BATCH = 2000


class ClockWatch(Loop):
    poll = SECOND

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._has_looked = False
        self._length = 0  # Of the step whose waits are being moved.
        self._before: int | None = None  # How far that has come, from the newest delivery down.

    async def step(self) -> Instant | None:
        db = self.runtime.db
        if self.set_back:
            self._length, self._before = self._length + self.set_back, None
        elif not self._has_looked:  # It may have been set back while nothing ran.
            self._length = await db.read(clock_steps.unrecorded)
        self._has_looked = True
        if not self._length:
            return None
        if self._before is None:
            await db.write(partial(clock_steps.record, length=self._length), "transactional")
            log.warning("clock_set_back", seconds=self._length // SECOND)
        move = partial(clock_steps.move_waits, length=self._length, lease=LEASE, limit=BATCH)
        self._before = await db.write(partial(move, before=self._before or LAST_ID))
        if self._before is None:
            self._length = 0
        return 0
